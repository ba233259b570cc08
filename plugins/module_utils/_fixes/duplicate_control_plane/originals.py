# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells the original control plane and VSphereCluster by what they own. Age and names prove nothing."""

from __future__ import annotations

from ..._model import kinds
from ..._model.diagnosis import Blocked, Obstacle
from ..._model.fields import CONTROL_PLANE_LABEL, endpoint_host, vm_networks, vms_of
from ..._model.objects import Obj
from ..._model.snapshot import Snapshot
from ..._util.text import listed

NETWORK_KINDS = (kinds.VIRTUAL_NETWORK, kinds.SUBNET_SET)


def _in_doubt(fact: str) -> Blocked:
    remedy = "Save a snapshot with collect.yml and take it to the vendor's support: the objects do not show which is the original."
    return Blocked(Obstacle(fact, remedy))


def control_plane_machines(snapshot: Snapshot, cluster: Obj) -> list[Obj]:
    return [machine for machine in snapshot.of_cluster(kinds.MACHINE, cluster) if CONTROL_PLANE_LABEL in machine.labels]


def original_control_plane(candidates: list[Obj], machines: list[Obj]) -> Obj:
    if not any(machine.at("status", "nodeRef") for machine in machines):
        raise _in_doubt("No control plane Machine has a node, so nothing shows which control plane is the original.")
    for candidate in candidates:
        if all(machine.controlled_by(candidate) for machine in machines):
            return candidate
    owners = (f"{machine.name}: {_controller_text(machine, candidates)}" for machine in machines)
    raise _in_doubt(f"No single KubeadmControlPlane controls every control plane Machine ({listed(owners)}).")


def _controller_text(machine: Obj, candidates: list[Obj]) -> str:
    if machine.controller is None:
        return "no owner"
    known = any(machine.controlled_by(candidate) for candidate in candidates)
    return f"{machine.controller.get('name')}{'' if known else ' with a UID that does not match'}"


def endpoint(cluster: Obj, vsphere_clusters: list[Obj]) -> str:
    """From vSphere provider 1.16 on, a duplicate is refused the load balancer, and the Cluster never gets it back."""
    if host := endpoint_host(cluster):
        return host
    hosts = {obj.name: host for obj in vsphere_clusters if (host := endpoint_host(obj))}
    fact = "The Cluster has no control plane endpoint."
    if cluster.at("spec", "infrastructureRef", "name") in hosts:
        raise Blocked(Obstacle(fact, "Wait a minute: Cluster API is about to copy it from the VSphereCluster."))
    if len(set(hosts.values())) != 1:
        raise _in_doubt(f"{fact} Its VSphereClusters do not show a single one either.")
    return next(iter(hosts.values()))


def load_balancer(snapshot: Snapshot, cluster: Obj, host: str) -> Obj:
    serving = snapshot.lookup(kinds.LOAD_BALANCER, cluster.namespace, _addresses, host)
    if len(serving) != 1 or serving[0].terminating:
        raise _in_doubt(f"No single live VirtualMachineService has the Cluster's endpoint {host}.")
    return serving[0]


def _addresses(balancer: Obj) -> list[str]:
    return balancer.search("status.loadBalancer.ingress[].[ip, hostname][]") or []


def original_vsphere_cluster(
    snapshot: Snapshot, host: str, candidates: list[Obj], balancer: Obj, machines: list[Obj]
) -> Obj:
    owners = [candidate for candidate in candidates if balancer.owned_by(candidate)]
    if not owners:
        raise _in_doubt(f"No VSphereCluster of this cluster owns {balancer}.")
    for network in _control_plane_networks(snapshot, candidates, machines):
        owners = [owner for owner in owners if network.owned_by(owner)]
        if not owners:
            raise _in_doubt(f"The owner of {balancer} does not own {network}, which the control plane uses.")
    if len(owners) > 1:
        raise _in_doubt(f"{listed(owners)} all own {balancer}, so the original is ambiguous.")
    if (own := endpoint_host(owners[0])) != host:
        raise _in_doubt(f"The Cluster's endpoint is {host}, but that of {owners[0]} is {own or 'empty'}.")
    return owners[0]


def _control_plane_networks(snapshot: Snapshot, candidates: list[Obj], machines: list[Obj]) -> list[Obj]:
    """Empty on a distributed switch, or on a network that the namespace provides."""
    owned = [network for candidate in candidates for network in networks_of(snapshot, candidate)]
    if not owned:
        return []
    vms = [vm for machine in machines for vm in vms_of(snapshot, machine)]
    used = {name for vm in vms for _kind, name in vm_networks(vm)}
    networks = [network for network in owned if network.name in used]
    if not networks:
        raise _in_doubt(f"No control plane VM is seen on {listed(owned)}, so the networks do not confirm an original.")
    return networks


def network_names(vsphere_cluster: str) -> set[str]:
    return {f"{vsphere_cluster}-vnet", vsphere_cluster}


def networks_of(snapshot: Snapshot, vsphere_cluster: Obj) -> list[Obj]:
    found: list[Obj | None] = []
    for kind in NETWORK_KINDS:
        found += snapshot.pointing_at(kind, vsphere_cluster)
        found += [
            snapshot.find(kind, vsphere_cluster.namespace, name) for name in sorted(network_names(vsphere_cluster.name))
        ]
    return list(dict.fromkeys(filter(None, found)))
