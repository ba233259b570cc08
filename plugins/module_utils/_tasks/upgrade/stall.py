# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs every check on one cluster that does not get through, while the other clusters keep their findings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..._engine import causes
from ..._fixes.cluster_upgrade import UPGRADE
from ..._judging.case import Case
from ..._judging.evaluation import evaluate
from ..._model.finding import Finding
from ..._model.snapshot import Snapshot, Source
from ..._readiness.check import READINESS
from ..._util.commands import extra_variable
from ..session import Session


def leave_fixes_to_remediate(cases: Iterable[Case]) -> None:
    """An upgrade applies no fix, and its plan approves none."""
    for case in cases:
        if case.outcome in ("planned", "needs_consent"):
            case.do_last.clear()
            case.leave_to_a_person(
                f"Run remediate.yml {extra_variable('vks_checks', case.diagnosis.check)}, first with --check."
            )


def diagnose(session: Session, source: Source, path: str) -> list[Finding]:
    """Returns the blockers that bear on it."""
    record, namespace = session.record, path.partition("/")[0]
    settings, snapshot = replace(session.settings, clusters=(path,), checks=()), Snapshot(source, [namespace])
    checks = [
        check for check in session.known_checks.values() if check.id != READINESS and check.is_wanted(source, settings)
    ]
    results = {check.id: evaluate(check, snapshot, settings) for check in checks}
    record.cause_of |= causes.explain(checks, results)
    cases = [case for result in results.values() for case in result.cases]
    leave_fixes_to_remediate(cases)
    fresh = {case.id: case.finding() for case in cases}
    record.findings = [
        finding
        for finding in record.findings
        if finding.check == UPGRADE or not (finding.id in fresh or f"{finding.namespace}/{finding.cluster}" == path)
    ] + list(fresh.values())
    for check, result in results.items():
        record.note_state(check, [*record.unknown.get(check, ()), *result.causes], result.state)
    return [
        finding
        for finding in fresh.values()
        if finding.severity == "blocker" and (finding.cluster or path in finding.affects)
    ]
