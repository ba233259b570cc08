# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Relates the findings of different checks to each other."""

from __future__ import annotations

from collections.abc import Iterable

from .._model.findings import SEVERITIES, Finding
from .._model.objects import Json
from . import known_errors, unexplained_stall
from .base import Check, Verdict


def explain(checks: Iterable[Check], verdicts: dict[str, Verdict]) -> dict[str, str]:
    """Drops a stuck finding where a blocker accounts for it. Returns the id of each symptom's cause."""
    findings = [finding for verdict in verdicts.values() for finding in verdict.findings]
    blockers: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.severity == "blocker" and finding.check != unexplained_stall.ID:
            for cluster in [_cluster_path(finding), *finding.affects]:
                blockers.setdefault(cluster, []).append(finding)

    if stuck := verdicts.get(unexplained_stall.ID):
        stuck.findings = [finding for finding in stuck.findings if _cluster_path(finding) not in blockers]
        if stuck.state == "found" and not stuck.findings:
            stuck.state = "clear"

    cause_of = {}
    for check in checks:
        for finding in verdicts[check.id].findings:
            if check.id == known_errors.ID:
                causes = [other for other in findings if other.check == finding.key[0] and other.severity != "info"]
            else:
                causes = [
                    other for other in blockers.get(_cluster_path(finding), ()) if other.check in check.symptom_of
                ]
            if causes and causes[0] is not finding:
                cause_of[finding.id] = causes[0].id
    return cause_of


def _cluster_path(finding: Finding) -> str:
    return f"{finding.namespace}/{finding.cluster}" if finding.cluster else finding.id


def in_reading_order(findings: list[Json], check_order: list[str], cause_of: dict[str, str]) -> list[Json]:
    """The most severe first, and each symptom right after its cause."""
    by_id = {finding["id"]: finding for finding in findings}

    def position(finding: Json) -> list[tuple[int, int, str]]:
        chain = [finding]
        while (cause := by_id.get(cause_of.get(chain[0]["id"]))) and cause not in chain:
            chain.insert(0, cause)
        return [(SEVERITIES.index(link["severity"]), check_order.index(link["check"]), link["id"]) for link in chain]

    return [
        finding | {"caused_by": cause if (cause := cause_of.get(finding["id"])) in by_id else None}
        for finding in sorted(findings, key=position)
    ]
