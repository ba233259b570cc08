# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One Supervisor's part in an upgrade: its verdicts, its writes and its waits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

from ..._engine.approval import OutsidePlan
from ..._engine.executor import Executor
from ..._fixes.cluster_upgrade import UPGRADE, upgrade_check
from ..._judging.check import clusters_in_scope
from ..._judging.evaluation import CheckResult, evaluate
from ..._model.snapshot import Snapshot
from ..._readiness.check import READINESS, assessment
from ..._readiness.version_owner import TAKEN_TO_NEXT
from ..._runs.record import add_new
from ..._sources.live import LiveSource
from ..._util.errors import Refusal, Unknown
from ..._util.text import count, listed, parse_time, utc_now
from ..apply import writer_for
from ..input_errors import note_idle_ignore_entries, note_input_errors
from ..scan import judge
from ..session import Session
from ..write_conditions import connect_to_write
from .candidate import ClusterUpgrade
from .follower import Follower
from .stall import diagnose, leave_fixes_to_remediate

NEEDS_A_SCOPE = "An upgrade needs a scope. Set vks_clusters or vks_namespaces, where a lone * says all."
AFTERWARDS = "Once that is cleared, run upgrade.yml again. It waits for this cluster, and then goes on."


class SupervisorUpgrade:
    def __init__(self, session: Session, show: Callable[[str], None], halt: Event) -> None:
        """halt is set as soon as no cluster of the fleet may be started any more."""
        self.session, self.name, self._halt = session, session.record.name, halt
        self._show = show
        self.candidates: list[ClusterUpgrade] = []
        self.is_usable = False
        # The clusters at the target, and those of which that could not be read.
        self.arrived: set[str] = set()
        self.lost: list[str] = []
        self._result: CheckResult | None = None

    def show(self, line: str) -> None:
        self._show(f"[{self.name}] {line}")

    def check_input(self) -> None:
        """Bad input for one Supervisor stops them all."""
        session = self.session
        with session.task(UPGRADE):
            try:
                note_input_errors(session)
                self._require_target_and_scope()
            except OutsidePlan:
                raise
            except Refusal as refusal:
                add_new(session.record.input_errors, str(refusal))
                raise
            self.is_usable = True

    def _require_target_and_scope(self) -> None:
        session, settings = self.session, self.session.settings
        if settings.target_version is None:
            raise Refusal("Set vks_target_version to a version such as v1.34, a release's name, or next.")
        if session.offline and not session.dry_run:
            raise Refusal("An upgrade needs the Supervisor itself. Leave vks_snapshot unset, or use --check.")
        if not (settings.narrowed or settings.covers_all):
            if not session.dry_run:
                raise Refusal(NEEDS_A_SCOPE)
            session.record.warn(f"A real run would stop, also under this plan. {NEEDS_A_SCOPE}")

    def survey(self) -> None:
        session, self.is_usable = self.session, False
        settings, known = session.settings, list(session.known_checks.values())
        with session.task(UPGRADE):
            with session.within_scan_timeout():
                source = session.open_source() if session.offline else connect_to_write(session)
                snapshot = Snapshot(source, settings.focus)
                results = judge(session, snapshot, [check for check in session.checks if check.id != READINESS])
                result = evaluate(upgrade_check(known), snapshot, settings)
            for check, other in results.items():
                leave_fixes_to_remediate(other.cases)
                session.record.note(check, other)
            note_idle_ignore_entries(session, snapshot, result.cases)
            self._result = result
            self._list_candidates(snapshot, result)
            self._note()
            self.is_usable = not session.offline

    def _list_candidates(self, snapshot: Snapshot, result: CheckResult) -> None:
        session = self.session
        assess = assessment(list(session.known_checks.values()))
        try:
            clusters = {each.path: each for each in clusters_in_scope(snapshot, session.settings)}
        except Unknown:
            clusters, self.lost = {}, ["its clusters"]
        else:
            self.lost = [path for path, each in clusters.items() if assess(snapshot, session.settings, each).is_lost]
        self.arrived |= {
            path for path, each in clusters.items() if assess(snapshot, session.settings, each).verdict == "done"
        }
        # A cluster that this run has seen through is not judged again: under next, it would have a new target.
        self.candidates = [each for each in self.candidates if each.case.outcome == "fixed"]
        arrived = {each.path for each in self.candidates}
        for case in result.cases:
            if (path := str(case.diagnosis.cluster_path)) not in arrived:
                readiness = assess(snapshot, session.settings, clusters[path])
                if readiness.is_underway and case.outcome == "manual":
                    case.outcome = "planned"
                marked = parse_time(readiness.version_owner.annotations.get(TAKEN_TO_NEXT))
                self.candidates.append(
                    ClusterUpgrade(self.name, case, readiness.target, readiness.claims, readiness.is_underway, marked)
                )
        for each in self.candidates:
            if each.case.outcome == "fixed":
                self._mark_done(each)
        session.record.inputs["pinned_releases"] = dict(session.settings.pinned_releases) | self._pins(self.candidates)

    @staticmethod
    def _pins(candidates: list[ClusterUpgrade]) -> dict[str, str]:
        return {
            each.path: each.release
            for each in candidates
            if each.release and (each.is_underway or each.case.diagnosis.steps)
        }

    @property
    def is_past_its_time(self) -> bool:
        until = parse_time(self.session.settings.start_until)
        return until is not None and utc_now() > until

    @contextmanager
    def _working(self, candidates: list[ClusterUpgrade]) -> Iterator[None]:
        record, known = self.session.record, len(self.session.record.errors)
        with self.session.task(UPGRADE):
            yield
        if errors := record.errors[known:]:
            self._halt.set()
            for candidate in candidates:
                if candidate.is_awaited:
                    candidate.case.fail(f"It could not be followed. {errors[0]}", AFTERWARDS)
        self._note()

    def dry_run_first(self) -> None:
        due = [each for each in self.candidates if each.case.outcome == "planned" and each.case.diagnosis.steps]
        with self._working([]):
            source = connect_to_write(self.session)
            self._executor(source, due).run([candidate.case for candidate in due])
            add_new(self.session.record.dry_run_checks, UPGRADE)
            self.session.changed = any(candidate.case.outcome == "planned" for candidate in due)

    def roll(self, wave: list[ClusterUpgrade]) -> None:
        """Starts those that are due, and waits for all that are then under way."""
        own = [candidate for candidate in wave if candidate.supervisor == self.name]
        if not own:
            return
        were_underway = all(candidate.is_underway for candidate in own)
        with self._working(own):
            # A new login for each wave, since a night outlasts one.
            source = connect_to_write(self.session, 0 if were_underway else self.session.settings.wait_timeout)
            for candidate in own:
                if candidate.is_awaited and candidate.case.diagnosis.steps:
                    self._mark(source, candidate)
                elif candidate.is_due and not (self._halt.is_set() or self.is_past_its_time):
                    self._start(source, candidate)
            self._follow(source, {each.path: each for each in own if each.is_awaited}, were_underway)

    def _executor(self, source: LiveSource, candidates: list[ClusterUpgrade]) -> Executor:
        session = self.session
        settings = replace(session.settings, pinned_releases=self._pins(candidates))
        check, writer = upgrade_check(list(session.known_checks.values())), writer_for(session, source)
        scanned = Snapshot(source, settings.focus)
        return Executor(check, scanned, writer, settings, session.approval, session.log, session.note_crash)

    def _mark(self, source: LiveSource, candidate: ClusterUpgrade) -> None:
        """A plan without this write pins the release instead."""
        case, approval = candidate.case, self.session.approval
        if approval and approval.objection(case.diagnosis):
            return
        self._executor(source, [candidate]).run([case])
        self.session.changed |= bool(case.made)
        if case.outcome not in ("fixed", "planned"):
            raise Refusal(
                f"{candidate.path} could not be marked, so a rerun with next would take it a further minor. Name the version. {case.error or ''}"
            )
        case.outcome = "planned"

    def _start(self, source: LiveSource, candidate: ClusterUpgrade) -> None:
        case = candidate.case
        if not self._executor(source, [candidate]).run([case]):
            case.outcome = "fixed"  # Someone else has given it the release.
        self.session.changed |= bool(case.made)
        if case.outcome == "fixed":
            case.outcome, candidate.is_underway = "planned", True
            self.show(f"{candidate.path}: {'started' if case.made else 'already on its way'} to {candidate.release}")
        else:
            self.show(f"{candidate.path}: {case.error or 'not started. ' + case.finding().next_steps[0]}")
        if case.outcome == "failed":
            self._halt.set()
        self._note()

    def _follow(self, source: LiveSource, awaited: dict[str, ClusterUpgrade], gives_grace: bool) -> None:
        def ended(path: str, stall: str | None) -> None:
            candidate = awaited[path]
            if stall:
                self._give_up(source, candidate, stall)
            else:
                candidate.case.outcome, candidate.case.new_severity = "fixed", "info"
                candidate.case.new_summary = f"Cluster {path} is at {candidate.release}."
                self._mark_done(candidate)
            self._note()

        follower = Follower(self.session, source, self.show, ended, gives_grace)
        behind = follower.follow({path: candidate.release for path, candidate in awaited.items()})
        for path, line in behind.items():
            ended(path, f"After vks_wait_timeout ({self.session.settings.wait_timeout} s), it is not through: {line}.")

    def _give_up(self, source: LiveSource, candidate: ClusterUpgrade, stall: str) -> None:
        self._halt.set()
        case = candidate.case
        case.new_severity, case.new_summary = (
            "blocker",
            f"Cluster {candidate.path} has not reached {candidate.release}.",
        )
        case.fail(stall)
        self.show(f"{candidate.path}: {stall}")
        with suppress(Unknown):
            for blocker in diagnose(self.session, source, candidate.path):
                case.more_evidence += [f"{blocker.summary} ({blocker.id})", *blocker.evidence[:1]]
                case.do_first += blocker.next_steps[:1]
                self.show(f"{candidate.path}: {blocker.summary} {next(iter(blocker.evidence), '')}")
        case.do_first.append(AFTERWARDS)
        self._set_readiness(candidate, verdict="no_go", reasons=[stall], next_steps=case.do_first[:1])

    def _mark_done(self, candidate: ClusterUpgrade) -> None:
        self.arrived.add(candidate.path)
        self._set_readiness(
            candidate, verdict="done", target=candidate.release, reasons=[], next_steps=[], unchecked=[]
        )

    def _set_readiness(self, candidate: ClusterUpgrade, **fields: object) -> None:
        for row in self.session.record.clusters:
            if f"{row['namespace']}/{row['name']}" == candidate.path and "readiness" in row:
                row["readiness"] |= fields

    def conclude(self, why_not_started: str) -> None:
        """A real run that leaves a cluster of its scope behind has not done what it was asked."""
        session = self.session
        for candidate in self.candidates:
            if candidate.is_due and not session.dry_run:
                candidate.case.leave_to_a_person(why_not_started)
                candidate.case.new_summary = f"Cluster {candidate.path} was not started."
        left = [each.path for each in self.candidates if each.case.outcome in ("manual", "needs_consent")]
        if left and not session.dry_run:
            add_new(session.record.errors, f"{count(len(left), 'cluster')} not upgraded: {listed(left, 5)}.")
        self._note()

    def _note(self) -> None:
        if self._result:
            cases = [candidate.case for candidate in self.candidates]
            self.session.record.note(UPGRADE, replace(self._result, cases=cases))
        self.session.run.save_record(self.session.record)
