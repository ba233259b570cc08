# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How much of the fleet a run watches. A run that watches less must not speak for one that watches more."""

from __future__ import annotations

from .._model.objects import Json


def narrowings(report: Json) -> set[str]:
    """Empty for a nightly scan of everything. A report that lacks a field is taken for such a scan."""
    found = {
        "purpose": report.get("purpose", "preflight") != "preflight" and report["purpose"],
        "baseline": not report.get("baseline") and "none",
        "fail_on": report.get("fail_on", "new") != "new" and report["fail_on"],
        "limit": report.get("limit"),
        "inventory": ",".join(report.get("inventory") or ()),
    }
    pairs = {f"{name}={value}" for name, value in found.items() if value}
    # What a pass reads changes from one to the next, and its campaign does not.
    for entry in report["supervisors"] if report.get("purpose") != "campaign" else ():
        if report.get("inventory") == [] and entry["server"]:
            pairs.add(f"server={entry['server']}")
        if entry["source"] != "live":
            pairs.add(f"source={entry['source']}")
        for name in ("namespaces", "clusters", "checks"):
            if (values := entry["inputs"].get(name)) and values != ["*"]:
                pairs.add(f"{name}={','.join(sorted(values))}")
    return pairs
