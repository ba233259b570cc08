"""Clusters of ten nodes, with objects about as large as a Supervisor's."""

from lab.guest import Guest
from lab.world import World, condition

MACHINE_CONDITIONS = (
    "Available",
    "BootstrapConfigReady",
    "InfrastructureReady",
    "NodeReady",
    "UpToDate",
    "HealthCheckSucceeded",
)
VM_CONDITIONS = (
    "ClassReady",
    "ImageReady",
    "StorageReady",
    "BootstrapReady",
    "NetworkReady",
    "ConditionPlacementReady",
    "Created",
)
NODE_INFO = ("architecture", "bootID", "containerRuntimeVersion", "kernelVersion", "kubeProxyVersion", "kubeletVersion", "machineID", "operatingSystem", "osImage", "systemUUID")  # fmt: skip


def supervisor(clusters):
    world = World()
    for number in range(clusters):
        guest = Guest(world, f"team-{number // 10}", f"cluster-{number}", workers=7)
        for machine, vm in zip(guest.machines, guest.vms, strict=True):
            uid, address = machine["metadata"]["uid"], vm["status"]["network"]["primaryIP4"]
            machine["status"]["conditions"] += [
                *map(condition, MACHINE_CONDITIONS),
                condition("Deleting", "False"),
                condition("Paused", "False"),
            ]
            machine["status"] |= {
                "nodeInfo": dict.fromkeys(NODE_INFO, uid),
                "addresses": [{"type": "InternalIP", "address": address}],
            }
            vm["spec"] |= {
                "className": "best-effort-small",
                "imageName": "photon",
                "storageClass": "gold",
                "powerState": "PoweredOn",
            }
            vm["status"] |= {
                "biosUUID": uid,
                "instanceUUID": uid,
                "conditions": [condition(f"VirtualMachine{name}") for name in VM_CONDITIONS],
            }
            vm["status"]["network"]["interfaces"] = [{"name": "eth0", "ip": {"addresses": [{"address": address}]}}]
    return world
