# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a job hands to AWX: to the next job of its workflow, to a notification, and to tomorrow's job."""

from __future__ import annotations

import re

from ...module_utils._engine.approval import plan_of
from ...module_utils._model.objects import Json, dig
from ...module_utils._runs.baseline import Baseline
from .fleet import FleetView

# AWX drops the data of a large event.
LONGEST_SUMMARY = 16000
MOST_IDS = 50
PUBLISH_A_PLAN = ("remediate", "upgrade", "roles")


def artifacts(report: Json, path: str | None, summary: str) -> Json:
    """One key for plans and another for the rest, so that no job's artifact can pass for an earlier one's."""
    fleet = FleetView(report)
    told = {"headline": f"{fleet.title}. {fleet.headline}", "totals": fleet.totals}
    if frozen := dig(report, "campaign", "frozen"):
        return {"vks_planned": {"schema_version": 1, "run_id": report["run_id"], "frozen": frozen} | told}
    if report["check_mode"] and report["purpose"] in PUBLISH_A_PLAN:
        return {"vks_planned": plan_of(report) | told}
    result = told | {"run_id": report["run_id"], "passed": report["passed"], "report": path}
    result["summary"] = _no_template(summary[:LONGEST_SUMMARY])
    if report.get("baseline"):
        new = [(item.supervisor, item.finding["id"]) for item in fleet.items if item.finding["new"] and item.is_open]
        resolved = [(supervisor, key) for supervisor in fleet.supervisors for key in supervisor["resolved"]]
        for name, pairs in (("new", new), ("resolved", resolved)):
            result[name] = [_no_template(f"{supervisor['name']}: {key}") for supervisor, key in pairs[:MOST_IDS]]
        result["baseline"] = Baseline.left_by(report).to_json()
    return {"vks_result": result}


def _no_template(text: str) -> str:
    """An artifact becomes a variable of the next job."""
    return re.sub(r"\{(?=[{%#])", "{ ", text)
