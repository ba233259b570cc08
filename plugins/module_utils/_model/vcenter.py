# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kinds that stand for vCenter's settings, and how checks find those of their Supervisor."""

from __future__ import annotations

from .kinds import Kind
from .objects import Obj
from .snapshot import Snapshot

GROUP = "vcenter"

SUPERVISOR = Kind(GROUP, "VCenterSupervisor", namespaced=False)
NETWORK = Kind(GROUP, "VCenterNetwork", namespaced=False)
NAMESPACE = Kind(GROUP, "VCenterNamespace", namespaced=False)
RANGES = Kind(GROUP, "VCenterRanges", namespaced=False)
SOFTWARE = Kind(GROUP, "VCenterSoftware", namespaced=False)

DNS = ("spec", "worker_dns")
SWITCH = ("spec", "vsphere_network")
ADDRESS_RANGES = (*SWITCH, "address_ranges")


def matches(snapshot: Snapshot) -> list[Obj]:
    found = snapshot.all(SUPERVISOR) if snapshot.source.has_vcenter else []
    return [each for each in found if each.at("status", "is_ours")]


def supervisor(snapshot: Snapshot) -> Obj | None:
    """None without a vCenter, and where it is not certain which of its Supervisors this is."""
    found = matches(snapshot)
    return found[0] if len(found) == 1 else None


def networks(snapshot: Snapshot) -> list[Obj]:
    return snapshot.all(NETWORK) if supervisor(snapshot) else []


def namespace(snapshot: Snapshot, name: str) -> Obj | None:
    return snapshot.get(NAMESPACE, "", name) if supervisor(snapshot) else None


def is_running(found: Obj) -> bool:
    return bool(found.at("status", "config_status") == "RUNNING" and found.at("status", "kubernetes_status") != "ERROR")
