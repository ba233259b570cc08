# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries out one check's fixes on one Supervisor, and sees that each case ends with what really happened."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .._judging.case import Case
from .._judging.check import Check, Underway
from .._judging.evaluation import judge_again
from .._model.diagnosis import Diagnosis
from .._model.kinds import CLUSTER
from .._model.snapshot import OneCluster, Snapshot
from .._options.settings import Settings
from .._util.errors import VksError
from .._writer.writer import Writer
from .approval import Approval
from .attempt import Attempt, Stop
from .dry_run import dry_run_first
from .step_runner import StepRunner

# With fewer, a namespace's lists cost less than the single requests that would replace them.
CROWD = 5
REPORT_IT = (
    "Run again: the fix goes on from where it stopped. Please report this fault, with the traceback from run.log."
)


@dataclass(frozen=True)
class Executor:
    check: Check
    # What the cases were judged on.
    scanned: Snapshot
    writer: Writer
    settings: Settings
    approval: Approval | None
    log: Callable[[str], None]
    # Keeps the traceback of a fault in this program, and gives its message.
    note_crash: Callable[[Exception], str]

    def run(self, cases: list[Case]) -> list[Case]:
        """Returns the cases that are still findings, each with its outcome. One that fails does not stop the next."""
        results = []
        left_alone: frozenset[str] = frozenset()
        for case in cases:
            if case.outcome == "planned":
                case = self._replanned(case, left_alone)
                if not self._attempt(case, Underway(case.diagnosis, left_alone)):
                    self.log(f"{case.id}: no longer found; nothing to do")
                    continue
                self.log(f"{case.id}: {case.outcome}" + (f": {case.error}" if case.error else ""))
                if case.outcome not in ("planned", "fixed"):
                    left_alone |= {case.id}
            results.append(case)
        return results

    def _replanned(self, case: Case, left_alone: frozenset[str]) -> Case:
        """A Supervisor-wide fix may have counted on an earlier one that did not happen."""
        if case.diagnosis.namespace or not left_alone:
            return case
        try:
            again = judge_again(self.check, self.scanned, self.settings, Underway(case.diagnosis, left_alone))
        except VksError:
            return case  # The judgement before its first write meets the same error, and reports it.
        return again if again and again.outcome == "planned" else case

    def _attempt(self, case: Case, underway: Underway) -> bool:
        attempt = Attempt(case, self.log)
        try:
            dry_run_first(attempt, self.writer, self.approval)
            if not self.writer.dry_run:
                judge = partial(judge_again, self.check, settings=self.settings, underway=underway)
                return StepRunner(attempt, self.writer, self.settings, self._reader(case.diagnosis), judge).run()
        except Stop:
            pass
        except VksError as error:
            case.fail(str(error), error.advice)
        except Exception as error:
            case.fail(self.note_crash(error), REPORT_IT)
        return True

    def _reader(self, diagnosis: Diagnosis) -> Callable[[], Snapshot]:
        source, namespace = self.scanned.source, diagnosis.namespace
        if namespace is None:
            return partial(Snapshot, source, self.settings.focus)
        if self.check.needs_one_cluster:
            neighbours = {cluster.name for cluster in self.scanned.within(CLUSTER, namespace)} - {
                str(diagnosis.cluster)
            }
            if len(neighbours) >= CROWD:
                return partial(OneCluster, source, namespace, neighbours)
        return partial(Snapshot, source, [namespace])
