# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Wider ranges and a rollout without surge, which an operator can ask for, each for a named cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..._facts.node_demand import Demand, strategy_of
from ..._facts.node_networks import Room, cidrs, declared_ranges
from ..._facts.nodes import nodes_of
from ..._judging.check import halted
from ..._model import kinds
from ..._model.diagnosis import Diagnosis, Obstacle, Undo, about
from ..._model.fields import pool_strategy_keys, rollout_strategy, topology_pools, vm_address
from ..._model.objects import OUR_PREFIX, Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Change, Wait, Write, annotation
from ..._options.parsing import Network
from ..._util.commands import kubectl
from ..._util.text import listed

ID = "ip_capacity"
RANGES = ("pods", "services")
OTHER_REMEDY = "use a remedy that the finding about the shortage names."
DENIED = (
    "This Supervisor does not let the ranges of a running cluster change.",
    "Build a cluster with wider ranges and move the workloads. Until then, use a remedy that the shortage names.",
)


def old_range_key(which: str) -> str:
    return f"{OUR_PREFIX}previous-{which}-cidr"


def configured(cluster: Obj, which: str) -> list[Network]:
    return cidrs(cluster.at("spec", "clusterNetwork", which, "cidrBlocks") or ())


def in_effect(cluster: Obj, which: str) -> list[Network]:
    """An accepted edit proves no more room until the operator has confirmed it."""
    return cidrs(cluster.annotations.get(old_range_key(which), "").split(",")) or configured(cluster, which)


def widen(snapshot: Snapshot, cluster: Obj, wanted: Mapping[str, Network]) -> Diagnosis | None:
    due = {which: cidr for which, cidr in sorted(wanted.items()) if cidr not in configured(cluster, which)}
    if not due:
        return _unconfirmed(cluster)
    what = " and ".join(f"{which} to {cidr}" for which, cidr in due.items())
    finding = about(cluster, ID, "warning", f"Cluster {cluster.path} is to have its range widened: {what}.", "widen")
    reasons = off_limits(cluster)
    changes: list[Change] = []
    for which, cidr in due.items():
        blocks = configured(cluster, which)
        replaced = [block for block in blocks if _contains(cidr, block)]
        if not replaced:
            fact = f"{cidr} does not contain the present {which} range ({listed(blocks) or 'none'})."
            reasons.append(
                Obstacle(fact, f"Give vks_widen_cidrs a {which} range with a shorter prefix around the present one.")
            )
            continue
        others = [(f"the other {which} range", block) for block in blocks if block not in replaced]
        for other in set(RANGES) - {which}:
            others += [
                (f"the {other} range", block)
                for block in ([due[other]] if other in due else configured(cluster, other))
            ]
        clashes = (
            f"{name} ({known})" for name, known in [*others, *_known_ranges(snapshot, cluster)] if _overlap(cidr, known)
        )
        if overlaps := listed(dict.fromkeys(clashes), 5):
            reasons.append(
                Obstacle(f"{cidr} overlaps {overlaps}.", f"Choose a narrower range than {cidr}, or {OTHER_REMEDY}")
            )
        value = list(dict.fromkeys(str(cidr if block in replaced else block) for block in blocks))
        changes.append(Change(("spec", "clusterNetwork", which, "cidrBlocks"), value))
        if old_range_key(which) not in cluster.annotations:
            changes.append(Change(annotation(old_range_key(which)), ",".join(map(str, blocks))))
        finding.evidence.append(f"The {which} range is {listed(blocks)}.")
    if reasons:
        return refused(finding, reasons)
    finding.steps = _edit(cluster, f"Widen {what} in {cluster}, and record the old range", changes, DENIED)
    finding.undo = Undo(True, "Restore writes the old range back. Do that only while no node uses the added part.")
    finding.next_steps = ["Only ranges that the Supervisor shows were compared. Check your routed networks too."]
    return finding


def _unconfirmed(cluster: Obj) -> Diagnosis | None:
    edited = [which for which in RANGES if old_range_key(which) in cluster.annotations]
    if not edited:
        return None
    summary = f"The wider {' and '.join(edited)} range of Cluster {cluster.path} is not yet confirmed in the guest."
    finding = about(cluster, ID, "warning", summary, "widen")
    finding.is_follow_up = True
    finding.evidence = [
        f"{which}: {listed(in_effect(cluster, which))} became {listed(configured(cluster, which))}." for which in edited
    ]
    remove = kubectl(
        "annotate",
        "-n",
        cluster.namespace,
        kinds.CLUSTER.resource,
        cluster.name,
        *(f"{old_range_key(which)}-" for which in edited),
    )
    finding.next_steps = [
        "Running nodes may not take it up. In the guest, see that the control plane's flags show the new range "
        "and that a new node gets a spec.podCIDR.",
        f"Then confirm it on the Supervisor: {remove}",
    ]
    return finding


def _known_ranges(snapshot: Snapshot, cluster: Obj) -> Iterator[tuple[str, Network]]:
    """Pod and service ranges of other clusters are left out: each is private to its cluster."""
    owners = [
        obj
        for kind in (kinds.VIRTUAL_NETWORK, kinds.SUBNET_SET, kinds.SUBNET, kinds.IP_POOL)
        for obj in snapshot.all(kind)
    ]
    for obj in owners:
        yield from ((str(obj), cidr) for cidr in declared_ranges(obj))
    texts = [
        (f"the endpoint of {other}", other.at("spec", "controlPlaneEndpoint", "host"))
        for other in snapshot.all(kinds.CLUSTER)
    ]
    texts += [(str(vm), vm_address(vm)) for vm in snapshot.within(kinds.VM, cluster.namespace)]
    for kind, expression in (
        (kinds.VPC_INFO, "vpcs[].privateIPs[]"),
        (kinds.NAMESPACE_NETWORK, "topology.ingressCIDRs"),
    ):
        texts += [
            (str(info), text)
            for info in snapshot.within(kind, cluster.namespace)
            for text in info.search(expression) or ()
        ]
    for name, text in texts:
        yield from ((name, cidr) for cidr in cidrs([text]))


def _overlap(first: Network, second: Network) -> bool:
    return first.version == second.version and first.overlaps(second)


def _contains(outer: Network, inner: Network) -> bool:
    return _overlap(outer, inner) and outer.prefixlen < inner.prefixlen


def no_surge(snapshot: Snapshot, cluster: Obj, demand: Demand, rooms: list[Room]) -> Diagnosis | None:
    live = {pool.name: strategy_of(pool) for pool in nodes_of(snapshot, cluster).pools}
    changes = [
        change
        for index, pool in enumerate(topology_pools(cluster))
        if (rollout_strategy(pool) or live.get(pool["name"], {})).get("type") != "OnDelete"
        for change in _without_surge(cluster, index)
    ]
    if not changes and cluster.at("spec", "topology"):
        return None
    finding = about(cluster, ID, "warning", f"Cluster {cluster.path} is to roll its workers without surge.", "no-surge")
    finding.evidence = [f"At the peak: {demand.describe()}."]
    reasons = off_limits(cluster)
    for room in rooms:
        short = not room.holds(demand.nodes + demand.control_plane_surge)
        if demand.control_plane_surge and (short or room.refusals):
            fact = f"The control plane rolls first and needs one more place in {room.label}, which has none."
            reasons.append(Obstacle(fact, f"Leave vks_no_surge out, and {OTHER_REMEDY}"))
    if reasons:
        return refused(finding, reasons)
    denied = ("This Supervisor does not accept that strategy. Free an address with vks_make_room.",)
    finding.steps = _edit(cluster, f"Set maxSurge to 0 for the pools of {cluster}", changes, denied)
    finding.undo = Undo(True, "Restore writes each pool's old strategy back.")
    finding.next_steps = ["Each pool now runs a node short while it rolls. Restore the strategy once there is room."]
    return finding


def _without_surge(cluster: Obj, index: int) -> Iterator[Change]:
    pool = ("spec", "topology", "workers", "machineDeployments", str(index))
    strategy = (*pool, *pool_strategy_keys(cluster))
    surge, unavailable = (*strategy, "rollingUpdate", "maxSurge"), (*strategy, "rollingUpdate", "maxUnavailable")
    guard = (*pool, "name")
    if cluster.at(*surge) in (0, "0", "0%"):
        return
    if not cluster.at(*strategy, "type"):
        yield Change((*strategy, "type"), "RollingUpdate", guard=guard)
    yield Change(surge, 0, guard=guard)
    if cluster.at(*unavailable) in (None, 0, "0", "0%"):
        yield Change(unavailable, 1, guard=guard)


def _edit(cluster: Obj, description: str, changes: list[Change], if_denied: tuple[str, ...]) -> list[Write | Wait]:
    settle = Wait(cluster, "See that no controller reverts the edit", lambda _snapshot: None, settle=True)
    return [Write("patch", cluster, description, tuple(changes), if_denied=if_denied), settle]


def off_limits(cluster: Obj) -> list[Obstacle]:
    reasons = halted(cluster)
    if any(owner.get("kind") == "TanzuKubernetesCluster" for owner in cluster.owners):
        fact = "A TanzuKubernetesCluster owns this Cluster, and its controller would probably revert the edit."
        reasons.append(
            Obstacle(fact, "Lower a node pool's replicas in the TanzuKubernetesCluster until the upgrade is over.")
        )
    if not cluster.at("spec", "topology"):
        remedy = "Lower the replicas of one of its MachineDeployments until the upgrade is over."
        reasons.append(Obstacle("The Cluster has no spec.topology.", remedy))
    return reasons


def refused(finding: Diagnosis, obstacles: Iterable[Obstacle]) -> Diagnosis:
    return finding.stand_back(obstacles, "That is refused.")
