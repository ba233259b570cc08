# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks of a pass that run once, and keep the state: open, decide, confirm, save and close."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from ..._campaign.decide import decide
from ..._campaign.members import Survey, planned, replanned
from ..._campaign.observation import Observation, WorkResult
from ..._campaign.spec import Spec
from ..._campaign.spec_file import read_spec
from ..._campaign.state import CampaignState, Member, as_stamp
from ..._campaign.transitions import carry_out_commands, settle, tally
from ..._engine.plan_limits import PLAN_AGAIN
from ..._engine.registry import FIXES
from ..._model.objects import Json
from ..._options import parsing
from ..._options.parsing import is_empty
from ..._runs.campaign_pass import Pass, handed_on
from ..._runs.fleet_review import review
from ..._runs.folder import Run
from ..._runs.record import add_new
from ..._util.errors import Refusal, VksError
from ..._util.text import count, listed, one_line, stamp, utc_now
from ..._writer.campaign_store import CampaignStore, Conflict
from ..session import Session
from ..write_conditions import connect_to_write
from .commands import approved_in, command_of, entry_for
from .lock import is_held, taken

MOST_SAVES = 5


class Keeper:
    """Each step returns the hooks to run on each host, and the hosts that have orders."""

    def __init__(self, run: Run, session_on: Callable[[str], Session], by: str, pid: int) -> None:
        """pid: of ansible-playbook itself."""
        self._run, self._session_on, self._by, self._pid = run, session_on, by, pid
        self.current, self._now = Pass.of(run), int(time.time())

    def step(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Conflict:
            self._stand_down("Another pass has taken over, and goes on from here.")
        except Refusal as refusal:
            self._stand_down(None)
            add_new(self._run.refusals, str(refusal))
            self._run.save()
        except VksError:
            self._stand_down(None)
            # The Supervisor with the state does not answer, which is an error of that host.
            with self._session.task("campaign"):
                raise
        self.current.keep(self._run)

    def _stand_down(self, note: str | None) -> None:
        self.current.mode, self.current.orders = "idle", []
        self.current.notes += filter(None, [note])

    @cached_property
    def _session(self) -> Session:
        return self._session_on(self._spec.supervisor)

    @cached_property
    def _store(self) -> CampaignStore:
        return CampaignStore(
            connect_to_write(self._session), self._spec.namespace, self._spec.name, self._run.check_mode
        )

    @property
    def _spec(self) -> Spec:
        return cast("Spec", self.current.spec)

    @property
    def _state(self) -> CampaignState:
        return cast("CampaignState", self.current.state)

    @property
    def _grace(self) -> int:
        return Observation(self._session.settings.stuck_after).grace

    def _load(self) -> tuple[CampaignState | None, str | None]:
        content, version = self._store.load()
        return CampaignState.decoded(content, f"The {self._store}") if version else None, version

    def _save(self, state: CampaignState, is_a_pass: bool = True) -> None:
        """A command that has been added meanwhile is taken along."""
        current, serial = self.current, state.serial
        state.serial += is_a_pass
        for _try in range(MOST_SAVES):
            try:
                current.version = self._store.save(state.encoded(), f"{state.status}: {tally(state)}", current.version)
            except Conflict:
                stored, version = self._load()
                if not (is_a_pass and stored and current.version and stored.serial == serial):
                    raise
                state.commands, current.version = stored.commands, version
            else:
                current.state, current.has_saved = state, not self._run.check_mode
                return
        raise Conflict

    def open(self, options: Json, input_errors: list[str]) -> None:
        current, run = self.current, self._run
        if run.slice_id:
            raise Refusal(
                "This job is one slice of the fleet, and a campaign spans the whole fleet. Set the template's job slicing to 1."
            )
        if is_empty(options.get("campaign")):
            raise Refusal("Set vks_campaign to the campaign's file.")
        current.spec, files = read_spec(options["campaign"], FIXES)
        current.hooks, current.command = (
            {name: str(path) for name, path in files.items()},
            command_of(options.get("command")),
        )
        if input_errors:
            raise Refusal(" ".join(input_errors))
        current.state, current.version = self._load()
        is_planning = current.command in ("start", "replan") or (
            run.check_mode and not (current.state or current.command)
        )

        if current.state and current.command == "start":
            raise Refusal(
                f"The campaign has been started already, and is {current.state.status}. Use replan for a changed file, or another name."
            )
        if current.state is None and current.command not in (None, "start"):
            raise Refusal(f"The campaign has not been started: there is no {self._store}.")
        if is_planning:
            self._open_a_plan(options)
        elif current.state is None:
            current.notes.append(f"The campaign {self._spec.name} has not been started, so this pass starts nothing.")
        else:
            self._open_a_pass(options)

    def _open_a_plan(self, options: Json) -> None:
        current, is_real = self.current, not self._run.check_mode
        if current.state and is_real and is_held(current.state.lock, self._now):
            raise Refusal("A pass is at work. Replan once it has ended.")
        if current.state:
            entry_for("replan", current.state, None, self._now)
        if is_real and not is_empty(options.get("plan")):
            current.approved = approved_in(
                options["plan"], self._spec, parsing.duration("plan_max_age", options.get("plan_max_age"))
            )
        elif is_real and options.get("require_plan"):
            raise Refusal("vks_require_plan is set and no plan has arrived. Run the plan job first, or set vks_plan.")
        current.mode = "plan"

    def _open_a_pass(self, options: Json) -> None:
        current = self.current
        for attempt in range(MOST_SAVES) if current.command else ():
            entry = entry_for(str(current.command), self._state, options.get("clusters"), self._now)
            try:
                self._save(
                    replace(self._state, commands=[*self._state.commands, entry | self._signature()]), is_a_pass=False
                )
                break
            except Conflict:
                if attempt == MOST_SAVES - 1:
                    raise Refusal(f"The {self._store} keeps changing. Give the command again.") from None
                current.state, current.version = self._load()
        carry_out_commands(self._state, self._now, self._grace)
        lock = self._state.lock
        if lock and is_held(lock, self._now) and not self._run.check_mode:
            heard = " It gets the command." * bool(current.command)
            current.notes.append(
                f"The pass {lock['run']} holds the lock, until {as_stamp(lock['until'])} at the latest.{heard}"
            )
        else:
            current.mode = "pass"

    def _signature(self) -> Json:
        return {
            "by": one_line(f"{self._by} as {self._session.record.identity or 'an unknown user'}", 200),
            "run": self._run.run_id,
        }

    def decide(self) -> None:
        current, run = self.current, self._run
        review(run)
        if run.refusals:
            self._stand_down(None)
        elif current.mode == "plan":
            self._freeze()
        else:
            seen = {host: Observation.from_json(each) for host, each in handed_on(run, "seen")}
            state, current.orders = decide(self._state, seen, self._now, run.run_id, not current.has_changed)
            if run.check_mode:
                current.notes += [
                    f"A real pass would {f'fix {order.finding}' if order.finding else 'start'}: {member.label}."
                    for order in current.orders
                    for member in state.members
                    if member.uid == order.uid
                ]
                current.state = state
            else:
                self._save_with_lock(state, bool(current.orders or self._hooks_of(state) or state.untold))

    def _save_with_lock(self, state: CampaignState, has_work: bool) -> None:
        state.lock = taken(state.lock, self._run.run_id, self._pid, self._now) if has_work else None
        self._save(state)
        self.current.mode = "pass" if has_work else "idle"

    def _freeze(self) -> None:
        current, run = self.current, self._run
        records = {record.name: record for record in run.records()}
        surveys = {host: Survey.from_json(each) for host, each in handed_on(run, "seen")}
        hosts = current.approved.supervisors if current.approved else run.hosts
        if unread := [
            host
            for host in hosts
            if host not in records or records[host].errors or not (current.approved or host in surveys)
        ]:
            raise Refusal(
                f"A campaign is planned and started with all its Supervisors, and {listed(unread)} could not be read in this run."
            )
        if run.write_blockers:
            raise Refusal(" ".join(run.write_blockers))
        state = current.approved or planned(self._spec, surveys)
        current.mode = "idle"
        if run.check_mode:
            state.plan = {"run_id": run.run_id, "planned_at": stamp(utc_now())}
        elif state.plan and any(
            entry["command"] in ("start", "replan") and entry["about"] == state.plan["run_id"]
            for entry in (current.state.commands if current.state else ())
        ):
            raise Refusal(f"The plan {state.plan['run_id']} has been used. To go on, {PLAN_AGAIN}.")
        if current.state:
            carry_out_commands(self._state, self._now, self._grace)
            state = replanned(self._state, state, bool(state.plan))
        if not run.check_mode:
            about = state.plan["run_id"] if current.approved and state.plan else None
            state.commands = [
                *state.commands,
                {"command": current.command, "time": self._now, "about": about} | self._signature(),
            ]
            state.commands_done = len(state.commands)
        try:
            self._save(state, is_a_pass=bool(current.state) and not run.check_mode)
        except Refusal as refusal:
            if not run.check_mode:
                raise Refusal(f"{refusal} Nothing has changed.") from None
            current.notes.append(f"As this user, the campaign could not be started. {refusal}")
        current.state, current.is_plan = state, run.check_mode

    def _hooks_of(self, state: CampaignState) -> list[tuple[str, Member]]:
        wanted = {"starting": "before_cluster", "verifying": "after_cluster"}
        ordered = {order.uid for order in self.current.orders}
        return [
            (name, member)
            for member in state.members
            if (name := wanted.get(member.phase))
            and name in self.current.hooks
            and member.supervisor in self._run.hosts
            if member.phase == "verifying" or member.uid in ordered
        ]

    def cluster_hooks(self) -> dict[str, list[Json]]:
        calls: dict[str, list[Json]] = {}
        for name, member in self._hooks_of(self._state) if self._has_lock else ():
            text = f"{member.label} {'is about to go to' if member.phase == 'starting' else 'has reached'} {member.hop.release}."
            call = {
                "hook": name,
                "file": self.current.hooks[name],
                "subject": member.uid,
                "event": self._state.event(name, text, member),
            }
            calls.setdefault(member.supervisor, []).append(call)
        return calls

    @property
    def _has_lock(self) -> bool:
        return self.current.mode == "pass" and not self._run.check_mode

    def confirm(self) -> None:
        """The hooks may have taken long, so the lock is renewed, and a command that has come meanwhile is heard."""
        if not self._has_lock:
            return
        state, current = self._state, self.current
        ran = {each["subject"]: each for _host, each in handed_on(self._run, "hooks")}
        results = [
            WorkResult(
                member.uid,
                cast("Any", name),
                "failed" if (error := ran.get(member.uid, {"error": "It did not finish."})["error"]) else "done",
                error or "",
            )
            for name, member in self._hooks_of(state)
        ]
        settle(state, results, self._now, self._grace)
        self._save_with_lock(state, True)
        carry_out_commands(state, self._now, self._grace)
        members = {member.uid: member for member in state.members}
        # A smoke test that has just failed is news about the clusters before these.
        may_start = state.status == "running" and all(
            each.outcome == "done" for each in results if each.what == "after_cluster"
        )
        for order in list(current.orders):
            member = members[order.uid]
            if order.finding is None and not (may_start and member.phase == "starting"):
                member.phase = "pending" if member.phase == "starting" else member.phase
                current.orders.remove(order)
            elif order.finding and (member.is_out or state.status not in ("running", "halted")):
                member.hop.fixes.pop()
                current.orders.remove(order)

    def acting_hosts(self) -> list[str]:
        ordered = {order.uid for order in self.current.orders}
        return sorted({member.supervisor for member in self._state.members if member.uid in ordered}) if ordered else []

    def save(self) -> None:
        if self._has_lock:
            state = self._state
            settle(
                state, (WorkResult(**each) for _host, each in handed_on(self._run, "results")), self._now, self._grace
            )
            self._save_with_lock(state, bool(state.untold) and "on_event" in self.current.hooks)

    def event_hooks(self, host: str) -> dict[str, list[Json]]:
        events = self._state.untold if self._has_lock else []
        return {
            host: [
                {"hook": "on_event", "file": self.current.hooks["on_event"], "subject": each["key"], "event": each}
                for each in events
            ]
        }

    def close(self) -> None:
        if self._has_lock:
            state, calls = (
                self._state,
                [each for _host, each in handed_on(self._run, "hooks") if each["hook"] == "on_event"],
            )
            told = {each["subject"] for each in calls if not each["error"]}
            state.untold = [event for event in state.untold if event["key"] not in told]
            if error := next((each["error"] for each in calls if each["error"]), None):
                self.current.notes.append(
                    f"The hook on_event failed, and the next pass gives it {count(len(state.untold), 'event')} again: {error}"
                )
            self._save_with_lock(state, False)
