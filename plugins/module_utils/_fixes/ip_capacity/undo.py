# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When a remedy for a shortage may be taken back."""

from __future__ import annotations

from collections.abc import Iterator

from ..._facts.node_networks import cidrs
from ..._judging.check import Reversal, Revert
from ..._model import kinds, vcenter
from ..._model.diagnosis import Obstacle
from ..._model.snapshot import Snapshot
from ..._options.settings import Settings
from ..._util.text import count, listed
from .add_addresses import NO_WAY_BACK
from .remedies import off_limits

KEEP_IT = "Keep the wider range. A node that has a block outside the old one would lose its pods' network."


def _obstacles(snapshot: Snapshot, settings: Settings, revert: Revert) -> Iterator[Obstacle]:
    cluster = revert.target
    if cluster.kind != kinds.CLUSTER:
        return
    yield from off_limits(cluster)
    for change in revert.changes:
        if change.path == ("spec", "clusterNetwork", "pods", "cidrBlocks"):
            machines = snapshot.of_cluster(kinds.MACHINE, cluster)
            ranges = [cidr for cidr in cidrs(change.value) if cidr.version == 4]
            blocks = sum(cidr.num_addresses >> (32 - settings.node_cidr_mask) for cidr in ranges)
            if ranges and len(machines) > blocks:
                yield Obstacle(
                    f"{cluster} has {count(len(machines), 'node')}, and {listed(ranges)} has room for {blocks}.",
                    KEEP_IT,
                )
            elif newer := [m.name for m in machines if m.created and revert.written and m.created > revert.written]:
                yield Obstacle(
                    f"{listed(newer)} joined after the range was widened, and may use the added part.", KEEP_IT
                )


REVERSAL = Reversal(
    "This brings the shortage back, unless room has been made in another way since.",
    _obstacles,
    impossible={vcenter.NETWORK: NO_WAY_BACK},
)
