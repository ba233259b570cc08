# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An approved plan: the report of a --check run, or the digest of it that AWX hands from job to job."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import combinations
from pathlib import Path
from typing import Any

from .._model.diagnosis import Diagnosis
from .._model.objects import Json
from .._model.steps import write_key
from .._model.vcenter import GROUP as VCENTER
from .._options.settings import DECLARED
from .._util.documents import check_version, parse_document, read_document
from .._util.errors import Refusal
from .._util.text import listed, parse_time

SCHEMA_VERSION = 1


class OutsidePlan(Refusal):
    """The plan is for other Supervisors. That is a mistake only if it is for none of the run's."""

    def __init__(self, message: str, hosts: Iterable[str], lacks_a_slice: str | None = None) -> None:
        super().__init__(message)
        self.hosts = set(hosts)
        self.lacks_a_slice = lacks_a_slice


def plan_of(report: Json) -> Json:
    """Holds no text from a Supervisor but names, and stays far below AWX's limit on an event."""
    return {
        "schema_version": SCHEMA_VERSION,
        "run_id": report["run_id"],
        "check_mode": report["check_mode"],
        "planned_at": report.get("planned_at"),
        "has_input_errors": bool(report.get("widened") or report.get("refusals")),
        "plans": {
            supervisor["name"]: {
                "server": supervisor["server"],
                "uid": supervisor.get("uid"),
                "inputs": {"ticket": report["ticket"]}
                | {"pinned_waves": _waves_in_evidence(supervisor)}
                | {name: value for name, value in supervisor["inputs"].items() if value is not None},
                "only_with_consent": [
                    each["id"] for each in supervisor["findings"] if each["outcome"] == "needs_consent"
                ],
                "in_vcenter": [
                    finding["id"]
                    for finding in supervisor["findings"]
                    if any(str(step["object"]["apiVersion"]).startswith(f"{VCENTER}/") for step in finding["steps"])
                ],
                "writes": {
                    finding["id"]: [write_key(step) for step in finding["steps"] if step["verb"] != "wait"]
                    for finding in supervisor["findings"]
                    if finding["outcome"] in ("planned", "needs_consent")
                },
            }
            for supervisor in report["supervisors"]
            if supervisor["status"] != "skipped"
        },
    }


def joined_plan(slices: list[Any]) -> Any:
    """It has the id and the age of the oldest. A part that cannot be joined is given alone, to be refused."""
    for part in slices:
        if not (isinstance(part, dict) and part.get("schema_version") == SCHEMA_VERSION and "plans" in part):
            return {"schema_version": part.get("schema_version") if isinstance(part, dict) else None, "plans": {}}
    return slices and min(slices, key=lambda part: str(part.get("run_id"))) | {
        "is_sliced": True,
        "has_input_errors": any(part.get("has_input_errors") for part in slices),
        "plans": {host: entry for part in slices for host, entry in part["plans"].items()},
    }


def _require_distinct(plans: Json) -> None:
    """No slice has seen another's hosts."""
    for (name, one), (other, second) in combinations(plans.items(), 2):
        if any(one.get(key) and one.get(key) == second.get(key) for key in ("server", "uid")):
            raise Refusal(f"The inventory hosts {name}, {other} are one Supervisor. Give each Supervisor one host.")


def _waves_in_evidence(supervisor: Json) -> dict[str, int]:
    """Format 1 may have them only there."""
    return {
        f"{finding['namespace']}/{finding['cluster']}": int(found[1])
        for finding in supervisor["findings"]
        for line in finding["evidence"]
        if (found := re.fullmatch(r"Its wave is number (\d+)\.", line))
    }


def _is_plan(report: Json) -> bool:
    if "planned_at" in report:
        return bool(report["planned_at"])
    # A report of release 1.0.0 does not say. There, a fix's own task ran one check and listed no clusters.

    of_a_fix = all(len(entry["checks"]) == 1 and not entry["clusters"] for entry in report["supervisors"])
    return of_a_fix if report["purpose"] == "module" else report["purpose"] not in ("preflight", "collect")


@dataclass(frozen=True)
class Approval:
    run_id: str
    made: datetime
    inputs: Json
    writes: dict[str, list[str]]
    # The findings whose writes need no further consent, and those that have a write in vCenter.
    due: list[str]
    in_vcenter: list[str]
    # Of the whole plan: by host, the servers on which writes are due; by server, each cluster's wave.
    servers: dict[str, str]
    waves: dict[str, dict[str, int]]
    # The file that it came from, if any.
    path: Path | None = None

    @classmethod
    def load(cls, source: Any, name: str, server: str | None) -> Approval:
        document, path = read_plan(source)
        origin = f"The plan {path}" if path else "The plan"
        check_version(document, SCHEMA_VERSION, origin)
        if "frozen" in document or document.get("campaign"):
            raise Refusal(f"{origin} is that of a campaign. Give it to campaign.yml, with vks_command=start.")
        try:
            plan = document if "plans" in document else plan_of(document)
            if plan["check_mode"] is not True:
                raise Refusal(f"{origin} is not from a --check run.")
            if plan is not document and not _is_plan(document):
                raise Refusal(f"{origin} is the report of a scan. Make a plan with remediate.yml --check.")
            if plan.get("has_input_errors"):
                raise Refusal(
                    f"{origin} was made from input with errors, which its report names. Correct them, and plan again."
                )
            if plan.get("is_sliced"):
                _require_distinct(plan["plans"])
            entry = _entry_for(plan, name, server, origin)
            run_id = str(plan["run_id"])
            made = parse_time(plan.get("planned_at")) or datetime.strptime(run_id[:15], "%Y%m%d-%H%M%S").replace(
                tzinfo=timezone.utc
            )
            inputs = {key: entry["inputs"].get(key) for key, option in DECLARED.items() if option.in_plan}
            return cls(
                run_id,
                made,
                inputs,
                {key: list(keys) for key, keys in entry["writes"].items()},
                _due(entry),
                list(entry.get("in_vcenter", ())),
                {host: each["server"] for host, each in plan["plans"].items() if _due(each)},
                {each["server"]: dict(each["inputs"].get("pinned_waves") or {}) for each in plan["plans"].values()},
                path,
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Refusal(f"{origin} is damaged, or is no report of this collection: {error!r}.") from None

    def objection(self, diagnosis: Diagnosis) -> str | None:
        """Approved writes may drop out, in order: an interrupted run has made them, or a controller has."""
        if diagnosis.id not in self.writes:
            return f"The approved plan {self.run_id} has no steps for this finding."
        still_approved = iter(self.writes[diagnosis.id])
        if not all(write.key in still_approved for write in diagnosis.writes):
            return f"The steps, or the objects' UIDs, differ from the approved plan {self.run_id}."
        return None


def _due(entry: Json) -> list[str]:
    return [key for key, writes in entry["writes"].items() if writes and key not in entry.get("only_with_consent", ())]


def _entry_for(plan: Json, name: str, server: str | None, origin: str) -> Json:
    plans = plan["plans"]
    fitting: dict[str, Json] = {host: entry for host, entry in plans.items() if server and entry["server"] == server}
    if fitting:
        return fitting.get(name) or next(iter(fitting.values()))
    servers = listed(entry["server"] for entry in plans.values() if entry["server"])
    message = f"{origin} was made for {servers or 'no server'}, not for {server}."
    if plan.get("is_sliced") and name not in plans:
        raise OutsidePlan(message, plans, f"No slice of the plan has covered {name}: a slice is missing. Plan again.")
    raise Refusal(message) if plans.get(name, {}).get("server") else OutsidePlan(message, plans)


def read_plan(source: Any) -> tuple[Any, Path | None]:
    if not isinstance(source, str):
        return source, None
    if source.lstrip().startswith("{"):
        return parse_document(source, "The plan"), None
    path = Path(source.strip()).expanduser()
    path = path / "report.json" if path.is_dir() else path
    return read_document(path, "plan"), path
