# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What vCenter knows of a node network that the Supervisor does not show."""

from __future__ import annotations

from typing import NamedTuple

from .._model import vcenter
from .._model.objects import Json, Obj
from .._model.snapshot import Snapshot


class NsxSettings(NamedTuple):
    field: str
    prefix: int
    blocks: list[Json]


def workload_network(snapshot: Snapshot, name: str, provider: Obj | None) -> Obj | None:
    """By its name, or else by its port group."""
    networks = [each for each in vcenter.networks(snapshot) if each.at(*vcenter.SWITCH)]
    group = provider.at("spec", "portGroupID") if provider else None
    found = [each for each in networks if each.name in (name, provider and provider.name)] or [
        each for each in networks if each.at(*vcenter.SWITCH, "portgroup") == group
    ]
    return found[0] if len(found) == 1 else None


def only_network_of(snapshot: Snapshot, namespace: str) -> Obj | None:
    found = [each for each in vcenter.networks(snapshot) if namespace in each.at("status", "namespaces")]
    return found[0] if len(found) == 1 else None


def nsx_settings(snapshot: Snapshot, namespace: str) -> NsxSettings | None:
    """The namespace's own, or else the Supervisor's."""
    network, supervisor = only_network_of(snapshot, namespace), vcenter.supervisor(snapshot)
    own = (network and network.at("spec", "nsx_network")) or {}
    default = (supervisor and supervisor.at("spec", "ncp_cluster_network_info")) or {}
    blocks = own.get("namespace_network_cidrs") or default.get("pod_cidrs") or []
    if prefix := own.get("subnet_prefix_length"):
        return NsxSettings("nsx_network.subnet_prefix_length", prefix, blocks)
    prefix = default.get("namespace_subnet_prefix")
    return NsxSettings("ncp_cluster_network_info.namespace_subnet_prefix", prefix, blocks) if prefix else None


def private_cidrs(snapshot: Snapshot, namespace: str) -> list[str]:
    found = vcenter.namespace(snapshot, namespace)
    blocks = found.at("spec", "network_spec", "vpc_network", "vpc_config", "private_cidrs") if found else None
    return [f"{each['address']}/{each['prefix']}" for each in blocks or ()]
