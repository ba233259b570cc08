# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How many addresses a cluster's node network has, on each of the three network stacks."""

from __future__ import annotations

import ipaddress
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from .._model import kinds, vcenter
from .._model.fields import ports_on, vm_address, vm_networks
from .._model.objects import Json, Obj, dig
from .._model.snapshot import Snapshot
from .._options.parsing import Network
from .._util.errors import reading
from .._util.text import count, listed
from . import vcenter_networks

SUBNET_ANNOTATION = "ncp/subnet-"
SEGMENT_RESERVED = 3
VPC_RESERVED = 4
_KINDS = (kinds.VIRTUAL_NETWORK, kinds.SUBNET_SET, kinds.SUBNET, kinds.NETWORK)
_DEFAULT_LABELS = (
    "capv.vmware.com/is-default-network",
    "capw.vmware.com/is-default-network",
    "vmware.com/is-default-network",
)
_WITHOUT_RANGES = ("dhcp", "none")
_VPC_EXHAUSTED = ("is exhausted", "all Subnets for SubnetSet", "cannot allocate Port from SubnetSet")


@dataclass
class Room:
    label: str
    # None where it cannot be seen; the first note then says why.
    size: int | None
    notes: list[str] = field(default_factory=list)
    # Addresses that others than this cluster's nodes hold.
    taken: int = 0
    # Conditions that say that an address has already been refused.
    refusals: list[str] = field(default_factory=list)
    # Addresses that a subnet of this stack loses. None for a pool of explicit ranges.
    reserved: int | None = None
    grows: bool = False
    # It has only IPv6 ranges, which no cluster fills.
    is_boundless: bool = False
    stack: Literal["switch", "segment", "vpc", "subnet"] = "subnet"
    # The size of the subnets that a VPC's set adds.
    step: int = 0
    in_vcenter: Callable[[], Obj | None] = lambda: None
    # What other clusters draw their addresses from too.
    shared_as: str | None = None
    # Costs a read, so it is asked for only when there is a finding.
    further_notes: Callable[[], list[str]] = list

    def holds(self, nodes: int) -> bool:
        """As far as can be seen."""
        return self.size is None or self.grows or self.taken + nodes <= self.size


def node_room(snapshot: Snapshot, cluster: Obj) -> Room:
    return snapshot.once(("node room", cluster.path), lambda: _node_room(snapshot, cluster))


def _node_room(snapshot: Snapshot, cluster: Obj) -> Room:
    """The installed APIs do not tell the stack, so this follows the VMs."""
    vms = snapshot.of_cluster(kinds.VM, cluster)
    network = _primary_network(snapshot, cluster, vms)
    if network is None:
        known = vcenter_networks.only_network_of(snapshot, cluster.namespace)
        if known and known.at(*vcenter.SWITCH):
            return _distributed(snapshot, known.name, None, vms)
        return Room("the node network", None, ["No network object was found behind the cluster's VMs."])
    if network.kind == kinds.VIRTUAL_NETWORK:
        return _segment(snapshot, network)
    if network.kind == kinds.NETWORK:
        return _distributed(snapshot, network.name, network, vms)
    return _vpc(snapshot, network, vms)


def _primary_network(snapshot: Snapshot, cluster: Obj, vms: list[Obj]) -> Obj | None:
    used = Counter(networks[0] for networks in map(vm_networks, vms) if networks)
    infrastructure = cluster.at("spec", "infrastructureRef", "name")
    guesses = [(kinds.VIRTUAL_NETWORK.name, f"{infrastructure}-vnet"), (kinds.SUBNET_SET.name, infrastructure)]
    for kind_name, name in [entry for entry, _vms in used.most_common(1)] or guesses:
        for kind in _KINDS:
            if kind_name in (None, "", kind.name) and (found := snapshot.find(kind, cluster.namespace, name)):
                return found
    defaults = [] if used else snapshot.within(kinds.NETWORK, cluster.namespace)
    return next((network for network in defaults if "true" in map(network.labels.get, _DEFAULT_LABELS)), None)


def cidrs(texts: Iterable[object]) -> list[Network]:
    """The ranges among these texts, each once."""
    found = []
    for text in texts:
        try:
            found.append(ipaddress.ip_network(str(text).strip(), strict=False))
        except ValueError:
            continue
    return list(dict.fromkeys(found))


def declared_ranges(network: Obj) -> list[Network]:
    """Of a segment, subnet, subnet set or pool."""
    if network.kind == kinds.IP_POOL:
        first, last = _pool_bounds(network)
        return list(ipaddress.summarize_address_range(first, last))
    if network.kind == kinds.VIRTUAL_NETWORK:
        return cidrs(value for key, value in network.annotations.items() if key.startswith(SUBNET_ANNOTATION))
    return cidrs(
        network.search("status.subnets[].networkAddresses[] || status.networkAddresses || spec.ipAddresses") or ()
    )


def _usable(ranges: list[Network], reserved: int) -> int:
    return sum(max(0, cidr.num_addresses - reserved) for cidr in ranges if cidr.version == 4)


def _segment(snapshot: Snapshot, network: Obj) -> Room:
    def failing() -> list[str]:
        """NCP's words for a full segment are not known, so a failing interface is shown but decides nothing."""
        quotes = [
            port.quote(ready)
            for port in ports_on(snapshot, network)
            if (ready := port.condition("Ready")).get("status") == "False"
        ]
        return quotes[:3] or ["No interface is failing yet, so this is a forecast. NSX may be able to add a subnet."]

    ranges = declared_ranges(network) or cidrs(
        f"{entry.get('ip')}/{entry.get('subnetMask')}"
        for port in ports_on(snapshot, network)
        for entry in port.at("status", "ipAddresses") or ()
    )
    if not ranges and (settings := vcenter_networks.nsx_settings(snapshot, network.namespace)):
        size, note = (
            2 ** (32 - settings.prefix) - SEGMENT_RESERVED,
            f"Its size is taken from vCenter ({settings.field}).",
        )
        label = f"NSX segment of /{settings.prefix}"
        return Room(label, size, [note], reserved=SEGMENT_RESERVED, stack="segment", shared_as=str(network))
    if not ranges:
        return Room(str(network), None, ["Neither its annotations nor an interface show its range."])
    if all(cidr.version == 6 for cidr in ranges):
        return Room(f"NSX segment {listed(ranges)}", None, is_boundless=True)
    room = Room(f"NSX segment {listed(ranges)}", _usable(ranges, SEGMENT_RESERVED), reserved=SEGMENT_RESERVED)
    room.notes.append(f"{network} has {room.size} usable addresses: the network, gateway and broadcast take three.")
    room.further_notes, room.shared_as, room.stack = failing, str(network), "segment"
    return room


def _pool_bounds(
    pool: Obj,
) -> tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, ipaddress.IPv4Address | ipaddress.IPv6Address]:
    with reading(f"The startingAddress of {pool}"):
        first = ipaddress.ip_address(pool.at("spec", "startingAddress"))
        return first, first + max(1, pool.at("spec", "addressCount") or 0) - 1


def _distributed(snapshot: Snapshot, name: str, network: Obj | None, vms: list[Obj]) -> Room:
    interfaces = [interface for vm in vms for interface in snapshot.pointing_at(kinds.NETWORK_INTERFACE, vm)]
    provider = network and snapshot.find(kinds.DISTRIBUTED_NETWORK, "", network.at("spec", "providerRef", "name"))
    room = Room(f"workload network {name}", None, stack="switch")
    room.in_vcenter = partial(vcenter_networks.workload_network, snapshot, name, provider)
    for interface in interfaces:
        failure = interface.condition("Failure")
        if (failure.get("status"), failure.get("reason")) == ("True", "CannotAllocIP"):
            room.refusals.append(interface.quote(failure))
    mode = str((provider and provider.at("spec", "ipAssignmentMode")) or "").lower()
    pools = _node_pools(snapshot, provider) if provider and mode not in _WITHOUT_RANGES else []
    if not pools and mode not in _WITHOUT_RANGES and (known := room.in_vcenter()):
        mode = str(known.at(*vcenter.SWITCH, "ip_assignment_mode")).replace("None", "").lower()
        pools = _as_pools(known.at(*vcenter.ADDRESS_RANGES))
        room.notes.append("Its mode and its ranges are taken from vCenter.")
    if mode in _WITHOUT_RANGES:
        room.notes.insert(0, f"{provider or name} hands out no addresses itself (mode {mode}).")
        return room
    if not pools:
        room.notes.insert(
            0, f"The address pools of {provider} were not found." if provider else f"{network} has no provider."
        )
        return room
    room.shared_as = str(provider or room.label)
    allocated = sum(_allocated(snapshot, pool) for pool in pools)
    holding = {
        owner.get("name")
        for interface in interfaces
        if interface.at("status", "ipConfigs")
        for owner in interface.owners
    }
    own = sum(bool(vm_address(vm)) or vm.name in holding for vm in vms)
    room.size, room.taken = sum(pool.at("spec", "addressCount") or 0 for pool in pools), max(0, allocated - own)
    room.notes.append(
        f"{listed(pool.name for pool in pools)}: {allocated} of {room.size} addresses are in use, {own} by this cluster. "
        "Clusters that upgrade at the same time share what is left."
    )
    return room


def _node_pools(snapshot: Snapshot, provider: Obj) -> list[Obj]:
    named = [snapshot.find(kinds.IP_POOL, "", name) for name in provider.search("spec.ipPools[].name") or ()]
    if None in named:
        return []
    pools = [pool for pool in named if pool and pool.labels.get("netoperator.vmware.com/ipam-usage") != "vip"]
    return pools or _as_pools(provider.at("spec", "addressRanges"))


def _as_pools(ranges: list[Json] | None) -> list[Obj]:
    specs = ({"startingAddress": entry["address"], "addressCount": entry["count"]} for entry in ranges or ())
    return [Obj(kinds.IP_POOL, {"metadata": {"name": spec["startingAddress"]}, "spec": spec}) for spec in specs]


def shown_pools(snapshot: Snapshot, in_vcenter: Obj) -> list[Obj]:
    """Those from which the Supervisor gives out that network's addresses."""
    return [
        pool
        for provider in snapshot.all(kinds.DISTRIBUTED_NETWORK)
        if (known := vcenter_networks.workload_network(snapshot, provider.name, provider))
        and known.uid == in_vcenter.uid
        for pool in _node_pools(snapshot, provider)
    ]


def _allocated(snapshot: Snapshot, pool: Obj) -> int:
    def count_interfaces() -> int:
        """vSphere 8 does not report a count. This one is a lower bound."""
        first, last = _pool_bounds(pool)
        held = snapshot.once("interface addresses", lambda: _interface_addresses(snapshot))
        return sum(
            address.version == first.version and int(first) <= int(address.network_address) <= int(last)
            for address in held
        )

    size = pool.at("spec", "addressCount") or 0
    if pool.condition("full").get("status") == "True":
        return size
    return pool.at("status", "allocated") or snapshot.once(("allocated", pool.name), count_interfaces)


def _interface_addresses(snapshot: Snapshot) -> list[Network]:
    interfaces = snapshot.all(kinds.NETWORK_INTERFACE)
    return cidrs(dig(config, "ip") for interface in interfaces for config in interface.at("status", "ipConfigs") or ())


def _vpc(snapshot: Snapshot, network: Obj, vms: list[Obj]) -> Room:
    ports = ports_on(snapshot, network)
    room = Room(f"VPC {network.kind.name} {network.name}", None, reserved=VPC_RESERVED)
    for port in ports:
        ready = port.condition("Ready")
        if ready.get("status") == "False" and any(text in str(ready.get("message")) for text in _VPC_EXHAUSTED):
            room.refusals.append(port.quote(ready))
    if network.at("spec", "subnetDHCPConfig", "mode") in ("DHCPServer", "DHCPRelay"):
        room.notes.append(f"{network} gets its addresses by DHCP.")
        return room

    fixed = network.at("spec", "subnetNames") or ()
    members = [found for name in fixed if (found := snapshot.find(kinds.SUBNET, network.namespace, name))]
    ranges = [cidr for member in members for cidr in declared_ranges(member)] or declared_ranges(network)
    ports += [port for member in members for port in ports_on(snapshot, member)]
    room.taken = sum(not any(map(port.points_at, vms)) and bool(port.owners) for port in ports)
    room.size = _usable(ranges, VPC_RESERVED) if ranges else None
    room.notes.append(
        f"Its subnets: {listed(ranges)}. Each loses four addresses." if ranges else f"{network} shows no subnet."
    )
    room.shared_as = listed(members) or str(network)
    if network.kind == kinds.SUBNET_SET and not fixed:
        room.stack, room.shared_as = "vpc", f"VPC {network.namespace}"
        _add_growth(snapshot, network, room, ranges)
    return room


def _add_growth(snapshot: Snapshot, subnet_set: Obj, room: Room, ranges: list[Network]) -> None:
    """A set adds subnets by itself until the VPC's private ranges are used up."""
    namespace = subnet_set.namespace
    private = cidrs(
        cidr for info in snapshot.within(kinds.VPC_INFO, namespace) for cidr in info.search("vpcs[].privateIPs[]") or ()
    )
    private = private or cidrs(vcenter_networks.private_cidrs(snapshot, namespace))
    step = room.step = subnet_set.at("spec", "ipv4SubnetSize") or (ranges[0].num_addresses if ranges else 0)
    if not private or not step or subnet_set.at("spec", "accessMode") not in (None, "Private"):
        room.grows = True
        room.notes.insert(0, "It adds subnets by itself, from a range that cannot be seen here.")
        return
    free = snapshot.once(("uncarved", namespace), lambda: _uncarved(snapshot, namespace, private))
    spare = sum(addresses // step for addresses in free)
    room.size = (room.size or 0) + spare * max(0, step - VPC_RESERVED)
    room.notes.append(f"The VPC's private ranges ({listed(private)}) leave at most {count(spare, 'more subnet')}.")


def _uncarved(snapshot: Snapshot, namespace: str, private: list[Network]) -> list[int]:
    """For each private range, the addresses that no subnet has taken."""
    siblings = snapshot.within(kinds.SUBNET_SET, namespace) + snapshot.within(kinds.SUBNET, namespace)
    carved = {cidr for sibling in siblings for cidr in declared_ranges(sibling)}
    return [
        max(
            0,
            block.num_addresses
            - sum(c.num_addresses for c in carved if c.version == block.version and c.overlaps(block)),
        )
        for block in private
    ]
