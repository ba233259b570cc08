"""Plays the kubelet's readiness and the parts of Cluster API that the fixes rely on."""

import contextlib
import json
import threading
import time

import urllib3

PAUSED = "cluster.x-k8s.io/paused"
FINALIZERS = {
    "MachineSet": "cluster.x-k8s.io/machineset",
    "Machine": "machine.cluster.x-k8s.io",
    "KubeadmControlPlane": "kubeadm.controlplane.cluster.x-k8s.io",
    "VSphereCluster": "vspherecluster.vmware.infrastructure.cluster.x-k8s.io",
}


def owned_by(obj, owner):
    return any(ref["uid"] == owner["metadata"]["uid"] for ref in obj["metadata"].get("ownerReferences", ()))


class StandIn:
    def __init__(self, lab):
        self.lab = lab
        self.stopped = False
        # Kinds that a test wants to see stall.
        self.idle = set()
        for kind in ("Pod", "Cluster", *FINALIZERS):
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()

    def _watch(self, kind):
        while not self.stopped:
            with contextlib.suppress(urllib3.exceptions.HTTPError, OSError):
                url = f"{self.lab.url}{self.lab.path(kind)}?watch=true"
                for line in self.lab.pool.request("GET", url, headers=self.lab.headers, preload_content=False):
                    event = json.loads(line)
                    if event["type"] in ("ADDED", "MODIFIED") and kind not in self.idle:
                        # A conflict means that a newer event follows.
                        with contextlib.suppress(AssertionError):
                            self.reconcile(event["object"])
            time.sleep(0.1)

    def resume(self):
        kinds, self.idle = self.idle, set()
        for obj in (obj for kind in kinds for obj in self.lab.list(kind)):
            with contextlib.suppress(AssertionError):
                self.reconcile(obj)

    def reconcile(self, obj):
        kind, meta, status = obj["kind"], obj["metadata"], obj.get("status", {})
        if kind == "Pod" and status.get("phase") != "Running":
            self.lab.patch(
                obj, {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}, "status"
            )
        elif kind == "Cluster" and status.get("observedGeneration", meta["generation"]) != meta["generation"]:
            self.lab.patch(obj, {"status": {"observedGeneration": meta["generation"]}}, "status")
        elif "deletionTimestamp" in meta and FINALIZERS.get(kind) in meta.get("finalizers", ()) and self._finalize(obj):
            rest = [name for name in meta["finalizers"] if name != FINALIZERS[kind]]
            self.lab.patch(obj, {"metadata": {"finalizers": rest, "resourceVersion": meta["resourceVersion"]}})

    def _finalize(self, obj):
        meta = obj["metadata"]
        if PAUSED in meta.get("annotations", {}):
            return False
        if obj["kind"] == "KubeadmControlPlane":
            return not any(owned_by(machine, obj) for machine in self.lab.list("Machine", meta["namespace"]))
        if obj["kind"] == "MachineSet":
            selector = obj["spec"]["selector"]["matchLabels"].items()
            for machine in self.lab.list("Machine", meta["namespace"]):
                adopted = (
                    not machine["metadata"].get("ownerReferences") and selector <= machine["metadata"]["labels"].items()
                )
                if adopted or owned_by(machine, obj):
                    self.lab.delete(machine)
            self._release_rollout(obj)
        return True

    def _release_rollout(self, machine_set):
        namespace = machine_set["metadata"]["namespace"]
        for pool in self.lab.list("MachineDeployment", namespace):
            for other in self.lab.list("MachineSet", namespace) if owned_by(machine_set, pool) else ():
                if owned_by(other, pool) and other["spec"]["template"]["spec"] == pool["spec"]["template"]["spec"]:
                    self.lab.patch(other, {"spec": {"replicas": pool["spec"]["replicas"]}})
