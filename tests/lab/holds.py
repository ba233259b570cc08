"""Each thing that a person can set so that Cluster API does not finish: how it is set, and what names it."""

from .guest import NEXT_VERSION
from .world import ago, annotate, set_condition, terminate

PAUSED = "cluster.x-k8s.io/paused"


def on_delete(guest):
    strategy = {"strategy": {"type": "OnDelete"}}
    guest.pool["spec"] |= {"rollout": strategy} if guest.new else strategy


def own_pool(guest):
    guest.topology["workers"]["machineDeployments"].clear()
    guest.pool["metadata"]["labels"] = dict(guest.labels)


def paused_provider(guest):
    name = guest.machines[-1]["spec"]["infrastructureRef"]["name"]
    guest.provider = guest.world.find("VSphereMachine", guest.namespace, name) or guest.add(
        "VSphereMachine", name, spec={}
    )
    annotate(guest.provider, PAUSED)


def deferring(key):
    return lambda guest: guest.topology["workers"]["machineDeployments"][0].update(
        metadata={"annotations": {f"topology.cluster.x-k8s.io/{key}": ""}}
    )


def not_begun(guest):
    guest.topology["version"] = NEXT_VERSION
    set_condition(guest.cluster, "TopologyReconciled", "False", "ClusterUpgrading", since=ago(hours=5))


def at_the_pool(guest):
    guest.halfway()


def at_the_machine(guest):
    terminate(guest.halfway().machines[-1])
    terminate(getattr(guest, "provider", guest.machines[-1]))


def at_the_hook(guest):
    at_the_machine(guest)
    set_condition(guest.machines[-1], "Deleting", "True", "WaitingForPreDrainHook", since=ago(hours=3))


def deletion_hook(stage):
    return lambda guest: annotate(guest.machines[-1], f"{stage}.delete.hook.machine.cluster.x-k8s.io/backup", "agent")


# How it is set, where the rollout then stops, and what both readiness and the diagnosis say.
HOLDS = {
    "before-upgrade": (
        lambda guest: annotate(guest.cluster, "before-upgrade.hook.cluster.cluster.x-k8s.io/change"), not_begun, "before-upgrade.hook",
    ),
    "paused control plane": (lambda guest: annotate(guest.control_plane, PAUSED), not_begun, "KubeadmControlPlane"),
    "paused pool": (lambda guest: guest.pool["spec"].update(paused=True), at_the_pool, "MachineDeployment c-np0"),
    "paused set": (lambda guest: annotate(guest.current_set, PAUSED), at_the_pool, "MachineSet c-np0-now"),
    "paused machine": (lambda guest: annotate(guest.machines[-1], PAUSED), at_the_machine, "paused"),
    "paused provider": (paused_provider, at_the_machine, "VSphereMachine"),
    "pre-drain": (deletion_hook("pre-drain"), at_the_hook, "backup=agent"),
    "pre-terminate": (deletion_hook("pre-terminate"), at_the_hook, "backup=agent"),
    "on-delete": (on_delete, at_the_pool, "OnDelete"),
    "own pool": (own_pool, at_the_pool, "not part of the Cluster's topology"),
    "deferred": (deferring("defer-upgrade"), at_the_pool, "topology.cluster.x-k8s.io/defer-upgrade"),
    "sequence": (deferring("hold-upgrade-sequence"), at_the_pool, "topology.cluster.x-k8s.io/hold-upgrade-sequence"),
}  # fmt: skip
