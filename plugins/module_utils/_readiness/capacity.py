# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a cluster's extra nodes need while it rolls, of things that other clusters draw on too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .._facts.node_demand import Demand, demand_of
from .._facts.node_networks import node_room
from .._facts.nodes import NodeGroup, nodes_of
from .._facts.progress import progress_of
from .._model import kinds
from .._model.diagnosis import Obstacle
from .._model.fields import templates_of, vms_of
from .._model.objects import Json, Obj, dig
from .._model.quantity import GIB, as_gib, in_bytes
from .._model.snapshot import Snapshot
from .._options.settings import Settings
from .._util.errors import OddObject, Unknown, reading
from .._util.text import count, listed

# For a VM that does not report its disks, as none does before vSphere 9.
BOOT_DISK = 20 * GIB
_OF_A_CLASS = ".storageclass.storage.k8s.io/requests.storage"


@dataclass(frozen=True)
class Claim:
    # The same for all clusters of a Supervisor that share it.
    source: str
    need: int
    free: int
    is_storage: bool = False

    def amount(self, number: int) -> str:
        return as_gib(max(0, number)) if self.is_storage else count(max(0, number), "address", "addresses")


def claims_of(snapshot: Snapshot, cluster: Obj) -> list[Claim]:
    def compute() -> list[Claim]:
        demand = demand_of(snapshot, cluster)
        return [
            claim
            for claim in (*_addresses(snapshot, cluster, demand), *_storage(snapshot, cluster, demand))
            if claim.need > 0
        ]

    return snapshot.once(("claims", cluster.path), compute)


def against_room(snapshot: Snapshot, settings: Settings, cluster: Obj) -> Iterator[Obstacle]:
    """Too few addresses for the cluster alone are a finding of ip_capacity."""
    for claim in claims_of(snapshot, cluster):
        # A quota belongs to one namespace. A network may be shared by all.
        namespace = cluster.namespace if claim.is_storage else None
        rolling = snapshot.once(
            ("claims of rolling clusters", namespace), partial(_rolling, snapshot, settings, namespace)
        )
        others = {path: need for path, need in rolling.get(claim.source, {}).items() if path != cluster.path}
        shortage = f"Its extra nodes need {claim.amount(claim.need)} of {claim.source}, which has {claim.amount(claim.free)} left"
        if claim.need > claim.free and claim.is_storage:
            yield Obstacle(
                f"{shortage} of its storage quota.",
                f"In vCenter, raise the storage limit of namespace {cluster.namespace} by {claim.amount(claim.need - claim.free)} or more.",
            )
        elif claim.need <= claim.free < claim.need + sum(others.values()):
            yield Obstacle(
                f"{shortage}, and clusters that are rolling need {claim.amount(sum(others.values()))} of that.",
                f"Wait until the rollout of {listed(others, 3)} is over.",
            )


def _rolling(snapshot: Snapshot, settings: Settings, namespace: str | None) -> dict[str, dict[str, int]]:
    needs: dict[str, dict[str, int]] = {}
    for cluster in snapshot.within(kinds.CLUSTER, namespace) if namespace else _every_cluster(snapshot):
        try:
            with reading(cluster):
                if progress_of(snapshot, settings, cluster).state in ("upgrading", "stuck"):
                    for claim in claims_of(snapshot, cluster):
                        needs.setdefault(claim.source, {})[cluster.path] = claim.need
        except OddObject:
            continue  # Its own verdict says so.
    return needs


def _addresses(snapshot: Snapshot, cluster: Obj, demand: Demand) -> Iterator[Claim]:
    room = node_room(snapshot, cluster)
    if room.shared_as and room.size is not None and not room.grows:
        yield Claim(room.shared_as, demand.peak - demand.machines_now, room.size - room.taken - demand.machines_now)


def node_template(snapshot: Snapshot, group: NodeGroup) -> Json:
    """What its next node is built from."""
    for kind, name in templates_of(group.machine_owner) if group.machine_owner else ():
        if kind == kinds.MACHINE_TEMPLATE and group.machine_owner:
            template = snapshot.find(kind, group.machine_owner.namespace, name)
            return (template.at("spec", "template", "spec") if template else None) or {}
    return {}


def _storage(snapshot: Snapshot, cluster: Obj, demand: Demand) -> Iterator[Claim]:
    policies = snapshot.within(kinds.STORAGE_QUOTA, cluster.namespace)
    quotas = snapshot.within(kinds.RESOURCE_QUOTA, cluster.namespace)
    if not (policies or quotas):
        return
    nodes = nodes_of(snapshot, cluster)
    # A rolling cluster's present extra nodes are already in the usage.
    made = max(0, demand.machines_now - demand.nodes)
    volumes: Counter[str] = Counter()
    disks: Counter[str] = Counter()
    for group in nodes.groups:
        extra = max(0, (demand.control_plane_surge if group is nodes.control_plane else demand.worker_surge) - made)
        template = node_template(snapshot, group)
        own_class, of_node = str(template.get("storageClass")), Counter[str]()
        for volume in template.get("volumes") or ():
            of_node[volume.get("storageClass") or own_class] += extra * in_bytes(dig(volume, "capacity", "storage"))
        if group.desired:
            volumes |= of_node
            disks |= of_node + Counter({own_class: extra * _boot_disk(snapshot, group)})
    yield from (claim for policy in policies for claim in _of_policy(policy, disks))
    yield from (claim for quota in quotas for claim in _of_quota(quota, volumes))


def _boot_disk(snapshot: Snapshot, group: NodeGroup) -> int:
    vms = (vm for machine in group.machines[:1] for vm in vms_of(snapshot, machine))
    return max((in_bytes(vm.at("status", "storage", "total")) for vm in vms), default=0) or BOOT_DISK


def _of_policy(policy: Obj, disks: Counter[str]) -> Iterator[Claim]:
    limit, usage = policy.at("spec", "limit"), policy.at("status", "total") or ()
    if limit is not None:
        used = sum(in_bytes(dig(each, "scQuotaUsage", part)) for each in usage for part in ("used", "reserved"))
        yield Claim(
            str(policy), sum(disks[each.get("storageClassName")] for each in usage), in_bytes(limit) - used, True
        )


def _of_quota(quota: Obj, volumes: Counter[str]) -> Iterator[Claim]:
    """It counts volume claims, and no boot disks."""
    needs = {"requests.storage": volumes.total()} | {name + _OF_A_CLASS: size for name, size in volumes.items()}
    for resource, need in needs.items():
        if (limit := quota.at("spec", "hard", resource)) is not None:
            free = in_bytes(limit) - in_bytes(quota.at("status", "used", resource))
            yield Claim(f"{quota} ({resource})", need, free, True)


def against_vm_classes(snapshot: Snapshot, cluster: Obj) -> Iterator[Obstacle]:
    # Where classes belong to the whole Supervisor, a namespace has a binding of the same name.
    bound = snapshot.within(kinds.VM_CLASS, cluster.namespace) or snapshot.within(
        kinds.VM_CLASS_BINDING, cluster.namespace
    )
    users: dict[str, list[str]] = {}
    for group in nodes_of(snapshot, cluster).groups:
        name = node_template(snapshot, group).get("className")
        if name and group.desired and all(each.name != name for each in bound):
            users.setdefault(name, []).append(group.name)
    for name, groups in users.items():
        yield Obstacle(
            f"The VM class {name}, of {listed(groups)}, is not bound to namespace {cluster.namespace}.",
            f"In vCenter, add the VM class {name} to that namespace.",
        )


def _every_cluster(snapshot: Snapshot) -> list[Obj]:
    """Whatever the scope, as far as this user may see."""
    try:
        return snapshot.all(kinds.CLUSTER)
    except Unknown as unknown:
        if not unknown.forbidden:
            raise
        return snapshot.in_view(kinds.CLUSTER)
