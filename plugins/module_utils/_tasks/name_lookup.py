# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Looks up the names in the options. One may exist on another Supervisor only, so the fleet decides if it is misspelt."""

from __future__ import annotations

from contextlib import suppress

from .._model import kinds, vcenter
from .._model.fields import topology_pools
from .._model.objects import Obj
from .._model.snapshot import Snapshot
from .._util.errors import Unknown
from .._util.text import did_you_mean, listed
from .session import Session


def look_up_names(session: Session, snapshot: Snapshot) -> None:
    settings, names = session.settings, session.record.names
    _look_up_networks(session, snapshot)
    named = [pair for check in session.known_checks.values() for pair in check.named(settings)]
    wanted = [*settings.clusters, *(cluster for cluster, _pool in named)]
    short = [name for name in settings.clusters if "/" not in name]
    if not (wanted or settings.namespaces or session.run.hosts[1:]):
        return
    try:
        clusters = snapshot.in_view(kinds.CLUSTER)
    except Unknown:
        names.update(dict.fromkeys([*wanted, *(f"{name}/" for name in settings.namespaces)]))
        return
    known = {spelling for cluster in clusters for spelling in (cluster.name, cluster.path)}
    session.record.cluster_uids = [cluster.uid for cluster in clusters]
    session.record.short_names = {name: [each.path for each in clusters if each.name == name] for name in short}
    where = " in vks_namespaces" if settings.namespaces else ""
    for name in wanted:
        names[name] = (
            None
            if name in known
            else f"There is no cluster {name}{where}.{did_you_mean(name, known if settings.namespaces else _all_names(snapshot) or known)}"
        )
        if name in known:
            names[f"{settings.supervisor}/{name}"] = None
    by_path = {cluster.path: cluster for cluster in clusters}
    for path, pool in named:
        if pool and path in by_path:
            names[f"{path} {pool}"] = _missing_pool(by_path[path], pool)
    for name in settings.namespaces:
        has_clusters = any(cluster.namespace == name for cluster in clusters)
        names[f"{name}/"] = None if has_clusters else _missing_namespace(snapshot, name)


def _look_up_networks(session: Session, snapshot: Snapshot) -> None:
    if "add_addresses" not in session.options:
        return  # A plan has it for another task.
    for name in session.settings.add_addresses:
        missing = None
        with suppress(Unknown):
            known = [network.name for network in vcenter.networks(snapshot)]
            if not snapshot.source.has_vcenter:
                missing = "vks_add_addresses needs vks_vcenter_hostname."
            elif not vcenter.supervisor(snapshot):
                missing = "vks_add_addresses: it is not certain which of vCenter's Supervisors this is."
            elif name not in known:
                missing = f"vks_add_addresses: vCenter has no workload network {name} for this Supervisor. It has: {listed(known) or 'none'}."
        session.record.names[f"network {name}"] = missing


def _missing_pool(cluster: Obj, pool: str) -> str | None:
    pools = [entry.get("name") for entry in topology_pools(cluster)]
    return None if pool in pools else f"{cluster} has no pool {pool}. Its pools: {listed(pools) or 'none'}."


def _missing_namespace(snapshot: Snapshot, name: str) -> str | None:
    with suppress(Unknown):
        namespaces = [namespace.name for namespace in snapshot.all(kinds.NAMESPACE)]
        if name not in namespaces:
            return f"There is no namespace {name}.{did_you_mean(name, namespaces)}"
    return None


def _all_names(snapshot: Snapshot) -> list[str]:
    """The mistake may be in the namespace."""
    with suppress(Unknown):
        return [spelling for cluster in snapshot.all(kinds.CLUSTER) for spelling in (cluster.name, cluster.path)]
    return []
