# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""start and replan: from the Supervisors' surveys, or from an approved plan, to the state."""

from __future__ import annotations

from ..._campaign.members import Survey, planned, replanned
from ..._campaign.transitions import carry_out_commands
from ..._engine.plan_limits import PLAN_AGAIN
from ..._model.objects import Json
from ..._options import parsing
from ..._options.parsing import is_empty
from ..._runs.campaign_pass import handed_on
from ..._util.errors import Refusal
from ..._util.text import listed, stamp, utc_now
from .commands import approved_in, entry_for
from .keeper import StateKeeper
from .lock import is_held


def open_a_plan(keeper: StateKeeper, options: Json) -> None:
    current, is_real = keeper.current, not keeper.run.check_mode
    if current.state and is_real and is_held(current.state.lock, keeper.now):
        raise Refusal("A pass is at work. Replan once it has ended.")
    if current.state:
        entry_for("replan", current.state, None, keeper.now)
    if is_real and not is_empty(options.get("plan")):
        current.approved = approved_in(
            options["plan"], keeper.spec, parsing.duration("plan_max_age", options.get("plan_max_age"))
        )
    elif is_real and options.get("require_plan"):
        raise Refusal("vks_require_plan is set and no plan has arrived. Run the plan job first, or set vks_plan.")
    current.mode = "plan"


def freeze(keeper: StateKeeper) -> None:
    current, run = keeper.current, keeper.run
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
    state = current.approved or planned(keeper.spec, surveys)
    current.mode = "idle"
    if run.check_mode:
        state.plan = {"run_id": run.run_id, "planned_at": stamp(utc_now())}
    elif state.plan and any(
        entry["command"] in ("start", "replan") and entry["about"] == state.plan["run_id"]
        for entry in (current.state.commands if current.state else ())
    ):
        raise Refusal(f"The plan {state.plan['run_id']} has been used. To go on, {PLAN_AGAIN}.")
    if current.state:
        carry_out_commands(keeper.state, keeper.now, keeper.grace)
        state = replanned(keeper.state, state, bool(state.plan))
    if not run.check_mode:
        about = state.plan["run_id"] if current.approved and state.plan else None
        state.commands = [
            *state.commands,
            {"command": current.command, "time": keeper.now, "about": about} | keeper.signature(),
        ]
        state.commands_done = len(state.commands)
    try:
        keeper.save_state(state, is_a_pass=bool(current.state) and not run.check_mode)
    except Refusal as refusal:
        if not run.check_mode:
            raise Refusal(f"{refusal} Nothing has changed.") from None
        current.notes.append(f"As this user, the campaign could not be started. {refusal}")
    current.state, current.is_plan = state, run.check_mode
