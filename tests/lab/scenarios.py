"""Whole Supervisors for the demo, the sample snapshot and the end-to-end tests."""

from .guest import Guest
from .world import ago, name_of, set_condition

# What the five faults need from the operator.
ANSWERS = {"vks_nameservers": "10.0.0.53, 10.0.1.53", "vks_no_surge": ["team-b/batch"]}


def five_faults(world):
    world.orphan, world.orphan_definition = world.addon_release()
    world.config["data"]["nameservers"] = ""
    world.shop = Guest(world, "team-a", "shop").duplicate()
    world.billing = Guest(world, "team-a", "billing", control_plane=1).stale_set()
    world.batch = Guest(world, "team-b", "batch", control_plane=1, workers=3, pods="192.168.0.0/22").halfway(minutes=5)
    return world


def other_causes(world):
    """Clusters that are stuck for reasons that no fix covers."""
    search = Guest(world, "team-c", "search").halfway()
    message = "Drain not completed yet: cannot evict pod search/index-0, it would violate the pod's disruption budget"
    set_condition(search.machines[-1], "DrainingSucceeded", "False", "Draining", message, ago(hours=4))

    mail = Guest(world, "team-c", "mail", control_plane=1).halfway(hours=9)
    set_condition(
        mail.machine(mail.current_set, joined=False), "InfrastructureReady", "False", "PoweringOn", since=ago(hours=9)
    )
    set_condition(
        mail.vms[-1], "VirtualMachineClassReady", "False", "NotFound", "class guaranteed-large not found", ago(hours=9)
    )

    Guest(world, "team-d", "web", workers=6, prefix=28)
    Guest(world, "team-d", "legacy", control_plane=1, workers=0).stale_set(machines=4).halfway(days=2)
    world.warning_event("team-c", name_of(mail.vms[-1]), "No nameservers in vmoperator-network-config ConfigMap")
    return world
