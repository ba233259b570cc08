# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Upgrades the clusters of one or many Supervisors in waves. One process does it, so that a stall stops them all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from threading import Event

from ..._model.versions import NEXT
from ..._readiness.version_owner import MARK_LASTS
from ..._readiness.waves import how_many_fit, wave_size
from ..._runs.fleet_review import review
from ..._runs.record import add_new
from ..._util.text import count, listed
from ..session import Session
from .candidate import ClusterUpgrade
from .supervisor import SupervisorUpgrade

# Each scan holds its Supervisor's objects in memory.
SCANS_AT_ONCE = 4
_NEVER = datetime.min.replace(tzinfo=timezone.utc)
HALTED = "No wave starts after a cluster that did not get through. Clear that one's cause, and run upgrade.yml again."


class FleetUpgrade:
    def __init__(self, sessions: list[Session], show: Callable[[str], None]) -> None:
        self._halt = Event()
        self._supervisors = [SupervisorUpgrade(session, show, self._halt) for session in sessions]
        self._run, self._show = sessions[0].run, show
        # Why no further wave starts, where no cluster has failed.
        self._blind: str | None = None
        self._is_dry = any(session.dry_run for session in sessions)

    def upgrade(self) -> None:
        for supervisor in self._supervisors:
            supervisor.check_input()
        self._require_one_set_of_waves()
        if not any(supervisor.session.record.input_errors for supervisor in self._supervisors) or self._is_dry:
            self._on_each(self._usable, SupervisorUpgrade.survey, SCANS_AT_ONCE)
        self._require_one_minor()
        if self._is_refused():
            return
        if self._is_dry:
            self._on_each(self._usable, SupervisorUpgrade.dry_run_first, SCANS_AT_ONCE)
            self._show_plan()
        else:
            self._catch_up()
            for number, wave in self._waves():
                self._show(f"Wave {number}: {listed(self._label(each) for each in wave)}")
                self._roll(wave)
        for supervisor in self._supervisors:
            supervisor.conclude(self._why_not_started(supervisor))

    @property
    def _usable(self) -> list[SupervisorUpgrade]:
        return [supervisor for supervisor in self._supervisors if supervisor.is_usable]

    @staticmethod
    def _on_each(supervisors: list[SupervisorUpgrade], work: Callable[[SupervisorUpgrade], None], at_once: int) -> None:
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(work, supervisors))

    def _roll(self, wave: list[ClusterUpgrade]) -> None:
        self._on_each(self._usable, lambda supervisor: supervisor.roll(wave), len(self._supervisors))

    def _require_one_set_of_waves(self) -> None:
        if len({supervisor.session.settings.waves for supervisor in self._usable}) > 1:
            for supervisor in self._usable:
                add_new(
                    supervisor.session.record.input_errors,
                    "vks_waves differs between hosts. The whole fleet has one set of waves.",
                )
                self._run.save_record(supervisor.session.record)

    def _require_one_minor(self) -> None:
        """The marks of a night that was given up have run out, and those clusters would go on before the rest."""
        supervisors = [
            supervisor
            for supervisor in self._usable
            if supervisor.session.settings.target_version == NEXT and not supervisor.session.approval
        ]
        due = sorted(
            (each for supervisor in supervisors for each in supervisor.candidates if each.is_due),
            key=lambda each: each.marked or _NEVER,
        )
        if due and (due[-1].marked or _NEVER) - (due[0].marked or _NEVER) > MARK_LASTS:
            add_new(
                supervisors[0].session.record.input_errors,
                f"vks_target_version: an earlier run with next took {self._label(due[-1])} a minor, and not {self._label(due[0])}. "
                "Name the version, or narrow the scope.",
            )
            self._run.save_record(supervisors[0].session.record)

    def _unseen(self) -> str | None:
        for supervisor in self._supervisors:
            if supervisor.session.record.status != "skipped" and (supervisor.lost or not supervisor.is_usable):
                what = f"{listed(supervisor.lost, 3)} on {supervisor.name}" if supervisor.lost else supervisor.name
                return f"No upgrade starts while {what} cannot be read: one may be stuck there. Run again once that can be read."
        return None

    def _missing_canary(self, wave: list[ClusterUpgrade]) -> str | None:
        """A plan names its canaries. Without one, a scope that lists several things starts with them."""
        session = self._usable[0].session
        arrived = {
            (supervisor.session.record.server, path) for supervisor in self._supervisors for path in supervisor.arrived
        }
        if approval := session.approval:
            canaries = [
                (server, path)
                for server, waves in approval.waves.items()
                for path, number in waves.items()
                if number == 1
            ]
            is_behind = any(self._planned_wave(each) != 1 for each in wave)
            missing = [path for server, path in canaries if is_behind and (server, path) not in arrived]
            return (
                f"The plan's first wave, {listed(missing, 3)}, has not arrived. Upgrade that first, or make a new plan."
                if missing
                else None
            )
        turns = [
            (each.turn(supervisor.session.settings), each)
            for supervisor in self._usable
            for each in supervisor.candidates
            if each.case.outcome != "ignored"
        ]
        first = [each for turn, each in turns if turn == 0]
        if first and not arrived and not any(each is other for each in wave for other in first):
            return f"{self._label(first[0])} is first in the scope, and has not arrived. Upgrade it first, or take it out of the scope."
        return None

    def _session_of(self, candidate: ClusterUpgrade) -> Session:
        (supervisor,) = (supervisor for supervisor in self._supervisors if supervisor.name == candidate.supervisor)
        return supervisor.session

    def _planned_wave(self, candidate: ClusterUpgrade) -> int:
        return self._session_of(candidate).settings.pinned_waves.get(candidate.path, 0)

    def _is_refused(self) -> bool:
        run = self._run
        review(run)
        refusals = [*run.refusals, *([] if self._is_dry else run.write_blockers)]
        if not run.is_playbook:
            record = self._supervisors[0].session.record
            add_new(record.errors, *refusals)
            run.save_record(record)
        return bool(refusals)

    def _catch_up(self) -> None:
        """What an earlier run left rolling comes first, and gives back the room that it holds."""
        rolling = [each for supervisor in self._usable for each in supervisor.candidates if each.is_awaited]
        if not rolling:
            return
        self._show(f"Waiting for {count(len(rolling), 'cluster')} already under way.")
        self._roll(rolling)
        if not self._halt.is_set():
            busy = {each.supervisor for each in rolling}
            self._on_each(
                [supervisor for supervisor in self._usable if supervisor.name in busy],
                SupervisorUpgrade.survey,
                SCANS_AT_ONCE,
            )

    def _queue(self) -> list[ClusterUpgrade]:
        due = [
            ((self._planned_wave(each) or math.inf, each.turn(supervisor.session.settings)), each)
            for supervisor in self._usable
            for each in supervisor.candidates
            if each.is_due and not supervisor.is_past_its_time
        ]
        return [each for _turn, each in sorted(due, key=lambda pair: pair[0])]

    def _waves(self) -> Iterator[tuple[int, list[ClusterUpgrade]]]:
        total, number, taken = len(self._queue()), 1, set[int]()
        while not self._halt.is_set() and (queue := [each for each in self._queue() if id(each) not in taken]):
            wave = queue[: wave_size(self._usable[0].session.settings.waves, number, total)]
            wave = [each for each in wave if self._planned_wave(each) == self._planned_wave(wave[0])]
            self._blind = None if self._is_dry else self._unseen() or self._missing_canary(wave)
            if self._blind:
                self._show(self._blind)
                return
            wave = wave[: how_many_fit((each.supervisor, each.claims) for each in wave)]
            taken.update(map(id, wave))
            for each in wave:
                each.case.more_evidence.append(f"Its wave is number {number}.")
            yield number, wave
            # A canary that was not started is none, so the next cluster takes its place.
            number += self._is_dry or any(each.is_underway for each in wave)

    def _show_plan(self) -> None:
        for number, wave in self._waves():
            self._show(f"Wave {number}:")
            for each in wave:
                self._session_of(each).record.inputs["pinned_waves"][each.path] = number
                admission = [line for line in each.case.more_evidence if line.startswith("Admission")]
                self._show(" ".join([f"- {self._label(each)} to {each.release}.", *admission]))
        unseen = self._unseen()
        for supervisor in self._usable:
            if unseen:
                supervisor.session.record.warn(f"A real run would start nothing. {unseen}")
            if supervisor.is_past_its_time:
                supervisor.session.record.warn(f"A real run would start nothing. {self._why_not_started(supervisor)}")

    def _label(self, candidate: ClusterUpgrade) -> str:
        return candidate.path + (f" on {candidate.supervisor}" if len(self._supervisors) > 1 else "")

    def _why_not_started(self, supervisor: SupervisorUpgrade) -> str:
        if supervisor.is_usable and supervisor.is_past_its_time and not self._halt.is_set():
            return (
                f"vks_start_until, {supervisor.session.settings.start_until}, has passed. Run again with a later one."
            )
        return HALTED if self._halt.is_set() else self._blind or "Run upgrade.yml again."
