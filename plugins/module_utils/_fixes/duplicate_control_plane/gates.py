# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reasons not to touch a cluster with duplicates, and reasons not to delete them."""

from __future__ import annotations

from collections.abc import Iterator

from ..._judging.check import halted
from ..._model import kinds
from ..._model.diagnosis import Obstacle
from ..._model.fields import (
    TOPOLOGY_OWNED,
    infrastructure_ready,
    ports_on,
    templates_of,
    topology_failure,
    version_numbers,
    vsphere_cluster_ready,
)
from ..._model.objects import Obj
from ..._util.commands import kubectl
from .originals import NETWORK_KINDS, network_names, networks_of
from .situation import PAUSED_BY_US, REFERENCES, Situation, referenced_name
from .workers import vms_on_network_of

# Searched for objects that the garbage collector would take along with a duplicate.
DEPENDENT_KINDS = (
    kinds.CONTROL_PLANE, kinds.VSPHERE_CLUSTER, kinds.MACHINE_DEPLOYMENT, kinds.MACHINE_SET, kinds.MACHINE,
    kinds.HEALTH_CHECK, kinds.VSPHERE_MACHINE, kinds.MACHINE_TEMPLATE, kinds.BOOTSTRAP_CONFIG,
    kinds.BOOTSTRAP_TEMPLATE, kinds.PROVIDER_ACCOUNT, kinds.VM, kinds.LOAD_BALANCER, kinds.RESOURCE_POLICY,
    *NETWORK_KINDS, kinds.SUBNET, kinds.CONFIG_MAP, kinds.SERVICE, kinds.VOLUME_CLAIM,
)  # fmt: skip


def against_any_change(situation: Situation) -> Iterator[Obstacle]:
    snapshot, cluster = situation.snapshot, situation.cluster
    control_plane, vsphere_cluster = situation.control_plane.original, situation.infrastructure.original
    yield from halted(control_plane, vsphere_cluster)
    for pair in situation.pairs:
        if pair.referenced is None and not topology_failure(cluster):
            yield Obstacle(
                f"The Cluster has no {pair.field}.", "Wait a minute: the topology controller is about to fill it."
            )
    if not infrastructure_ready(cluster) and not (
        situation.infrastructure.wrong and vsphere_cluster_ready(vsphere_cluster)
    ):
        yield Obstacle("The Cluster's infrastructure is not ready.", _until_ready(vsphere_cluster))

    needs_label = [control_plane, vsphere_cluster]
    for kind, name in templates_of(control_plane):
        template = snapshot.find(kind, cluster.namespace, name)
        if template is None or template.terminating:
            yield Obstacle(
                f"The original's {kind.name} {name} is missing.",
                f"Create {kind.name} {name} again, with the spec of the duplicate's template and its labels.",
            )
        else:
            needs_label.append(template)
    for obj in needs_label:
        if TOPOLOGY_OWNED not in obj.labels:
            yield Obstacle(
                f"{obj} lacks the label {TOPOLOGY_OWNED}.",
                f"If the topology made it, label it: {kubectl('label', '-n', obj.namespace, obj.kind.resource, obj.name, f'{TOPOLOGY_OWNED}=')}",
            )

    if situation.control_plane.wrong:
        yield from _version_gap(cluster.at("spec", "topology", "version"), control_plane.at("spec", "version"))


def _version_gap(wanted: str, running: str) -> Iterator[Obstacle]:
    to, now = version_numbers(wanted), version_numbers(running)
    if not to or not now or to < now or to[:2] > (now[0], now[1] + 1):
        yield Obstacle(
            f"The topology asks for {wanted}, which the original at {running} cannot go to in one step.",
            f"Set spec.topology.version to {running} or the next minor. If its webhook refuses that, ask the vendor's support.",
        )


def _until_ready(vsphere_cluster: Obj) -> str:
    describe = kubectl("describe", "-n", vsphere_cluster.namespace, vsphere_cluster.kind.resource, vsphere_cluster.name)
    return f"Wait until the Cluster's infrastructure is ready. If it does not get there, see why: {describe}"


def against_deletion(situation: Situation) -> Iterator[Obstacle]:
    snapshot, cluster = situation.snapshot, situation.cluster
    if situation.duplicates:
        snapshot.prefetch(DEPENDENT_KINDS, cluster.namespace)
    if not infrastructure_ready(cluster):
        # In this state a control plane sees no Machines, and nothing protects the original's.
        yield Obstacle(
            "The Cluster's infrastructure is not ready yet.", _until_ready(situation.infrastructure.original)
        )
    for pair in situation.pairs:
        for duplicate in pair.duplicates:
            if not duplicate.owned_by(cluster):
                yield Obstacle(
                    f"{duplicate} has no owner reference to this Cluster.",
                    f"Find out who made {duplicate}. If it is this cluster's, give it an owner reference to the Cluster.",
                )
            if duplicate.paused and PAUSED_BY_US not in duplicate.annotations:
                yield Obstacle(
                    f"Someone else paused {duplicate}, which would then stay terminating.",
                    f"Ask whoever paused {duplicate} to resume it.",
                )
            claimants = [
                *snapshot.lookup(kinds.CLUSTER, cluster.namespace, _references, (pair.field, duplicate.name)),
                *(snapshot.find(kinds.CLUSTER, cluster.namespace, name) for name in duplicate.cluster_names),
            ]
            for other in claimants:
                if other and other.name != cluster.name:
                    yield Obstacle(
                        f"{duplicate} also belongs to {other}.",
                        f"Correct the reference or the label by which {other} claims {duplicate}.",
                    )
            yield from _dependents(situation, duplicate, pair.original, {duplicate.uid})
    yield from _ports_on_duplicate_networks(situation)


def _references(cluster: Obj) -> list[tuple[str, str | None]]:
    return [(field, referenced_name(cluster, field)) for field in REFERENCES]


def _dependents(situation: Situation, owner: Obj, original: Obj, seen: set[str]) -> Iterator[Obstacle]:
    snapshot = situation.snapshot
    found = [
        secret
        for secret in situation.secrets or ()
        if secret.points_at(owner) and not situation.original_takes_back(secret, owner)
    ]
    found += [obj for kind in DEPENDENT_KINDS for obj in snapshot.pointing_at(kind, owner)]
    if owner.kind == kinds.VSPHERE_CLUSTER:
        found += _accounts_of(situation, owner)
    for obj in dict.fromkeys(found):
        shared = obj.kind in (kinds.LOAD_BALANCER, kinds.RESOURCE_POLICY) and obj.owned_by(original)
        if shared or obj.uid in seen:
            continue
        if obj.kind == kinds.PROVIDER_ACCOUNT and not _has_counterpart(situation, obj, owner):
            yield Obstacle(
                f"{obj} belongs to {owner} and has no counterpart on the original.",
                "Give VKS time to make the original's accounts, once the Cluster refers to it again.",
            )
        elif _may_go(obj, owner):
            yield from _dependents(situation, obj, original, seen | {obj.uid})
        else:
            yield Obstacle(
                f"{owner} owns {obj}.",
                f"To keep {obj}, take {owner.name} out of its metadata.ownerReferences. If nothing needs it, delete it.",
            )


def _may_go(obj: Obj, owner: Obj) -> bool:
    if owner.kind != kinds.VSPHERE_CLUSTER:
        return False
    return obj.kind == kinds.PROVIDER_ACCOUNT or (obj.kind in NETWORK_KINDS and obj.name in network_names(owner.name))


def _accounts_of(situation: Situation, vsphere_cluster: Obj) -> list[Obj]:
    return situation.snapshot.lookup(
        kinds.PROVIDER_ACCOUNT, vsphere_cluster.namespace, _served_cluster, vsphere_cluster.name
    )


def _served_cluster(account: Obj) -> list[str]:
    return [account.at("spec", "ref", "name")]


def _has_counterpart(situation: Situation, account: Obj, duplicate: Obj) -> bool:
    target = "spec.[targetNamespace, targetSecretName]"
    return any(
        other.search(target) == account.search(target) and not other.terminating and not other.points_at(duplicate)
        for other in _accounts_of(situation, situation.infrastructure.original)
    )


def _ports_on_duplicate_networks(situation: Situation) -> Iterator[Obstacle]:
    """A pod or a VM that is still being made can hold a port before any VM shows it."""
    snapshot = situation.snapshot
    for duplicate in situation.infrastructure.duplicates:
        for network in networks_of(snapshot, duplicate):
            for port in ports_on(snapshot, network):
                if not _goes_with_a_vm(situation, port, duplicate):
                    yield Obstacle(
                        f"{port} is on {network}, which would go with {duplicate}.",
                        f"Move or remove the pod or VM that owns {port}.",
                    )


def _goes_with_a_vm(situation: Situation, port: Obj, duplicate: Obj) -> bool:
    """Its VM is judged by itself, or is gone. The deletion still waits until the network is empty."""
    snapshot = situation.snapshot
    vms = [
        snapshot.find(kinds.VM, port.namespace, ref.get("name"))
        for ref in port.owners
        if ref.get("kind") == kinds.VM.name
    ]
    return bool(vms) and all(vm is None or vm in vms_on_network_of(snapshot, duplicate) for vm in vms)
