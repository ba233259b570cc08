# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which clusters roll together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from .._util.text import count
from .capacity import Claim


def wave_size(sizes: Sequence[str], number: int, total: int) -> int:
    """Of the wave with this number, from 1. A share is rounded down, as in Ansible's serial."""
    size = sizes[min(number, len(sizes)) - 1]
    return max(1, total * int(size[:-1]) // 100) if size.endswith("%") else int(size)


def how_many_fit(queue: Iterable[tuple[Hashable, Sequence[Claim]]]) -> int:
    """From the front of the queue, which has each cluster's Supervisor and claims. The first is known to fit."""
    needed: Counter[Hashable] = Counter()
    free: dict[Hashable, int] = {}
    taken = 0
    for supervisor, claims in queue:
        for claim in claims:
            key = supervisor, claim.source
            needed[key] += claim.need
            free[key] = min(claim.free, free.get(key, claim.free))
            if taken and needed[key] > free[key]:
                return taken
        taken += 1
    return taken


def crowded(clusters: Iterable[Sequence[Claim]]) -> dict[str, str]:
    """A note on each source that does not have room for all its clusters at once."""
    sharing: dict[str, list[Claim]] = {}
    for claim in (claim for claims in clusters for claim in claims):
        sharing.setdefault(claim.source, []).append(claim)
    room = {source: how_many_fit((None, [claim]) for claim in claims) for source, claims in sharing.items()}
    return {
        source: f"{source} has room for {room[source]} of its {count(len(claims), 'cluster')} to roll at a time. "
        "upgrade.yml forms its waves to fit."
        for source, claims in sharing.items()
        if room[source] < len(claims)
    }
