# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""An upgrade adds a node before it removes one, and that node needs a pod block and an address."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..._model import kinds
from ..._model.findings import Finding, about
from ..._model.objects import Obj
from ..._model.settings import Settings
from ..._model.snapshot import Snapshot
from ..._text import count
from .. import progress
from ..base import Check, for_each_cluster
from . import remedies
from .demand import Demand, demand_of
from .networks import Room, node_room
from .remedies import ID

# Infrastructure takes addresses of a node network that the API does not show.
COMFORTABLE_SHARE = 0.75


def _judge_cluster(snapshot: Snapshot, settings: Settings, cluster: Obj) -> Iterator[Finding]:
    if cluster.terminating:
        return
    demand = demand_of(snapshot, cluster)
    pods = _pod_room(cluster, settings.node_cidr_mask)
    if pods and demand.peak > (pods.size or 0):
        yield _pod_shortage(cluster, demand, pods, settings.node_cidr_mask)
    nodes = node_room(snapshot, cluster)
    optional = [
        _judge_node_network(cluster, demand, nodes),
        remedies.widen(snapshot, cluster, settings.widen_cidrs.get(cluster.path, {})),
    ]
    if cluster.path in settings.no_surge:
        optional.append(remedies.no_surge(snapshot, cluster, demand, [room for room in (pods, nodes) if room]))
    yield from filter(None, optional)


def _pod_room(cluster: Obj, mask: int) -> Room | None:
    """None for routable pods, which have no range of their own."""
    cidr = next((cidr for cidr in remedies.in_effect(cluster, "pods") if cidr.version == 4), None)
    return Room(f"pod CIDR {cidr}", 2 ** (mask - cidr.prefixlen) if mask >= cidr.prefixlen else 0) if cidr else None


def _pod_shortage(cluster: Obj, demand: Demand, room: Room, mask: int) -> Finding:
    summary = f"Cluster {cluster.path} needs {demand.peak} node blocks during an upgrade, and its {room.label} has {room.size}."
    finding = about(cluster, ID, "blocker", summary, "pods")
    finding.capacity = {"label": room.label, "need": demand.peak, "size": room.size}
    finding.evidence = [
        f"At the peak: {demand.describe()}.",
        f"Each node takes a /{mask}. A node without one joins, but its pods cannot start.",
    ]
    prefix = mask - math.ceil(math.log2(demand.peak))
    finding.next_steps = [
        f"Use a pod CIDR of /{prefix} or wider ({count(2 ** (mask - prefix), 'node')}). vks_widen_cidrs asks for that.",
        "Or free a block: shrink a pool, or roll the workers with vks_no_surge.",
        "Calico may hand out blocks of its own. If this cluster runs it, check in the guest.",
    ]
    return finding


def _judge_node_network(cluster: Obj, demand: Demand, room: Room) -> Finding | None:
    need = room.taken + demand.peak
    size = None if room.grows and need > (room.size or 0) else room.size
    counted = f"Cluster {cluster.path} takes {room.label} to {need} of {size} addresses during an upgrade"
    if size is not None and need > size:
        finding = about(cluster, ID, "blocker", f"{counted}.", "nodes")
    elif room.refusals:
        finding = about(
            cluster, ID, "blocker", f"A node of Cluster {cluster.path} gets no address from {room.label}.", "nodes"
        )
    elif size is None:
        finding = about(
            cluster, ID, "info", f"The capacity of {room.label} of Cluster {cluster.path} cannot be seen.", "nodes"
        )
    elif need > COMFORTABLE_SHARE * size and not room.grows:
        finding = about(cluster, ID, "warning", f"{counted}, which leaves little for infrastructure.", "nodes")
    else:
        return None

    others = f", plus {room.taken} that others hold" if room.taken else ""
    finding.evidence = [
        f"At the peak: {demand.describe()}{others}.",
        *room.notes,
        *room.further_notes(),
        *room.refusals[:3],
    ]
    if size is None:
        finding.next_steps = [f"See that it has room for {demand.peak} nodes of this cluster."]
    else:
        finding.capacity = {"label": room.label, "need": need, "size": size}
        finding.next_steps = [f"Recommended: {_recommended(max(need, size + 1) if room.refusals else need, room)}."]
    if finding.severity != "info":
        finding.next_steps += filter(None, [room.advice, "A wider pod or service CIDR adds no node addresses."])
    return finding


def _recommended(need: int, room: Room) -> str:
    addresses = math.ceil(need / COMFORTABLE_SHARE)
    if room.reserved is None:
        return f"at least {addresses} addresses"
    bits = math.ceil(math.log2(addresses + room.reserved))
    return f"a /{32 - bits} ({2**bits - room.reserved} usable addresses)"


CHECK = Check(ID, for_each_cluster(_judge_cluster), (*progress.KINDS, kinds.VM))
