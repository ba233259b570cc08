"""Starts etcd, kube-apiserver and kube-controller-manager, and gives tests a view of their state and audit log."""

import base64
import contextlib
import copy
import json
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import trustme
import urllib3
import yaml

from . import programs, schemas, seeding
from .resolver import Resolver
from .stand_in import StandIn, owned_by
from .web import Server

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["lab", "system:apiserver"]},
        {"level": "RequestResponse", "resources": [{"group": "", "resources": ["secrets"]}]},
        {"level": "Metadata", "verbs": ["get", "list", "watch"]},
        {"level": "Request"},
    ],
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s: {condition}"
        time.sleep(pause)
    return result


class Lab:
    def __init__(self, generation, vm_version=None, without=(), controllers=True):
        """without: API groups that this Supervisor does not serve."""
        self.generation, self.vm_version = generation, vm_version
        custom = schemas.custom_kinds(generation, vm_version)
        self.custom = {kind: version for kind, version in custom.items() if version.split("/")[0] not in without}
        self.api_versions = self.custom | schemas.BUILT_IN
        self._controllers = controllers
        # By their logs.
        self._processes = {}
        self._webhook = self._resolver = self.stand_in = None
        self._audit_start = 0
        # Each gets an AdmissionReview's request and may return the reason for a denial.
        self.admission = []
        self.namespaces = set()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="vks-lab-"))
        try:
            self._start_api_server()
            self._define_kinds()
            self._create_identities()
            if self._controllers:
                self._start_controllers()
                self._resolver = Resolver(self)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_exception):
        if self.stand_in:
            self.stand_in.stopped = True
        for server in filter(None, (self._webhook, self._resolver)):
            server.stop()
        for process in reversed(list(self._processes.values())):
            process.kill()
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def file(self, name, content):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.folder / name

    def spawn(self, program, log_name=None, environment=None, **flags):
        command = [program, *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
        environment = {"GOGC": "300"} | (environment or {})
        path = self.folder / f"{log_name or program.name}.log"
        with path.open("w") as log:
            self._processes[path] = subprocess.Popen(
                command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, env=environment
            )

    def _start_api_server(self):
        self.authority = trustme.CA()
        self.certificate = self.authority.issue_cert("127.0.0.1", "kubernetes")
        self.ca_file = self.file("ca.pem", self.authority.cert_pem.bytes())
        key = self.file("tls.key", self.certificate.private_key_pem.bytes())
        self.tokens = {name: secrets.token_hex(16) for name in ("lab", "admin")}
        self.headers = {"Authorization": f"Bearer {self.tokens['lab']}", "Content-Type": "application/json"}
        self.pool = urllib3.PoolManager(ca_certs=str(self.ca_file), maxsize=32, retries=False)
        self.etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.spawn(
            programs.kubernetes() / "etcd", data_dir=self.folder / "etcd", listen_client_urls=self.etcd, advertise_client_urls=self.etcd,
            listen_peer_urls=peer, initial_advertise_peer_urls=peer, initial_cluster=f"default={peer}",
            unsafe_no_fsync="true", max_txn_ops=1000, max_request_bytes=2**25,
        )  # fmt: skip
        self.spawn(
            programs.kubernetes() / "kube-apiserver", etcd_servers=self.etcd, bind_address="127.0.0.1", advertise_address="127.0.0.1", secure_port=port,
            tls_cert_file=self.file("tls.crt", self.certificate.cert_chain_pems[0].bytes()), tls_private_key_file=key,
            client_ca_file=self.ca_file, authorization_mode="RBAC", endpoint_reconciler_type="none",
            token_auth_file=self.file("tokens.csv", "".join(f"{t},{n},{n},system:masters\n" for n, t in self.tokens.items())),
            service_account_key_file=key, service_account_signing_key_file=key, service_account_issuer="https://lab",
            service_cluster_ip_range="10.96.0.0/24", disable_admission_plugins="ServiceAccount",
            audit_policy_file=self.file("audit.json", json.dumps(AUDIT_POLICY)), audit_log_path=self.folder / "audit.log",
            audit_log_maxsize=10000, enable_priority_and_fairness="false",
        )  # fmt: skip
        eventually(self._ready, 120)

    def _ready(self):
        for log, process in self._processes.items():
            assert process.poll() is None, log.read_text()[-2000:]
        try:
            return self.call("GET", "/readyz", check=False, raw=True).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _definitions(self):
        return schemas.definitions(self.generation, self.custom)

    def _define_kinds(self):
        self.has_status = {"Deployment"}
        for crd in self._definitions():
            self.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
            if "status" in crd["spec"]["versions"][0].get("subresources", {}):
                self.has_status.add(crd["spec"]["names"]["kind"])
        self.custom = {kind: self.api_versions[kind] for kind in self.custom}
        for kind, version in self.custom.items():
            eventually(
                lambda k=kind, v=version: (
                    f'"{k}"' in self.call("GET", f"/apis/{v}", check=False, raw=True).data.decode()
                )
            )
            eventually(lambda k=kind: self.call("GET", self.path(k), check=False))

    def _create_identities(self):
        for name in ("read-only", "remediate"):
            for obj in yaml.safe_load((programs.ROOT / "rbac" / f"{name}.yml").read_text())["items"]:
                self.create(obj)
        for name in ("reader", "remediator"):
            self.tokens[name] = self.token_for(name)

    def token_for(self, account, seconds=36000):
        path = f"/api/v1/namespaces/vks-remediation/serviceaccounts/{account}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": seconds}})["status"]["token"]

    def identity(self, rules, namespaces=()):
        """A new identity with these RBAC rules, in those namespaces or everywhere."""
        name, rbac = f"user-{secrets.token_hex(4)}", {"apiVersion": "rbac.authorization.k8s.io/v1"}
        self.create(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": "vks-remediation"}}
        )
        self.create(rbac | {"kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
        for namespace in namespaces or [None]:
            binding = {
                "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
                "metadata": {"name": name, "namespace": namespace},
                "roleRef": {"kind": "ClusterRole", "name": name, "apiGroup": "rbac.authorization.k8s.io"},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "vks-remediation"}],
            }
            self.create(rbac | binding)
        self.tokens[name] = self.token_for(name)
        return name

    def _start_controllers(self):
        self._webhook = Server(self.certificate, self._review)
        groups = sorted({version.split("/")[0] for version in self.custom.values()})
        hook = {
            "name": "lab.validating.vmware.com",
            "clientConfig": {
                "url": self._webhook.url,
                "caBundle": base64.b64encode(self.ca_file.read_bytes()).decode(),
            },
            "rules": [
                {"apiGroups": [*groups, "apps", ""], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
            ],
            "matchConditions": [
                {"name": "not-the-lab", "expression": "!(request.userInfo.username in ['lab', 'system:apiserver'])"}
            ],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        configuration = {"metadata": {"name": "lab"}, "webhooks": [hook]}
        self.call("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", configuration)
        self._start_garbage_collector()
        self.stand_in = StandIn(self)
        # An object whose owner never existed goes once the garbage collector runs.
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"}
        canary = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "canary", "namespace": "default", "ownerReferences": [owner]},
        }
        self.create(canary)
        eventually(lambda: not self.get(canary), 120)

    def _start_garbage_collector(self):
        self.spawn(
            programs.kubernetes() / "kube-controller-manager", kubeconfig=self.kubeconfig("lab"), leader_elect="false",
            controllers="garbagecollector,deployment,replicaset", secure_port=0, kube_api_qps=1000, kube_api_burst=1000,
        )  # fmt: skip

    def _review(self, http_request):
        request = json.loads(http_request.body)["request"]
        denial = next(filter(None, (rule(request) for rule in (self._release_in_use, *self.admission))), None)
        response = {"uid": request["uid"], "allowed": not denial} | (
            {"status": {"code": 403, "message": denial}} if denial else {}
        )
        return 200, {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

    def _release_in_use(self, request):
        deleting = (request["operation"], request["kind"]["kind"]) == ("DELETE", "AddonRelease")
        return (
            "the release is in use"
            if deleting and f'"{request["name"]}"' in json.dumps(self.list("ClusterAddon"))
            else None
        )

    def deny(self, operation, kind, name=None):
        def rule(request):
            fits = (request["operation"], request["kind"]["kind"]) == (operation, kind) and name in (
                None,
                request.get("name"),
            )
            return "not allowed here" if fits else None

        self.admission.append(rule)

    def kubeconfig_data(self, identity="remediator", server=None, name="lab"):
        cluster = {
            "server": server or self.url,
            "certificate-authority-data": base64.b64encode(self.ca_file.read_bytes()).decode(),
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": self.tokens[identity]}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }

    def kubeconfig(self, identity="remediator", server=None, name="lab"):
        return str(
            self.file(
                f"kubeconfig-{secrets.token_hex(4)}", yaml.safe_dump(self.kubeconfig_data(identity, server, name))
            )
        )

    def call(self, method, path, body=None, content_type=None, check=True, raw=False):
        headers = self.headers | ({"Content-Type": content_type} if content_type else {})
        response = self.pool.request(method, self.url + path, body=json.dumps(body) if body else None, headers=headers)
        assert response.status < 300 or not check, f"{method} {path}: {response.data.decode()}"
        return response if raw else json.loads(response.data) if response.status < 300 else None

    def path(self, kind, namespace=None, name=None, api_version=None):
        api_version = api_version or self.api_versions[kind]
        parts = [
            "api" if api_version == "v1" else "apis",
            api_version,
            namespace and f"namespaces/{namespace}",
            schemas.plural(kind),
            name,
        ]
        return "/" + "/".join(filter(None, parts))

    def _path_of(self, obj):
        return self.path(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"])

    def create(self, obj):
        path = self.path(obj["kind"], obj["metadata"].get("namespace"), api_version=obj["apiVersion"])
        return self.call("POST", f"{path}?fieldValidation=Strict", obj)

    def get(self, obj):
        return self.call("GET", self._path_of(obj), check=False)

    def list(self, kind, namespace=None):
        items = self.call("GET", self.path(kind, namespace))["items"]
        return [item | {"kind": kind, "apiVersion": self.api_versions[kind]} for item in items]

    def watch(self, kind, stopped, namespace=None):
        """Gives the type and the object of each event."""
        url = f"{self.url}{self.path(kind, namespace)}?watch=true&resourceVersion=0&timeoutSeconds=86400"
        while not stopped():
            with contextlib.suppress(urllib3.exceptions.HTTPError, OSError):
                for line in self.pool.request("GET", url, headers=self.headers, preload_content=False):
                    event = json.loads(line)
                    if event.get("type") in ("ADDED", "MODIFIED", "DELETED"):
                        yield event["type"], event["object"]
            time.sleep(0.1)

    def patch(self, obj, change, subresource=None):
        path = self._path_of(obj) + (
            f"/{subresource}" if subresource in ("status",) and obj["kind"] in {*self.has_status, "Pod"} else ""
        )
        return self.call("PATCH", f"{path}?fieldValidation=Strict", change, "application/merge-patch+json")

    def delete(self, obj):
        self.call("DELETE", self._path_of(obj), check=False)

    def load(self, world, validate=True):
        """Creates the world's objects that are not there yet. Without validate they go straight into etcd."""
        (seeding.through_the_api if validate else seeding.into_etcd)(self, world)
        for deployment in world.all("Deployment") if self._controllers and "Pod" not in self.stand_in.idle else ():
            if deployment["spec"]["replicas"] and not deployment["spec"].get("paused"):
                self._until_rolled_out(deployment)
        self.forget_audit()
        return world

    def _until_rolled_out(self, deployment):
        try:
            eventually(lambda: self._rolled_out(self.get(deployment)), 30)
        except AssertionError:
            # The controller can wait minutes for a pod of a wiped set of the same name. A deletion makes it forget.
            for replica_set in self.list("ReplicaSet", deployment["metadata"]["namespace"]):
                if owned_by(replica_set, deployment):
                    self.delete(replica_set)
            eventually(lambda: self._rolled_out(self.get(deployment)))

    @staticmethod
    def _rolled_out(deployment):
        status = deployment["status"]
        return (
            status.get("observedGeneration")
            and status.get("availableReplicas") == status.get("replicas") == deployment["spec"]["replicas"]
        )

    def reset(self):
        self.admission.clear()
        if self.stand_in:
            self.stand_in.start_over(lambda: seeding.wipe(self))
        else:
            seeding.wipe(self)

    def state(self):
        """The objects that a fix could touch or destroy, by (kind, namespace, name)."""
        kinds = [*self.custom, "ConfigMap", "Secret", "Deployment"]
        objects = (obj for kind in kinds for obj in self.list(kind))
        return {
            seeding.key_of(obj): copy.deepcopy(obj)
            for obj in objects
            if obj["metadata"].get("namespace") not in ("kube-system", "vks-remediation")
        }

    def has_garbage(self):
        """Whether the garbage collector has yet to take an object whose owner is gone."""
        objects = self.state().values()
        alive = {obj["metadata"]["uid"] for obj in objects}
        return any(owner["uid"] not in alive for obj in objects for owner in obj["metadata"].get("ownerReferences", ()))

    def forget_audit(self):
        self._audit_start = (self.folder / "audit.log").stat().st_size

    def audit(self):
        with (self.folder / "audit.log").open("rb") as log:
            log.seek(self._audit_start)
            return [json.loads(line) for line in log if line.endswith(b"\n")]

    def write_events(self, dry_run=False):
        def is_dry(event):
            # The server takes a delete's options from its body alone.
            return (
                bool(event.get("requestObject", {}).get("dryRun"))
                if event["verb"] == "delete"
                else "dryRun=All" in event["requestURI"]
            )

        events = (event for event in self.audit() if event["verb"] not in ("get", "list", "watch"))
        return [event for event in events if "/selfsubject" not in event["requestURI"] and is_dry(event) == dry_run]

    def writes(self, dry_run=False):
        """Every write that was sent, whether or not it succeeded, as (verb, resource, name)."""
        return [
            (event["verb"], event["objectRef"]["resource"], event["objectRef"].get("name"))
            for event in self.write_events(dry_run)
        ]
