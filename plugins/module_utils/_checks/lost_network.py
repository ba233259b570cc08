# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Deleting a duplicate VSphereCluster by hand also deletes its network, under the workers that were built on it."""

from __future__ import annotations

from collections.abc import Iterator

from .._facts.nodes import ask_for_remediation
from .._judging.check import Check, for_each_cluster
from .._model import kinds
from .._model.diagnosis import Diagnosis, about
from .._model.fields import CONTROL_PLANE_LABEL, vm_belongs_to, vm_networks
from .._model.objects import Obj
from .._model.snapshot import Snapshot
from .._options.settings import Settings
from .._util.commands import kubectl
from .._util.text import count, listed

ID = "lost_network"
_OWNED_NETWORKS = {kind.name: kind for kind in (kinds.VIRTUAL_NETWORK, kinds.SUBNET_SET)}


def _judge_cluster(snapshot: Snapshot, _settings: Settings, cluster: Obj) -> Iterator[Diagnosis]:
    vms = [] if cluster.terminating else snapshot.of_cluster(kinds.VM, cluster)
    lost = {vm: network for vm in vms if not vm.terminating for network in _lost_networks(snapshot, vm)}
    if not lost:
        return
    names = listed(sorted({f"{kind.name} {name}" for kind, name in lost.values()}))
    summary = f"Cluster {cluster.path} has {count(len(lost), 'node')} on a network that no longer exists: {names}."
    finding = about(cluster, ID, "blocker", summary)
    finding.explains = frozenset({"machine", "vm", "address", "node", "cni"})
    finding.evidence = [f"{vm} is on {name}." for vm, (_kind, name) in lost.items()]
    finding.rests_on_absence = tuple({kind for kind, _name in lost.values()})
    machines = [m for m in snapshot.of_cluster(kinds.MACHINE, cluster) if any(vm_belongs_to(vm, m) for vm in lost)]
    if not machines or any(CONTROL_PLANE_LABEL in machine.labels for machine in machines):
        finding.next_steps = [
            "Delete nothing: these are not all workers. Ask the vendor's support to recover the network."
        ]
    else:
        commands = [kubectl("delete", "-n", m.namespace, kinds.MACHINE.resource, m.name) for m in machines]
        finding.next_steps = [
            f"Replace these workers one at a time, each after the last one's successor has joined: {commands[0]}",
            *(f"Then: {command}" for command in commands[1:]),
            f"Where deleting a Machine is denied, have its health check replace it: {ask_for_remediation(machines[0])}",
            "If duplicate_control_plane also reports this cluster, fix that first: a new node takes the network of the "
            "VSphereCluster that the Cluster refers to.",
        ]
    yield finding


def _lost_networks(snapshot: Snapshot, vm: Obj) -> Iterator[tuple[kinds.Kind, str]]:
    for kind_name, name in vm_networks(vm):
        # VM Operator's v1alpha1 gives no kind, and the vSphere provider names its segments like this.
        kind = _OWNED_NETWORKS.get(kind_name or (kinds.VIRTUAL_NETWORK.name if name.endswith("-vnet") else ""))
        if kind and snapshot.serves(kind):
            network = snapshot.find(kind, vm.namespace, name)
            if network is None or network.terminating:
                yield kind, name


CHECK = Check(ID, for_each_cluster(_judge_cluster), (kinds.CLUSTER, kinds.VM))
