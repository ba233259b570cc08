# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When each hop will start and end, if nothing stalls and each approval comes at once."""

from __future__ import annotations

from itertools import groupby

from .state import CampaignState
from .turns import Round, before, rounds_of, seconds_for_a_node
from .windows import Calendar

# Until the campaign's own upgrades tell.
SECONDS_FOR_A_NODE = 600


def forecast(state: CampaignState, now: int) -> dict[tuple[str, int], tuple[int, int]]:
    """By the member's UID and the hop's round."""
    calendar, pace = Calendar(state.spec), seconds_for_a_node(state.members) or SECONDS_FOR_A_NODE
    rounds, times = rounds_of(state.members), {}
    soaked: dict[Round, int] = {}
    for key, entries in rounds.items():
        begins = ends = max([now, *(soaked[other] for other in before(key, rounds))])
        for wave, own in groupby(sorted(entries, key=lambda entry: entry[1].wave), key=lambda entry: entry[1].wave):
            spans = []
            for member, hop in own:
                needs = int(pace * member.nodes)
                start = hop.started or calendar.opening(member.stage, member.supervisor, begins, needs).first
                spans.append((start, hop.ended or max(now, start + needs)))
                times[member.uid, hop.round] = spans[-1]
            ends = max(ends, *(end for _start, end in spans))
            # Behind the canary, no wave waits for a window that opens later than the others'.
            first = min(start for start, _end in spans)
            begins = max(begins, *(end for start, end in spans if wave == 1 or start <= max(first, now)))
        has_ended = all(hop.ended for _member, hop in entries)
        soaked[key] = (max(hop.ended or 0 for _member, hop in entries) if has_ended else ends) + state.spec.stages[
            key[0]
        ].soak
    return times
