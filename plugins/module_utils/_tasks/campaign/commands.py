# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Checks what a person asks of a campaign, and the plan that it is to start under."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._campaign.spec import Spec
from ..._campaign.state import CampaignState, Member
from ..._campaign.transitions import COMMANDS
from ..._campaign.turns import Turns
from ..._engine.approval import read_plan
from ..._engine.plan_limits import DEFAULT_MAX_AGE, PLAN_AGAIN
from ..._model.objects import Json, dig
from ..._options import parsing
from ..._options.parsing import as_word, words
from ..._util.documents import check_version
from ..._util.errors import Refusal
from ..._util.text import did_you_mean, listed, parse_time, utc_now


def command_of(value: Any) -> str | None:
    command = None if value is None else " ".join(words(value)).lower()
    if command is not None and command not in COMMANDS:
        raise Refusal(
            f"vks_command is {command!r}.{did_you_mean(command, COMMANDS)} The commands are {listed(COMMANDS)}."
        )
    return command


def entry_for(command: str, state: CampaignState, clusters: Any, now: int) -> Json:
    """Raises where the campaign has nothing for that command to do."""
    if state.status == "aborted" and command != "abort":
        raise Refusal(f"The campaign {state.spec.name} is aborted. To go on, start one under another name.")
    entry: Json = {"command": command, "time": now}
    if command == "approve":
        stages = [
            state.spec.stages[index].name for index in Turns(replace(state, status="running"), now).awaiting_approval
        ]
        if not stages:
            raise Refusal(
                "No stage waits for an approval. One does once the stages before it have finished a minor, and have soaked."
            )
        entry |= {"stages": stages[:1], "about": stages[0]}
    if command == "skip":
        members = [_named(state, name) for name in parsing.cluster_names("clusters", clusters)]
        if not members:
            raise Refusal("vks_command=skip needs vks_clusters, with the clusters to leave out.")
        entry |= {"uids": [member.uid for member in members], "about": listed(member.label for member in members)}
    return entry


def _named(state: CampaignState, name: str) -> Member:
    names = [
        (member, (member.path, f"{as_word(member.supervisor)}/{member.path}", member.path.partition("/")[2]))
        for member in state.members
    ]
    fitting = [member for member, own in names if name in own]
    if not fitting:
        raise Refusal(
            f"vks_clusters: the campaign has no cluster {name}.{did_you_mean(name, (own[0] for _member, own in names))}"
        )
    if fitting[1:]:
        raise Refusal(
            f"vks_clusters: {name} fits {listed(member.label for member in fitting)}. Write supervisor/namespace/cluster."
        )
    return fitting[0]


def approved_in(given: Any, spec: Spec, max_age: int | None) -> CampaignState:
    """The members, waves and releases of a plan, which must be of this very file."""
    document, path = read_plan(given)
    origin = f"The plan {path}" if path else "The plan"
    check_version(document, 1, origin)
    frozen = document.get("frozen") or dig(document, "campaign", "frozen")
    if not frozen:
        raise Refusal(f"{origin} is no plan of a campaign, or its run was refused. Make one with campaign.yml --check.")
    state = CampaignState.decoded(frozen, origin)
    if (state.spec.name, state.spec.supervisor, state.spec.namespace) != (spec.name, spec.supervisor, spec.namespace):
        raise Refusal(
            f"{origin} is for the campaign {state.spec.name} in {state.spec.namespace} on {state.spec.supervisor}."
        )
    if state.spec != spec:
        raise Refusal(f"The campaign's file has changed since the plan was made. Undo that, or {PLAN_AGAIN}.")
    made = parse_time((state.plan or {}).get("planned_at"))
    if made is None or (utc_now() - made).total_seconds() > (DEFAULT_MAX_AGE if max_age is None else max_age):
        raise Refusal(f"{origin} has expired: it is older than vks_plan_max_age. To go on, {PLAN_AGAIN}.")
    return state
