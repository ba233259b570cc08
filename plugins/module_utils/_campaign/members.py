# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Freezes who takes part, in which wave and by which releases, and carries the progress over to a new plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from .._model.objects import Json
from .._options.parsing import as_word
from .._readiness.waves import wave_size
from .._util.errors import Refusal
from .._util.text import did_you_mean, listed
from .spec import Spec, loosened
from .state import MOST_CLUSTERS, MOST_HOPS, CampaignState, Member
from .turns import rounds_of


@dataclass
class Survey:
    """What one Supervisor has for a campaign that is being planned."""

    # Its entry in the state.
    entry: Json
    members: list[Member]
    # Of all its clusters, to tell a mistyped name.
    paths: list[str]

    @classmethod
    def from_json(cls, stored: Json) -> Survey:
        parts: Json = {"members": list(map(Member.from_json, stored["members"]))}
        return cls(**stored | parts)


def planned(spec: Spec, surveys: Mapping[str, Survey]) -> CampaignState:
    def turn(member: Member) -> int:
        """A stage that lists clusters or namespaces takes them in that order."""
        select = spec.stages[member.stage].select
        own = (member.path, *member.path.split("/"), f"{as_word(member.supervisor)}/{member.path}")
        return next((place for place, name in enumerate(select.clusters or select.namespaces) if name in own), 0)

    members = [member for survey in surveys.values() for member in survey.members]
    members.sort(key=lambda member: (member.stage, turn(member)))
    state = CampaignState(spec, members, {name: survey.entry for name, survey in surveys.items()})
    if mistake := next(_mistakes(state, surveys), None):
        raise Refusal(f"vks_campaign: {mistake}")
    _form_waves(state)
    return state


def _mistakes(state: CampaignState, surveys: Mapping[str, Survey]) -> Iterator[str]:
    spec, hops = state.spec, sum(len(member.hops) for member in state.members)
    if len(state.members) > MOST_CLUSTERS or hops > MOST_HOPS:
        yield f"{len(state.members)} clusters with {hops} hops are past the limit of {MOST_CLUSTERS} clusters and {MOST_HOPS} hops. Split it."
    hosts, paths = (
        list(map(as_word, surveys)),
        [(as_word(name), path) for name, survey in surveys.items() for path in survey.paths],
    )
    known = {
        "supervisors": set(hosts),
        "namespaces": {path.partition("/")[0] for _host, path in paths},
        "clusters": {name for host, path in paths for name in (path, path.partition("/")[2], f"{host}/{path}")},
    }
    for index, stage in enumerate(spec.stages):
        place, own = f"stages[{index}]", [member for member in state.members if member.stage == index]
        asked = [(f"select.{key}", key, name) for key in known for name in getattr(stage.select, key)]
        asked += [("windows", "supervisors", name) for window in stage.windows for name in window.supervisors]
        for where, key, name in asked:
            if name not in known[key]:
                yield f"{place}.{where} has {name}, which is not among the {key} of this run.{did_you_mean(name, known[key])}"
        for name in (name for name in stage.select.clusters if "/" not in name):
            if (fitting := [member.label for member in own if member.path.endswith(f"/{name}")])[1:]:
                yield f"{place}.select.clusters has {name}, which fits {listed(fitting)}. Name the ones that you mean in full."
        if not own:
            yield f"{place}.select fits no cluster{' that an earlier stage has not taken' if index else ''}, so the stage {stage.name} would be empty."
        for host in dict.fromkeys(member.supervisor for member in own if stage.windows):
            if not any(window.covers(host) for window in stage.windows):
                yield f"{place}.windows has none for {host}, where the stage {stage.name} has clusters. For any time, add one from 00:00 to 24:00."
    for label in spec.apart:
        if not any(pair.startswith(f"{label}=") for entry in state.supervisors.values() for pair in entry["pairs"]):
            yield f"apart has {label}, and no cluster has that label."


def _form_waves(state: CampaignState) -> None:
    for (stage, _minor), entries in rounds_of(state.members).items():
        # Those that have begun keep their wave. One without a release cannot be the canary.
        hops = sorted(
            (hop for _member, hop in entries),
            key=lambda hop: (not hop.started, hop.started and hop.wave, not hop.release),
        )
        number, left = 0, 0
        for hop in hops:
            if not left:
                number += 1
                left = wave_size(state.spec.stages[stage].waves, number, len(hops))
            hop.wave, left = hop.wave if hop.started else number, left - 1


def replanned(old: CampaignState, new: CampaignState, is_approved: bool) -> CampaignState:
    """Without an approval of its own, a campaign that began under a plan takes no new cluster and no other release."""
    is_bound, known = bool(old.plan) and not is_approved, {member.uid: member for member in old.members}
    if is_bound and (looser := list(loosened(old.spec, new.spec))):
        raise Refusal(
            f"The campaign began under a plan, and the file is looser in: {listed(looser)}. Make a new plan with "
            "vks_command=replan and --check, and have it approved."
        )
    if unread := old.supervisors.keys() - new.supervisors.keys():
        raise Refusal(f"The campaign also covers {listed(sorted(unread))}. A replan has to read all its Supervisors.")
    members = []
    for fresh in new.members:
        if member := known.pop(fresh.uid, None):
            members.append(_carried_over(member, fresh, is_bound))
        elif not is_bound:
            members.append(fresh)
    stages = {stage.name: index for index, stage in enumerate(new.spec.stages)}
    for member in known.values():
        if member.is_active:
            raise Refusal(
                f"{member.label} is {member.phase}, and the file no longer selects it. Wait until it has arrived, or skip it."
            )
        if member.last_started:
            stage = stages.get(old.spec.stages[member.stage].name, 0)
            members.append(replace(member, stage=stage, phase="skipped", note="The file no longer selects it."))
    order = {member.uid: place for place, member in enumerate(old.members)}
    state = replace(
        old.copy(),
        spec=new.spec,
        members=sorted(members, key=lambda member: order.get(member.uid, 0)) if is_bound else members,
    )
    if not is_bound:
        state.supervisors, state.plan = new.supervisors, new.plan
    state.status = "running" if state.status == "done" else state.status
    if not (is_bound and [stage.waves for stage in old.spec.stages] == [stage.waves for stage in new.spec.stages]):
        _form_waves(state)
    return state


def _carried_over(old: Member, fresh: Member, keeps_releases: bool) -> Member:
    begun = [hop for hop in old.hops if hop.started or (old.is_active and hop is old.hop)]
    ahead = [hop for hop in fresh.hops if not begun or hop.round > begun[-1].round]
    if keeps_releases:
        ahead = [hop for hop in old.hops if any(hop.round == other.round for other in ahead)]
    member = replace(old, stage=fresh.stage, pairs=fresh.pairs, hops=[*begun, *ahead])
    if member.phase in ("pending", "done"):
        member.phase = "done" if all(hop.ended for hop in member.hops) else "pending"
    return member
