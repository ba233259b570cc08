"""Builds a Supervisor's objects as plain data. Unit tests judge them in memory; the lab serves them."""

import uuid
from datetime import datetime, timedelta, timezone

from . import schemas
from .stand_in import FINALIZERS

PUBLIC = "vmware-system-vks-public"
VMOP = "vmware-system-vmop"
LIVE_RELEASE = "v1.35.2+vmware.1-vkr.3"
DELETED_RELEASE = "v1.35.0+vmware.2-vkr.4"
HOLD = "lab.example/hold"


def ago(**delta):
    return (datetime.now(timezone.utc) - timedelta(**delta)).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(type_, status="True", reason="AsExpected", message="", since=None):
    return {
        "type": type_,
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": since or ago(days=1),
    }


def set_condition(obj, *arguments, **keywords):
    new = condition(*arguments, **keywords)
    status = obj.setdefault("status", {})
    status["conditions"] = [old for old in status.get("conditions", ()) if old["type"] != new["type"]] + [new]


def name_of(obj):
    return obj["metadata"]["name"]


def owner_reference(owner, controller=True):
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name_of(owner),
        "uid": owner["metadata"]["uid"],
    }
    return reference | ({"controller": True} if controller else {})


def give(obj, *owners):
    obj["metadata"]["ownerReferences"] = [
        owner_reference(owner, controller=not index) for index, owner in enumerate(owners)
    ]


def annotate(obj, key, value=""):
    obj["metadata"].setdefault("annotations", {})[key] = value


def terminate(obj):
    """Held by a finalizer that nothing removes."""
    obj["metadata"] |= {"deletionTimestamp": ago(hours=3), "finalizers": [HOLD]}


class World:
    """Starts as a healthy Supervisor without clusters."""

    def __init__(self, generation="v1beta2", vm_version=None):
        self.generation = generation
        self.api_versions = schemas.custom_kinds(generation, vm_version) | schemas.BUILT_IN
        self.objects = []
        self.loaded = set()
        self.cluster_count = 0
        self.config = self.add(
            "ConfigMap",
            VMOP,
            "vmoperator-network-config",
            data={"nameservers": "10.0.0.53", "ntpservers": "10.0.0.123"},
        )
        self.operator = self.deployment(VMOP, "vmware-system-vmop-controller-manager", replicas=2)
        self.validator = self.deployment(VMOP, "vmware-system-vmop-web-console-validator")
        self.package = self.add(
            "PackageInstall",
            "vmware-system-supervisor-services",
            "svc-tkg.vsphere.vmware.com",
            status={"version": "3.6.1-embedded+v1.35"},
        )
        self.release = self.kubernetes_release(LIVE_RELEASE)
        self.antrea, self.antrea_definition = self.addon_release(LIVE_RELEASE, "2.5.2+vmware.2-tkg.1")

    @classmethod
    def for_lab(cls, lab):
        return cls(lab.generation, lab.vm_version)

    def add(self, kind, namespace, name, owner=None, labels=None, annotations=None, **body):
        meta = {"name": name, "uid": str(uuid.uuid4()), "resourceVersion": "1", "creationTimestamp": ago(days=30)}
        optional = {
            "namespace": namespace,
            "labels": labels,
            "annotations": annotations,
            "generation": None if kind in ("ConfigMap", "Secret", "Event") else 1,
            "finalizers": [FINALIZERS[kind]] if kind in FINALIZERS else None,
            "ownerReferences": owner and [owner_reference(owner)],
        }
        obj = {
            "apiVersion": self.api_versions[kind],
            "kind": kind,
            "metadata": meta | {k: v for k, v in optional.items() if v},
            **body,
        }
        self.objects.append(obj)
        return obj

    def remove(self, *objects):
        self.objects = [obj for obj in self.objects if not any(obj is other for other in objects)]

    def all(self, kind):
        return [obj for obj in self.objects if obj["kind"] == kind]

    def find(self, kind, namespace, name):
        return next(
            (obj for obj in self.all(kind) if (obj["metadata"].get("namespace"), name_of(obj)) == (namespace, name)),
            None,
        )

    def deployment(self, namespace, name, replicas=1):
        pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "manager", "image": "none"}]}}
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "strategy": strategy, "template": pod}
        spec |= {"progressDeadlineSeconds": 600, "revisionHistoryLimit": 10}
        counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), replicas)
        return self.add("Deployment", namespace, name, spec=spec, status=counts)

    def kubernetes_release(
        self, version, kind="KubernetesRelease", packages=("antrea.tanzu.vmware.com.2.5.2+vmware.2-tkg.1",)
    ):
        spec = {
            "version": version,
            "kubernetes": {"version": version.partition("-vkr")[0]},
            "bootstrapPackages": [{"name": name} for name in packages],
        }
        return self.add(kind, None, version.replace("+", "---"), spec=spec)

    def addon_release(self, kubernetes_version=DELETED_RELEASE, package_version="2.4.3+vmware.1-tkg.1", addon="antrea"):
        """By default an orphan. Returns the release and its definition, which releases of one package share."""
        package = f"{addon}.tanzu.vmware.com"
        name = f"{package}.{package_version.replace('+', '---')}"
        definition = self.find("AddonConfigDefinition", PUBLIC, name) or self.add(
            "AddonConfigDefinition", PUBLIC, name, spec={"schema": {}}
        )
        spec = {
            "addonRef": {"name": addon},
            "version": package_version,
            "package": {"refName": package, "version": package_version},
            "addonConfigDefinitionRef": {"name": name, "namespace": PUBLIC},
        }
        release = f"{package}-{package_version.replace('+', '-')}---{kubernetes_version.replace('+', '-')}"
        return self.add("AddonRelease", PUBLIC, release, spec=spec), definition

    def address_pool(self, size=250):
        """The distributed switch's one pool, which all its clusters share."""
        if not (pool := self.find("IPPool", None, "workload-pool")):
            pool = self.add(
                "IPPool", None, "workload-pool", spec={"startingAddress": "10.64.0.1", "addressCount": size}
            )
            self.add(
                "VSphereDistributedNetwork",
                None,
                "workload",
                spec={"ipAssignmentMode": "staticpool", "ipPools": [{"name": "workload-pool"}]},
            )
        return pool

    def warning_event(self, namespace, name, message):
        involved = {"kind": "VirtualMachine", "namespace": namespace, "name": name}
        return self.add(
            "Event",
            namespace,
            f"{name}.1",
            type="Warning",
            reason="CreateOrUpdateFailure",
            message=message,
            involvedObject=involved,
        )
