# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes upgrade.yml's clusters the members of a campaign with one stage and one round."""

from __future__ import annotations

import math

from ..._campaign.spec import Spec, Stage
from ..._campaign.state import CampaignState, Hop, Member
from ..._model.versions import release_of
from ..._options.settings import Settings
from ..._readiness.waves import how_many_fit, wave_size
from ..._util.polling import grace_for
from ..._util.text import listed
from .supervisor import SupervisorUpgrade


def campaign_of(supervisors: list[SupervisorUpgrade], now: int) -> CampaignState:
    """It is formed anew from the clusters in each run. A plan keeps their waves."""
    has_to_catch_up = any(each.is_underway for supervisor in supervisors for each in supervisor.readiness.values())
    queue: list[tuple[SupervisorUpgrade, Member]] = []
    begun = []
    for supervisor in supervisors:
        settings = supervisor.session.settings
        for path, readiness in supervisor.readiness.items():
            case, cluster = supervisor.cases.get(path), readiness.cluster
            hop = Hop(str(readiness.target), readiness.target, 0, settings.pinned_waves.get(path, 0))
            member = Member(supervisor.name, path, cluster.uid, 0, 1, release_of(cluster), [hop])
            if case is None and hop.wave == 1 and not cluster.paused:
                member.phase, hop.started, hop.ended = "done", now, now
                begun.append(member)
            elif case and readiness.is_underway and case.outcome != "ignored":
                member.phase, hop.started, hop.by_hand = "rolling", now, True
                member.judged_from = now + grace_for(settings.stuck_after)
                begun.append(member)
            # A rollout that is under way may hold the room that this one lacks.
            elif case and (
                case.outcome == "planned" or (has_to_catch_up and case.outcome == "manual" and readiness.release)
            ):
                queue.append((supervisor, member))
    queue.sort(
        key=lambda entry: (entry[1].hop.wave or math.inf, place_in_scope(entry[0].session.settings, entry[1].path))
    )
    _number_waves(queue, max((member.hop.wave for member in (*begun, *(member for _each, member in queue))), default=0))
    spec = Spec("upgrade", "the target", [Stage("upgrade")])
    return CampaignState(
        spec, [*begun, *(member for _supervisor, member in queue)], {each.name: {} for each in supervisors}
    )


def place_in_scope(settings: Settings, path: str) -> int:
    namespace, name = path.split("/")
    given, own = (settings.clusters, (path, name)) if settings.clusters else (settings.namespaces, (namespace,))
    return next((place for place, each in enumerate(given) if each in own), 0)


def _number_waves(queue: list[tuple[SupervisorUpgrade, Member]], last_planned: int) -> None:
    """A wave ends early where a shared network or quota has no more room. A planned one can only be split."""
    total, number, rest = len(queue), 0, queue
    while rest:
        planned = rest[0][1].hop.wave
        number = max(number + 1, planned or last_planned + 1)
        size = wave_size(rest[0][0].session.settings.waves, number, total)
        wave = [entry for entry in rest[:size] if entry[1].hop.wave == planned]
        wave = wave[: how_many_fit((each.name, each.readiness[member.path].claims) for each, member in wave)]
        for _supervisor, member in wave:
            member.hop.wave = number
        rest = rest[len(wave) :]


def missing_canary(supervisors: list[SupervisorUpgrade], state: CampaignState) -> str | None:
    """A plan names its canaries. Without one, a scope that lists several things starts with them."""
    servers = {each.name: each.session.record.server for each in supervisors}
    coming = {(servers[member.supervisor], member.path) for member in state.members if member.phase != "skipped"}
    arrived = {
        (servers[each.name], path)
        for each in supervisors
        for path, readiness in each.readiness.items()
        if readiness.verdict == "done"
    }
    pending = [member for member in state.members if member.phase == "pending"]
    if approval := supervisors[0].session.approval:
        canaries = [
            (server, path) for server, waves in approval.waves.items() for path, number in waves.items() if number == 1
        ]
        missing = [path for server, path in canaries if (server, path) not in coming | arrived]
        if missing and pending and not any((servers[member.supervisor], member.path) in canaries for member in pending):
            return (
                f"The plan's first wave, {listed(missing, 3)}, has not arrived. Upgrade that first, or make a new plan."
            )
        return None
    first = [
        (servers[each.name], path)
        for each in supervisors
        for path, case in each.cases.items()
        if case.outcome != "ignored" and place_in_scope(each.session.settings, path) == 0
    ]
    if first and pending and not arrived and coming.isdisjoint(first):
        return (
            f"{first[0][1]} is first in the scope, and has not arrived. Upgrade it first, or take it out of the scope."
        )
    return None
