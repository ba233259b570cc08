# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""upgrade.yml: repeats a campaign's passes, with the state in memory, until its one round is over."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from functools import cached_property
from itertools import groupby
from typing import TypeVar

from ..._campaign.decide import decide
from ..._campaign.spec import Spec
from ..._campaign.state import CampaignState, Member, as_stamp
from ..._campaign.transitions import settle
from ..._campaign.turns import agenda_for
from ..._campaign.windows import NEVER
from ..._fixes.cluster_upgrade import UPGRADE
from ..._model.versions import NEXT
from ..._readiness.version_owner import MARK_LASTS, TAKEN_TO_NEXT
from ..._runs.fleet_review import review
from ..._runs.record import add_new
from ..._util.polling import UPGRADE_PAUSES, poll
from ..._util.text import count, listed, parse_time
from ..session import Session
from .supervisor import SupervisorUpgrade
from .waves import campaign_of, missing_canary

T = TypeVar("T")
# Each scan holds its Supervisor's objects in memory.
SCANS_AT_ONCE = 4
HALTED = "No wave starts after a cluster that did not get through. Clear that one's cause, and run upgrade.yml again."
_NEVER = datetime.min.replace(tzinfo=timezone.utc)


class FleetUpgrade:
    def __init__(self, sessions: list[Session], show: Callable[[str], None], report_so_far: Callable[[], None]) -> None:
        self._supervisors = {session.record.name: SupervisorUpgrade(session) for session in sessions}
        self._run, self._show, self._report_so_far = sessions[0].run, show, report_so_far
        self._is_dry = any(session.dry_run for session in sessions)
        # Why no further cluster starts, and whether that is as planned.
        self._stopped: str | None = None
        self._has_closed = False
        self._state = CampaignState(Spec("upgrade", "", []), [])
        # How many errors each record had before the first pass.
        self._errors: dict[str, int] = {}

    def upgrade(self) -> None:
        everyone = list(self._supervisors.values())
        for supervisor in everyone:
            supervisor.check_input()
        self._require_one_set_of_waves()
        if self._is_dry or not any(each.session.record.input_errors for each in everyone):
            self._on_each(SupervisorUpgrade.survey)
        self._require_one_minor()
        if self._is_refused():
            return
        if self._is_dry:
            self._plan()
        elif self._usable:
            self._repeat_passes()
        self._conclude()

    @property
    def _usable(self) -> list[SupervisorUpgrade]:
        return [each for each in self._supervisors.values() if each.is_usable]

    def _on_each(self, work: Callable[[SupervisorUpgrade], T]) -> dict[str, T]:
        usable = self._usable
        with ThreadPoolExecutor(SCANS_AT_ONCE) as pool:
            return dict(zip((each.name for each in usable), pool.map(work, usable), strict=True))

    def _refuse(self, supervisor: SupervisorUpgrade, message: str) -> None:
        add_new(supervisor.session.record.input_errors, message)
        self._run.save_record(supervisor.session.record)

    def _require_one_set_of_waves(self) -> None:
        if len({each.session.settings.waves for each in self._usable}) > 1:
            self._refuse(self._usable[0], "vks_waves differs between hosts. The whole fleet has one set of waves.")

    def _require_one_minor(self) -> None:
        """The marks of a night that was given up have run out, and those clusters would go on before the rest."""
        marks = sorted(
            (parse_time(readiness.version_owner.annotations.get(TAKEN_TO_NEXT)) or _NEVER, self._label(each.name, path))
            for each in self._usable
            if each.session.settings.target_version == NEXT and not each.session.approval
            for path, readiness in each.readiness.items()
            if readiness.verdict == "go" and each.cases[path].outcome == "planned"
        )
        if marks and marks[-1][0] - marks[0][0] > MARK_LASTS:
            message = f"vks_target_version: an earlier run with next upgraded {marks[-1][1]} by one minor, but not {marks[0][1]}."
            self._refuse(self._usable[0], f"{message} Name the version, or narrow the scope.")

    def _is_refused(self) -> bool:
        run = self._run
        review(run)
        refusals = [*run.refusals, *([] if self._is_dry else run.write_blockers)]
        if not run.is_playbook:
            record = next(iter(self._supervisors.values())).session.record
            add_new(record.errors, *refusals)
            run.save_record(record)
        return bool(refusals)

    def _unseen(self) -> str | None:
        for each in self._supervisors.values():
            if each.session.record.status != "skipped" and (each.lost or not each.is_usable):
                what = f"{listed(each.lost, 3)} on {each.name}" if each.lost else each.name
                return f"No upgrade starts while {what} cannot be read: one may be stuck there. Run again once that can be read."
        return None

    @cached_property
    def _start_until(self) -> int:
        given = (parse_time(each.session.settings.start_until) for each in self._usable)
        return min((int(moment.timestamp()) for moment in given if moment), default=NEVER)

    def _too_late(self) -> str | None:
        return (
            f"vks_start_until, {as_stamp(self._start_until)}, has passed. Run again with a later one."
            if time.time() > self._start_until
            else None
        )

    def _label(self, supervisor: str, path: str) -> str:
        return path + (f" on {supervisor}" if len(self._supervisors) > 1 else "")

    def _plan(self) -> None:
        self._on_each(lambda each: each.write(path for path, case in each.cases.items() if case.outcome == "planned"))
        members = campaign_of(self._usable, int(time.time())).members
        due = [
            member
            for member in members
            if member.phase == "pending"
            and self._supervisors[member.supervisor].cases[member.path].outcome == "planned"
        ]
        for number, wave in groupby(due, key=lambda member: member.hop.wave):
            self._show(f"Wave {number}:")
            for member in wave:
                record, case = (own := self._supervisors[member.supervisor]).session.record, own.cases[member.path]
                record.inputs["pinned_waves"][member.path] = number
                admission = [line for line in case.more_evidence if line.startswith("Admission")]
                self._show(
                    " ".join([f"- {self._label(member.supervisor, member.path)} to {member.hop.release}.", *admission])
                )
                case.more_evidence.append(f"Its wave is number {number}.")
                record.put([case.finding()])
        for each in self._usable:
            add_new(each.session.record.dry_run_checks, UPGRADE)
            for reason in filter(None, (self._unseen(), self._too_late())):
                each.session.record.warn(f"A real run would start nothing. {reason}")

    def _repeat_passes(self) -> None:
        self._on_each(SupervisorUpgrade.mark_those_underway)
        self._state = campaign_of(self._usable, int(time.time()))
        self._stopped = self._unseen() or self._too_late()
        if rolling := sum(member.is_active for member in self._state.members):
            self._show(f"Waiting for {count(rolling, 'cluster')} already under way.")
        if self._state.members:
            self._show(
                f"If this run is interrupted, run the same command again. Its report so far is in {self._run.path}."
            )
        self._errors = {each.name: len(each.session.record.errors) for each in self._usable}
        limit = min(each.session.settings.wait_timeout for each in self._usable)
        wave_began = time.monotonic()
        while not self._is_over:
            starts = sum(bool(member.hop.started) for member in self._state.members)
            if poll(self._pass, limit - (time.monotonic() - wave_began), UPGRADE_PAUSES):
                self._give_up(f"After vks_wait_timeout ({limit} s), the wave is not through")
                return
            if sum(bool(member.hop.started) for member in self._state.members) > starts:
                wave_began = time.monotonic()

    @property
    def _is_over(self) -> bool:
        return self._state.status != "running" and not any(member.is_active for member in self._state.members)

    def _give_up(self, why: str) -> None:
        for member in self._state.members:
            if member.is_active or (member.note and not member.is_out):
                add_new(
                    self._supervisors[member.supervisor].session.record.errors, f"{why}: {member.path}: {member.note}"
                )
        self._stopped = self._stopped or "Run upgrade.yml again."

    def _pass(self) -> str | None:
        """None once a member has changed its phase."""
        before, now = self._state, int(time.time())
        self._stop_if_due()
        agenda = agenda_for(before, now)
        seen = self._on_each(lambda each: each.observe(before, agenda, now))
        state, orders = decide(before, seen, now)
        results = self._on_each(lambda each: each.act(state, orders, self._start_until)) if orders else {}
        settle(state, (result for own in results.values() for result in own), int(time.time()), 0)
        held = {result.uid for own in results.values() for result in own if result.outcome == "held"}
        is_idle = not any(member.is_active for member in (*before.members, *state.members))
        for member in (member for member in state.members if member.phase == "pending" and member.is_blocked):
            observation = seen[member.supervisor]
            sight = observation.sights.get(member.uid)
            # A campaign would wait for it. This run has one night.
            if member.uid in held or (is_idle and sight and not (sight.unread or observation.is_busy)):
                member.phase = "skipped"
        self._state = state
        changed = [
            (old, new)
            for old, new in zip(before.members, state.members, strict=True)
            if (old.phase, old.note) != (new.phase, new.note)
        ]
        self._tell(changed)
        return None if self._is_over or any(old.phase != new.phase for old, new in changed) else "waiting"

    def _stop_if_due(self) -> None:
        state = self._state
        if any(len(each.session.record.errors) > self._errors[each.name] for each in self._usable):
            self._stopped = self._stopped or HALTED
        if not self._stopped and any(member.phase == "pending" for member in state.members):
            self._stopped = self._too_late()
            self._has_closed = bool(self._stopped)
        self._stopped = self._stopped or missing_canary(self._usable, state)
        if self._stopped and state.status == "running":
            state.status = "paused"
            self._show(self._stopped)

    def _tell(self, changed: list[tuple[Member, Member]]) -> None:
        if started := [new for old, new in changed if new.hop.started and not old.hop.started]:
            self._show(
                f"Wave {started[0].hop.wave}: {listed(self._label(each.supervisor, each.path) for each in started)}"
            )
        for old, new in changed:
            supervisor = self._supervisors[new.supervisor]
            line = (
                f"started to {new.hop.release}"
                if new.hop.started and not old.hop.started
                else new.note or f"finished at {new.hop.release}"
            )
            if new.note or new.phase == "done":
                self._show(f"[{new.supervisor}] {new.path}: {'not started. ' * (new.phase == 'skipped')}{line}")
                supervisor.session.log(f"{new.path}: {line}")
            supervisor.note(new)
            self._run.save_record(supervisor.session.record)
        if any(old.phase != new.phase for old, new in changed):
            self._report_so_far()

    def _conclude(self) -> None:
        """A real run that leaves a cluster behind has not done what it was asked, unless its time was up as planned."""
        why = HALTED if self._state.status == "halted" else self._stopped or "Run upgrade.yml again."
        for member in self._state.members:
            self._supervisors[member.supervisor].note(member, why)
        for each in self._supervisors.values():
            own = [member for member in self._state.members if member.supervisor == each.name]
            as_planned = (
                [member.path for member in own if member.phase == "pending"]
                if self._has_closed and why != HALTED
                else []
            )
            expected = {*as_planned, *(member.path for member in own if member.hop.started)}
            record = each.session.record
            left = [
                path
                for finding in record.findings_of(UPGRADE)
                if finding.outcome in ("manual", "needs_consent")
                for path in finding.clusters
                if path not in expected
            ]
            if left and not self._is_dry:
                add_new(record.errors, f"{count(len(left), 'cluster')} not upgraded: {listed(left, 5)}.")
            if as_planned:
                record.warn(f"{count(len(as_planned), 'cluster')} not upgraded: {listed(as_planned, 5)}. {why}")
            self._run.save_record(record)
