"""A fake of vCenter's Supervisor calls, on loopback. Each request and reply is held against the SDK's types."""

import base64
import json
import secrets
import threading
from ipaddress import IPv4Address, IPv4Network

import trustme

from . import sdk
from .web import Server
from .world import VMOP

MANAGEMENT = "/api/vcenter/namespace-management/"
USER, PASSWORD = "ops@vsphere.local", "vc-pä55 {{ x }}:7"
_USE = {f"{resource}_used": 1 for resource in ("cpu", "memory", "storage")}
_STATS = _USE | {f"{resource}_capacity": 2 for resource in ("cpu", "memory", "storage")}
_STATUSES = {"UNAUTHENTICATED": 401, "UNAUTHORIZED": 403, "NOT_FOUND": 404, "SERVICE_UNAVAILABLE": 503, "ERROR": 500}


class Refused(Exception):
    pass


def text(message):
    return {"id": "lab.message", "default_message": message, "args": []}


def addresses(ranges):
    return [IPv4Address(each["address"]) + offset for each in ranges for offset in range(each["count"])]


class Site:
    """One Supervisor as vCenter knows it. Its changes reach the lab, if it has one."""

    def __init__(self, name, number, lab, address, dns, zones):
        self.name, self.id, self.lab = name, f"supervisor-{number}", lab
        self.topology = [{"zone": f"zone-{zone}", "clusters": [f"domain-c{number}{zone}"]} for zone in range(zones)]
        self.clusters = [zone["clusters"][0] for zone in self.topology]
        certificate = lab.certificate if lab else trustme.CA().issue_cert("supervisor")
        self.certificate = certificate.cert_chain_pems[0].bytes().decode()
        self.info = {
            "stat_summary": _STATS,
            "config_status": "RUNNING",
            "kubernetes_status": "READY",
            "messages": [],
            "kubernetes_status_messages": [],
            "api_server_cluster_endpoint": address,
            "api_server_management_endpoint": f"127.1.{number}.1",
            "api_servers": [f"127.1.{number}.2"],
            "tls_endpoint_certificate": self.certificate,
            "network_provider": "VSPHERE_NETWORK",
            "service_cidr": {"address": "10.96.0.0", "prefix": 23},
            "worker_DNS": list(dns),
            "content_libraries": [{"content_library": "library-of-images"}],
        }
        self.networks, self.namespaces, self.edges = {}, {}, []
        self.software = {"current_version": "v1.32.9", "available_versions": [], "state": "READY", "messages": []}

    def add_network(self, name="workload", ranges=(("10.64.0.1", 250),), gateway="10.64.3.254", **switch):
        switch |= {"portgroup": f"dvportgroup-{name}", "gateway": gateway, "subnet_mask": "255.255.252.0"}
        switch["address_ranges"] = [{"address": address, "count": count} for address, count in ranges]
        network = {"network": name, "network_provider": "VSPHERE_NETWORK", "namespaces": []}
        self.networks[name] = network | {"vsphere_network": {"ip_assignment_mode": "STATICRANGE"} | switch}
        return self.networks[name]

    def ranges(self, network="workload"):
        return [
            (each["address"], each["count"]) for each in self.networks[network]["vsphere_network"]["address_ranges"]
        ]

    def pass_on_dns(self):
        config = {"kind": "ConfigMap", "metadata": {"namespace": VMOP, "name": "vmoperator-network-config"}}
        self.lab.patch(config, {"data": {"nameservers": " ".join(self.info["worker_DNS"])}})

    def pass_on_ranges(self, network, added):
        provider = self.lab.get({"kind": "VSphereDistributedNetwork", "metadata": {"name": network}})
        for each in added if provider else ():
            name = f"{network}-{each['address'].replace('.', '-')}"
            spec = {"startingAddress": each["address"], "addressCount": each["count"]}
            pool = {"apiVersion": self.lab.api_versions["IPPool"], "kind": "IPPool", "metadata": {"name": name}}
            self.lab.create(pool | {"spec": spec})
            provider["spec"]["ipPools"].append({"name": name})
            self.lab.patch(provider, {"spec": {"ipPools": provider["spec"]["ipPools"]}})


class VCenter(Server):
    """fault(request) gives None, an error type, "cut", "lose" (do it, then cut) or "pretend" (succeed, and do nothing)."""

    def __init__(self, folder, release=sdk.RELEASES[-1]):
        self.release, self.sites, self.requests, self.mistakes = release, [], [], []
        self.tokens, self.sessions = [], set()
        self.may_manage, self.lower_case, self.delay, self.passes_on = True, False, 0.3, True
        self.fault = self.after = lambda _request: None
        self._timers, self._lock = [], threading.Lock()
        sdk.operations(release)
        authority = trustme.CA()
        super().__init__(authority.issue_cert("127.0.0.1"), self._answer)
        self.address = self.url.removeprefix("https://")
        self.ca_file = folder / f"vcenter-{self.address.partition(':')[2]}.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self.options = {"vcenter_hostname": self.address, "vcenter_ca_cert": str(self.ca_file)}
        self.options |= {"vcenter_username": USER, "vcenter_password": PASSWORD}
        self.environment = {"VMWARE_HOST": self.address, "VMWARE_USER": USER, "VMWARE_PASSWORD": PASSWORD}

    def add(self, name, lab=None, url=None, dns=("10.0.0.53",), zones=1):
        number = len(self.sites) + 1
        address = (url or (lab.url if lab else f"127.2.0.{number}:6443")).removeprefix("https://")
        self.sites.append(Site(name, number, lab, address, dns, zones))
        return self.sites[-1]

    def settle(self):
        for timer in self._timers:
            timer.join()

    def stop(self):
        self.settle()
        super().stop()

    @property
    def writes(self):
        return [
            (each.path.removeprefix(MANAGEMENT), json.loads(each.body))
            for each in self.requests
            if each.method == "PATCH"
        ]

    @property
    def logins(self):
        return sum(each.method == "POST" for each in self.requests)

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            fault = self.fault(request)
            if fault in ("cut", "pretend"):
                return (204, b"") if fault == "pretend" else None
            try:
                if fault not in (None, "lose"):
                    raise Refused(fault)
                status, body = self._session(request) if request.path == "/api/session" else self._call(request)
            except Refused as refused:
                status = _STATUSES.get(str(refused), 400)
                body = {"error_type": str(refused), "messages": [text("The lab's vCenter refuses that.")]}
                error_type = next(iter(sdk.operations(self.release)[0]["errors"].values()))
                self.mistakes += sdk.mistakes(body, error_type, "an error")
            self.after(request)
            if self.lower_case and body:
                body = json.loads(json.dumps(body), object_hook=lambda item: {key.lower(): item[key] for key in item})
            return None if fault == "lose" else (status, body)

    def _session(self, request):
        if request.method == "DELETE":
            self.sessions.discard(request.headers.get("vmware-api-session-id"))
            return 204, b""
        if request.headers.get("Authorization") != f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}":
            raise Refused("UNAUTHENTICATED")
        self.tokens.append(secrets.token_hex(16))
        self.sessions.add(self.tokens[-1])
        return 201, self.tokens[-1]

    def _call(self, request):
        if request.headers.get("vmware-api-session-id") not in self.sessions:
            raise Refused("UNAUTHENTICATED")
        operation = sdk.operation(self.release, request.method, request.path)
        if operation is None:
            if not any(sdk.operation(release, request.method, request.path) for release in sdk.RELEASES):
                self.mistakes.append(f"No release has {request.method} {request.path}")
            raise Refused("NOT_FOUND")
        parts = request.path.split("/")[4:]
        if not self.may_manage and (request.method == "PATCH" or parts[0] == "supervisors"):
            raise Refused("UNAUTHORIZED")
        if request.method == "PATCH":
            self.mistakes += sdk.mistakes(json.loads(request.body), operation["body"], request.path)
            self._patch(self._site(parts[1]), parts[3:], json.loads(request.body))
            return 204, b""
        reply = self._read(parts)
        self.mistakes += sdk.mistakes(reply, operation["reply"], request.path)
        return 200, reply

    def _site(self, key):
        site = next((each for each in self.sites if key in (each.id, *each.clusters, *each.namespaces)), None)
        if site is None:
            raise Refused("NOT_FOUND")
        return site

    def _read(self, parts):
        match parts:
            case ["clusters"]:
                return [
                    {"cluster": cluster, "cluster_name": site.name} | self._state(site)
                    for site in self.sites
                    for cluster in site.clusters
                ]
            case ["clusters", cluster]:
                return self._site(cluster).info
            case ["clusters", cluster, "networks"]:
                return list(self._site(cluster).networks.values())
            case ["software", "clusters", cluster]:
                return self._site(cluster).software
            case ["supervisors", supervisor, "networks", "edges"]:
                return {"edges": self._site(supervisor).edges}
            case ["supervisors", "summaries"]:
                return {"items": [{"supervisor": site.id, "info": self._summary(site)} for site in self.sites]}
            case ["supervisors", supervisor, "topology"]:
                return self._site(supervisor).topology
            case ["supervisors", supervisor, "certificates"]:
                leaf = self._site(supervisor).certificate
                return {"certificates": [{"endpoint": "VIP", "tls_endpoint_certificate": leaf}]}
            case ["instances", "v2", name]:
                site = self._site(name)
                known = {"supervisor": site.id, "config_status": "RUNNING", "stats": _USE, "description": ""}
                return known | {"messages": [], "access_list": [], "storage_specs": []} | site.namespaces[name]
        raise Refused("NOT_FOUND")

    def _state(self, site):
        return {"stats": _STATS} | {key: site.info[key] for key in ("config_status", "kubernetes_status")}

    def _summary(self, site):
        endpoint = {} if self.release.startswith("8") else {"APIEndpoint": site.info["api_server_cluster_endpoint"]}
        return {"name": site.name} | self._state(site) | endpoint

    def _patch(self, site, network, body):
        if site.info["config_status"] == "REMOVING":
            raise Refused("NOT_ALLOWED_IN_CURRENT_STATE")
        if not network:
            # As the 9.1 specification has it.
            for key in ("content_libraries", "vsphere_pods_enabled", "supervisor_services_enabled"):
                site.info.pop(key, None)
            site.info |= body
            self._later(site, site.pass_on_dns)
            return
        if network[0] not in site.networks:
            raise Refused("NOT_FOUND")
        switch, sent = site.networks[network[0]]["vsphere_network"], body["vsphere_network"]
        old, new = switch["address_ranges"], sent["address_ranges"]
        subnet = IPv4Network(f"{switch['gateway']}/{switch['subnet_mask']}", strict=False)
        if any(each not in new for each in old) or any(
            switch[key] != sent[key] for key in {*sent} - {"address_ranges"}
        ):
            raise Refused("RESOURCE_IN_USE")
        every = addresses(new)
        fits = len({*every}) == len(every) and all(address in subnet for address in every)
        if switch["ip_assignment_mode"] != "STATICRANGE" or not fits:
            raise Refused("INVALID_ARGUMENT")
        switch["address_ranges"] = new
        self._later(site, lambda: site.pass_on_ranges(network[0], [each for each in new if each not in old]))

    def _later(self, site, pass_on):
        def finish():
            if site.lab and self.passes_on:
                pass_on()
            if site.info["config_status"] == "CONFIGURING":
                site.info["config_status"] = "RUNNING"

        site.info["config_status"] = "CONFIGURING"
        self._timers.append(threading.Timer(self.delay, finish))
        self._timers[-1].start()
