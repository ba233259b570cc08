"""The lab's API server with one line of the real managers, their CRDs and their webhooks."""

import base64
import socket
from contextlib import suppress

import yaml
from lab import schemas, seeding
from lab.releases import offer
from lab.server import Lab, eventually, free_port
from lab.world import World

from . import builds
from .infrastructure import Infrastructure
from .manifests import RELEASES

FEATURES = {"feature_gates": "ClusterTopology=true"}
NO_MIGRATION = {"skip_crd_migration_phases": "StorageVersionMigration,CleanupManagedFields"}
FIXED_INTERFACES = "size(object.spec.network.interfaces) == size(oldObject.spec.network.interfaces)"


def _documents(folder, pattern):
    files = sorted(folder.glob(pattern))
    return [document for file in files for document in yaml.load_all(file.read_text(), yaml.CSafeLoader) if document]


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Supervisor(Lab):
    def __init__(self, line):
        self.line, self.minor = line, int(line.partition(".")[2])
        super().__init__("v1beta2" if self.minor >= 11 else "v1beta1")
        self._managers = {name: (builds.manager(line, name), free_port()) for name in builds.MANAGERS}

    def _client_config(self, port, path):
        return {
            "url": f"https://127.0.0.1:{port}{path}",
            "caBundle": base64.b64encode(self.ca_file.read_bytes()).decode(),
        }

    def _definitions(self):
        real = [
            self._served_by(crd, port)
            for folder, port in self._managers.values()
            for crd in _documents(folder, "config/crd/bases/*.yaml")
        ]
        for crd in _documents(self._managers["vsphere"][0], "supervisor-crds/*.yaml"):
            # Nothing here could convert between VM Operator's versions.
            crd["spec"]["versions"] = [version for version in crd["spec"]["versions"] if version["storage"]]
            real.append(crd)
        stored = {
            crd["spec"]["names"]["kind"]: f"{crd['spec']['group']}/{version['name']}"
            for crd in real
            for version in crd["spec"]["versions"]
            if version["storage"]
        }
        others = [schemas.open_definition(kind, version) for kind, version in self.custom.items() if kind not in stored]
        self.api_versions |= stored
        return real + others

    def _served_by(self, crd, port):
        """Adds what kustomize would."""
        versions = crd["spec"]["versions"] = [version for version in crd["spec"]["versions"] if version["served"]]
        contracts = {"v1beta1", "v1beta2"} & {version["name"] for version in versions}
        crd["metadata"]["labels"] = {f"cluster.x-k8s.io/{name}": name for name in contracts}
        if len(versions) > 1:
            webhook = {"clientConfig": self._client_config(port, "/convert"), "conversionReviewVersions": ["v1"]}
            crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        return crd

    def _start_controllers(self):
        # Cluster API 1.10 began to refuse the edit that makes duplicates. This user stands for an older release.
        self.unchecked_user = self.identity([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
        self._seed()
        self._start_garbage_collector()
        for name, (folder, port) in self._managers.items():
            self._start_manager(name, folder, port)
            for configuration in _documents(folder, "config/webhook/manifests.yaml"):
                self._register(configuration, name, port)
        eventually(lambda: self._ready() and all(_listens(port) for _folder, port in self._managers.values()), 180)
        self.stand_in = Infrastructure(self)

    def _start_manager(self, name, folder, port):
        flags = FEATURES if name in ("core", "control-plane") else {}
        if name == "core" and self.minor >= 10:
            # As on a Supervisor, whose classes need it. Without it, a before-upgrade annotation holds nothing.
            flags = {"feature_gates": f"{flags['feature_gates']},RuntimeSDK=true"}
        if name == "vsphere":
            flags = {"network_provider": "NSX", "credentials_file": self.file("credentials.yaml", "{}")}
        self.spawn(
            folder / "manager", name, {"POD_NAMESPACE": "default"}, kubeconfig=self.kubeconfig("lab"), webhook_port=port,
            webhook_cert_dir=self.folder, health_addr=f"127.0.0.1:{free_port()}", diagnostics_address=0,
            leader_elect="false", kube_api_qps=200, kube_api_burst=300, **flags, **NO_MIGRATION if self.minor >= 11 else {},
        )  # fmt: skip

    def _register(self, configuration, manager, port):
        configuration["metadata"] = {"name": manager}
        for hook in configuration["webhooks"]:
            hook["clientConfig"] = self._client_config(port, hook["clientConfig"]["service"]["path"])
            hook["timeoutSeconds"] = 30
            if configuration["kind"].startswith("Validating"):
                exempt = f"!request.userInfo.username.endsWith(':{self.unchecked_user}')"
                hook["matchConditions"] = [{"name": "checked-users", "expression": exempt}]
        self.create(configuration)

    def _seed(self):
        """What the vSphere provider expects of a Supervisor, and VM Operator's own objects."""
        self.world = world = World.for_lab(self)
        world.remove(world.validator)
        world.add("ConfigMap", "vmware-system-nsx", "nsx-ncp-version-config", data={"version": "4.1.2"})
        for version in RELEASES:
            offer(world, version, [("photon", "5")])
        seeding.through_the_api(self, world)
        balancer = {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "kube-apiserver-lb-svc", "namespace": "kube-system"},
            "spec": {"type": "LoadBalancer", "ports": [{"port": 6443}]},
        }
        self.create(balancer)
        self.has_status.add("Service")
        # It is copied into each guest's Endpoints, which may not hold a loopback address. Nothing connects to it.
        self.patch(balancer, {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}, "status")

        admission = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "fixed-interfaces"}}
        vms = {"apiGroups": ["vmoperator.vmware.com"], "apiVersions": ["*"], "resources": ["virtualmachines"]}
        policy = {
            "matchConstraints": {"resourceRules": [vms | {"operations": ["UPDATE"]}]},
            "validations": [{"expression": FIXED_INTERFACES, "message": "a VM's interfaces cannot change"}],
        }
        self.create(admission | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
        binding = {"policyName": "fixed-interfaces", "validationActions": ["Deny"]}
        self.create(admission | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
