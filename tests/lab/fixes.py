"""Each fix alone on a small Supervisor, for tests that interrupt it in every possible place."""

import json
from dataclasses import dataclass, field

from .guest import Guest
from .server import eventually
from .world import World, name_of

NAMES = ("orphan_addons", "duplicate_control_plane", "stale_machinesets", "vmop_nameservers", "widen", "no_surge")


@dataclass
class Fix:
    world: World
    guest: Guest
    module: str
    write_count: int
    options: dict = field(default_factory=dict)
    # What the fix may delete, directly or by cascade.
    doomed: list = field(default_factory=list)
    outcome: str = "fixed"

    def is_mended(self, lab):
        if self.doomed:
            return not any(
                lab.get(obj) for obj in self.doomed if obj["kind"] not in ("VirtualNetwork", "ProviderServiceAccount")
            )
        if self.module == "vmop_nameservers":
            config, operator = lab.get(self.world.config), lab.get(self.world.operator)
            restarted = "annotations" in operator["spec"]["template"]["metadata"]
            return (
                config["data"]["nameservers"] == "10.9.9.9" and restarted and not config["metadata"].get("annotations")
            )
        return lab.get(self.guest.cluster)["metadata"]["generation"] == 2

    def end_state(self, lab):
        """Comparable between two labs or runs: no UIDs and no times."""
        eventually(lambda: not any(map(lab.get, self.doomed)))
        state = {}
        for key, obj in lab.state().items():
            if obj["kind"] == "Deployment":
                state[key] = "annotations" in obj["spec"]["template"]["metadata"]
            else:
                owners = [owner["name"] for owner in obj["metadata"].get("ownerReferences", ())]
                state[key] = json.dumps(
                    [obj.get("spec"), obj.get("data"), obj["metadata"].get("annotations") or None, owners],
                    sort_keys=True,
                )
        return state


def stage(lab, name):
    lab.reset()
    world = World.for_lab(lab)
    world.operator["spec"]["replicas"] = 1
    world.remove(world.validator, *([] if name == "vmop_nameservers" else [world.operator]))
    guest = Guest(
        world, "a", "c", control_plane=1, workers=3 if name in ("widen", "no_surge") else 1, pods="192.168.0.0/22"
    )
    if name == "orphan_addons":
        fix = Fix(world, guest, name, 3, doomed=list(world.addon_release()))
    elif name == "duplicate_control_plane":
        guest.duplicate()
        doomed = [guest.dup, guest.dup_health_check, guest.dup_infrastructure, guest.dup_network, guest.dup_account]
        fix = Fix(world, guest, name, 6, doomed=doomed)
    elif name == "stale_machinesets":
        # Beside it, a set that only its Machine protects.
        Guest(world, "a", "live", control_plane=1, workers=0).stale_set(machines=1)
        fix = Fix(world, guest, name, 1, doomed=[guest.stale_set().stale])
    elif name == "vmop_nameservers":
        world.config["data"]["nameservers"] = "<worker_dns>"
        fix = Fix(world, guest, name, 3, {"nameservers": ["10.9.9.9"]})
    elif name == "widen":
        fix = Fix(
            world, guest, "ip_capacity", 1, {"widen_cidrs": {guest.path: {"pods": "192.168.0.0/20"}}}, outcome="manual"
        )
    else:
        fix = Fix(world, guest.halfway(), "ip_capacity", 1, {"no_surge": [guest.path]})
    lab.load(world, validate=False)
    fix.may_delete = {(obj["kind"], name_of(obj)) for obj in fix.doomed}
    return fix
