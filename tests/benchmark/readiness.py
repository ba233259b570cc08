"""What a target version adds to a scan of 500 clusters."""

from lab import programs
from lab.playbooks import PROGRAMS
from lab.releases import storage_quota, with_next_minor
from lab.server import Lab
from lab.world import PUBLIC, name_of

from .measuring import Result, in_turn, load
from .seed import supervisor

VM_CLASSES = ("best-effort-small", "best-effort-large", "guaranteed-small", "guaranteed-large")


def results():
    print("\nReadiness of 500 clusters")
    world = with_next_minor(supervisor(500))
    for guest in world.guests:
        guest.topology["classRef"] = {"name": name_of(world.old_class), "namespace": PUBLIC}
        storage_quota(guest, "1Ti", "300Gi")
        for name in VM_CLASSES:
            world.add("VirtualMachineClass", guest.namespace, name, spec={})
    with Lab("v1beta2", controllers=False) as lab:
        load(lab, world)
        scan = [PROGRAMS / "ansible-playbook", programs.ROOT / "playbooks/preflight.yml"]
        scan += ["-e", f"vks_kubeconfig={lab.kubeconfig()}"]
        commands = {
            "preflight.yml": scan,
            "preflight.yml with a target": [*scan, "-e", "vks_target_version=next vks_guests=off"],
        }
        plain, judged = in_turn(lab, commands, rounds=5)
    yield Result("Time of a scan with readiness against one without", judged.seconds / plain.seconds, 1.2)
    yield Result("Peak memory with readiness, MB", judged.megabytes, 200)
