"""Plays the kubelet's readiness and the parts of Cluster API that the fixes rely on, as make conformance shows them."""

import contextlib
import itertools
import threading
import traceback

PAUSED = "cluster.x-k8s.io/paused"
FINALIZERS = {
    "MachineSet": "cluster.x-k8s.io/machineset",
    "Machine": "machine.cluster.x-k8s.io",
    "KubeadmControlPlane": "kubeadm.controlplane.cluster.x-k8s.io",
    "VSphereCluster": "vspherecluster.vmware.infrastructure.cluster.x-k8s.io",
}
TOPOLOGY_FINALIZER = "machineset.topology.cluster.x-k8s.io"
BLOCKED_DRAIN = (
    "Drain not completed yet:\n"
    "* Pod default/app0: cannot evict pod as it would violate the pod's disruption budget. "
    "The disruption budget app0 needs 1 healthy pods and has 1 currently"
)


def owned_by(obj, owner):
    return any(ref["uid"] == owner["metadata"]["uid"] for ref in obj["metadata"].get("ownerReferences", ()))


def is_terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def _controller_reference(owner):
    identity = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True} | identity


def _templates(holder):
    spec = holder["spec"]["template"]["spec"]
    return spec["infrastructureRef"], spec["bootstrap"]["configRef"]


class StandIn:
    def __init__(self, lab):
        self.lab = lab
        self.stopped = False
        # Kinds that a test wants to see stall.
        self.idle = set()
        # Names of Machines with a pod that cannot be evicted.
        self.undrainable = set()
        self._building = threading.Lock()
        self._working = {kind: threading.Lock() for kind in ("Pod", "Cluster", "MachineDeployment", *FINALIZERS)}
        self._wiped_at_revision = 0
        for kind in self._working:
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()

    def _watch(self, kind):
        for event, obj in self.lab.watch(kind, lambda: self.stopped):
            with self._working[kind]:
                is_wiped = int(obj["metadata"]["resourceVersion"]) <= self._wiped_at_revision
                if event != "DELETED" and kind not in self.idle and not is_wiped:
                    self.reconcile(obj)

    def start_over(self, wipe):
        """The next objects have the same names, so work under way ends before the wipe, and queued work is dropped."""
        with contextlib.ExitStack() as held:
            for lock in self._working.values():
                held.enter_context(lock)
            self._wiped_at_revision = wipe()
            self.idle.clear()
            self.undrainable.clear()

    def resume(self):
        kinds, self.idle = self.idle, set()
        self.catch_up(*kinds)

    def catch_up(self, *kinds):
        for obj in (obj for kind in kinds for obj in self.lab.list(kind)):
            self.reconcile(obj)

    def reconcile(self, obj):
        """After a conflict a newer event follows. Any object can be deleted in the middle of this."""
        try:
            self._reconcile(obj)
        except Exception:
            with contextlib.suppress(OSError), (self.lab.folder / "stand-in.log").open("a") as log:
                traceback.print_exc(file=log)

    def _reconcile(self, obj):
        kind, meta, status = obj["kind"], obj["metadata"], obj.get("status", {})
        # Seeded objects stay as they are seeded. Only an edit sets a controller going.
        edited = meta.get("generation", 1) > 1
        if kind == "Pod" and status.get("phase") != "Running":
            running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self.lab.patch(obj, {"status": running}, "status")
        elif kind == "Cluster" and status.get("observedGeneration", meta["generation"]) != meta["generation"]:
            self._hand_down_sizes(obj)
            self._take_up_references(obj)
            self.lab.patch(obj, {"status": {"observedGeneration": meta["generation"]}}, "status")
        elif is_terminating(obj):
            self._drop_finalizers(obj)
        elif kind == "KubeadmControlPlane" and meta.get("annotations") and PAUSED not in meta["annotations"]:
            self._take_key_pairs(obj)
            if status.get("replicas") == 0:
                self.lab.patch(obj, {"status": {"replicas": len(self._owned("Machine", obj))}}, "status")
        elif kind == "MachineDeployment" and edited:
            self._shrink(obj)
            self._start_upgrade(obj)
        elif kind == "MachineSet" and edited:
            self._build(obj)

    def _find(self, kind, near, name):
        served = kind in self.lab.api_versions
        return served and self.lab.get(
            {"kind": kind, "metadata": {"namespace": near["metadata"]["namespace"], "name": name}}
        )

    def _owned(self, kind, owner):
        return [obj for obj in self.lab.list(kind, owner["metadata"]["namespace"]) if owned_by(obj, owner)]

    def _take_key_pairs(self, control_plane):
        """Any annotation wakes a control plane. A change of the Cluster's reference does not."""
        cluster = control_plane["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"]
        for suffix in ("ca", "etcd", "sa", "proxy") if self._owned("Machine", control_plane) else ():
            secret = self._find("Secret", control_plane, f"{cluster}-{suffix}")
            if secret and not owned_by(secret, control_plane):
                self.lab.patch(secret, {"metadata": {"ownerReferences": [_controller_reference(control_plane)]}})

    def _take_up_references(self, cluster):
        """A Cluster without an endpoint gets that of its VSphereCluster, and its topology can reconcile again."""
        spec = cluster["spec"]
        if "controlPlaneEndpoint" not in spec and "infrastructureRef" in spec:
            infrastructure = self._find("VSphereCluster", cluster, spec["infrastructureRef"]["name"])
            if endpoint := infrastructure and infrastructure["spec"].get("controlPlaneEndpoint"):
                conditions = [each for each in cluster["status"]["conditions"] if each["reason"] != "ReconcileFailed"]
                self.lab.patch(cluster, {"status": {"conditions": conditions}}, "status")
                self.lab.patch(cluster, {"spec": {"controlPlaneEndpoint": endpoint}})

    def _hand_down_sizes(self, cluster):
        """Not to a pool that waits for the topology's version."""
        topology = cluster["spec"].get("topology", {})
        sizes = {
            entry["name"]: entry.get("replicas") for entry in topology.get("workers", {}).get("machineDeployments", ())
        }
        for pool in self._owned("MachineDeployment", cluster):
            size = sizes.get(pool["metadata"]["labels"]["topology.cluster.x-k8s.io/deployment-name"])
            if (
                size not in (None, pool["spec"]["replicas"])
                and pool["spec"]["template"]["spec"]["version"] == topology["version"]
            ):
                self.lab.patch(pool, {"spec": {"replicas": size}})

    def _shrink(self, pool):
        for machine_set in self._owned("MachineSet", pool):
            size = pool["spec"]["replicas"]
            if machine_set["spec"]["replicas"] > size:
                self.lab.patch(machine_set, {"spec": {"replicas": size}})
                for machine in self._owned("Machine", machine_set)[size:]:
                    self.lab.delete(machine)

    def _start_upgrade(self, pool):
        """The control plane is given the version once no Machine of the pool differs from the pool."""
        cluster = self._find("Cluster", pool, pool["spec"]["clusterName"])
        machines = [machine for owner in self._owned("MachineSet", pool) for machine in self._owned("Machine", owner)]
        if cluster and {machine["spec"]["version"] for machine in machines} == {
            pool["spec"]["template"]["spec"]["version"]
        }:
            control_plane = self._find("KubeadmControlPlane", pool, cluster["spec"]["controlPlaneRef"]["name"])
            self.lab.patch(control_plane, {"spec": {"version": cluster["spec"]["topology"]["version"]}})

    def _build(self, machine_set):
        """A set that has its templates builds the Machines that it lacks, and they join at once."""
        with self._building:
            machine_set = self.lab.get(machine_set)
            if not machine_set or is_terminating(machine_set):
                return
            if not all(self._find(ref["kind"], machine_set, ref["name"]) for ref in _templates(machine_set)):
                return
            template, meta = machine_set["spec"]["template"], machine_set["metadata"]
            taken = {machine["metadata"]["name"] for machine in self._owned("Machine", machine_set)}
            names = (name for number in itertools.count() if (name := f"{meta['name']}-new{number}") not in taken)
            for name in itertools.islice(names, max(0, machine_set["spec"]["replicas"] - len(taken))):
                owned = {"ownerReferences": [_controller_reference(machine_set)], "finalizers": [FINALIZERS["Machine"]]}
                metadata = {
                    "name": name,
                    "namespace": meta["namespace"],
                    "labels": template["metadata"]["labels"],
                } | owned
                machine = {"apiVersion": machine_set["apiVersion"], "kind": "Machine", "metadata": metadata}
                self.lab.create(machine | {"spec": template["spec"]})
                self.lab.patch(machine, {"status": {"nodeRef": {"name": name}}}, "status")

    def _drop_finalizers(self, obj):
        meta = obj["metadata"]
        held = meta.get("finalizers", [])
        if PAUSED in meta.get("annotations", {}):
            return
        done = [name for name in held if name == FINALIZERS.get(obj["kind"]) and self._finalize(obj)]
        if TOPOLOGY_FINALIZER in held and all(ref["kind"] in self.lab.api_versions for ref in _templates(obj)):
            done.append(TOPOLOGY_FINALIZER)
        if done:
            rest = [name for name in held if name not in done]
            self.lab.patch(obj, {"metadata": {"finalizers": rest, "resourceVersion": meta["resourceVersion"]}})
            for owner in meta.get("ownerReferences", ()) if obj["kind"] == "Machine" else ():
                if owner["kind"] == "MachineSet" and "MachineSet" not in self.idle:
                    self._build(
                        {"kind": "MachineSet", "metadata": {"namespace": meta["namespace"], "name": owner["name"]}}
                    )

    def _finalize(self, obj):
        meta = obj["metadata"]
        if obj["kind"] == "KubeadmControlPlane":
            return not self._owned("Machine", obj)
        if obj["kind"] == "Machine" and meta["name"] in self.undrainable:
            draining = {"type": "DrainingSucceeded", "status": "False", "reason": "Draining", "message": BLOCKED_DRAIN}
            self.lab.patch(
                obj,
                {"status": {"conditions": [draining | {"lastTransitionTime": meta["deletionTimestamp"]}]}},
                "status",
            )
            return False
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
        for pool in self.lab.list("MachineDeployment", machine_set["metadata"]["namespace"]):
            for other in self._owned("MachineSet", pool) if owned_by(machine_set, pool) else ():
                if other["spec"]["template"]["spec"] == pool["spec"]["template"]["spec"]:
                    self.lab.patch(other, {"spec": {"replicas": pool["spec"]["replicas"]}})
