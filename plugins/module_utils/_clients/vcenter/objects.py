# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""vCenter's answers in the shape of Kubernetes objects, so that checks, backups, plans and snapshots can hold them."""

from __future__ import annotations

import json
import re

from ..._model import vcenter
from ..._model.kinds import Kind
from ..._model.objects import Json
from ..._util.text import digest
from .supervisors import Supervisor

_STATUS = ("config_status", "kubernetes_status", "messages", "kubernetes_status_messages", "conditions")
# These change by themselves, or are read in another place.
_NO_CONFIGURATION = (*_STATUS, "stats", "stat_summary", "api_servers", "workload_networks", "name", "apiendpoint")
_OF_A_NAMESPACE = ("storage_specs", "vm_service_spec", "content_libraries", "resource_spec", "network_spec", "networks")
_URL_LOGIN = re.compile(r'(?<=://)[^/"\s]+@')


def _object(kind: Kind, name: str, identity: list[str], spec: Json, status: Json) -> Json:
    """vCenter has neither a UID nor a version, so digests stand in."""
    metadata = {"name": name, "uid": digest([kind.name, *identity]), "resourceVersion": digest(spec)}
    return {"apiVersion": f"{kind.group}/v1", "kind": kind.name, "metadata": metadata, "spec": spec, "status": status}


def supervisor_object(server: str, supervisor: Supervisor, is_ours: bool) -> Json:
    info, name = supervisor.info, next(iter(supervisor.clusters), supervisor.name)
    status = {"vcenter": server, "name": supervisor.name, "endpoints": supervisor.endpoints, "is_ours": is_ours}
    spec: Json = {}
    if is_ours:
        status |= {key: info[key] for key in _STATUS if key in info}
        kept = {key: value for key, value in info.items() if key not in _NO_CONFIGURATION and "certificate" not in key}
        spec = json.loads(_URL_LOGIN.sub("", json.dumps(kept)))
    if "network_provider" in spec:
        spec["worker_dns"] = spec.get("worker_dns") or []
    return _object(vcenter.SUPERVISOR, name, [server, name], spec, status)


def network_object(server: str, cluster: str, info: Json) -> Json:
    spec = {key: value for key, value in info.items() if key != "namespaces"}
    status = {"namespaces": info.get("namespaces") or []}
    return _object(vcenter.NETWORK, info["network"], [server, cluster, info["network"]], spec, status)


def namespace_object(server: str, name: str, info: Json) -> Json:
    return _object(vcenter.NAMESPACE, name, [server, name], {key: info.get(key) for key in _OF_A_NAMESPACE}, {})


def software_object(server: str, supervisor: Supervisor, info: Json) -> Json:
    status = {"state": info["state"], "desired_version": (info.get("upgrade_status") or {}).get("desired_version")}
    return _object(vcenter.SOFTWARE, supervisor.clusters[0], [server, supervisor.clusters[0]], {}, status)


def ranges_object(server: str, supervisor: Supervisor, networks: list[Json], edges: list[Json], is_ours: bool) -> Json:
    """Every address that vCenter has given this Supervisor, by what it is for."""
    info, name = supervisor.info, next(iter(supervisor.clusters), supervisor.name)
    management = (info.get("master_management_network") or {}).get("address_range") or {}
    taken: list[tuple[str, object]] = [("an endpoint", endpoint) for endpoint in supervisor.endpoints]
    taken += [("a DNS server", each) for key in ("master_dns", "worker_dns") for each in info.get(key) or ()]
    taken += [("the management network's gateway", management.get("gateway"))]
    if management.get("starting_address"):
        span = {"address": management["starting_address"], "count": management["address_count"]}
        taken.append(("the control plane's range", span))
    for balancer in info.get("load_balancers") or ():
        taken += [("a load balancer's range", span) for span in balancer.get("address_ranges") or ()]
    for edge in edges:
        foundation = edge.get("foundation") or {}
        blocks = (
            dict(zip(("address", "prefix"), cidr.split("/"), strict=False))
            for cidr in foundation.get("vip_subnets") or ()
        )
        spans = [*(foundation.get("vip_ranges") or blocks), *((edge.get("haproxy") or {}).get("address_ranges") or ())]
        taken += [("a load balancer's range", span) for span in spans]
    # Each Supervisor's service range is private to it.
    taken += [("the service CIDR", info.get("service_cidr"))] if is_ours else []
    for network in networks:
        switch = network.get("vsphere_network") or {}
        spans = switch.get("address_ranges") or []
        taken += [(f"a range of workload network {network['network']}", span) for span in spans]
        taken.append((f"the gateway of workload network {network['network']}", switch.get("gateway")))
    for nsx in (info.get("ncp_cluster_network_info"), *(network.get("nsx_network") for network in networks)):
        for key in ("ingress_cidrs", "egress_cidrs"):
            taken += [(f"one of the {key}", cidr) for cidr in (nsx or {}).get(key) or ()]
    spec = {"taken": [{"purpose": purpose, "span": span} for purpose, span in taken if span]}
    return _object(vcenter.RANGES, name, [server, name], spec, {"name": supervisor.name})
