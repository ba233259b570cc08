"""What a Supervisor offers to upgrade to, and clusters that could take it."""

from .guest import Guest
from .world import LIVE_RELEASE, PUBLIC, condition, name_of, owner_reference

NEXT_RELEASE = "v1.36.0+vmware.1-vkr.1"
RELEASE_LABEL = "run.tanzu.vmware.com/tkr"
IMAGE_SELECTOR = "run.tanzu.vmware.com/resolve-os-image"
BOUNDS = ("kubernetes.vmware.com/min-version-supported", "kubernetes.vmware.com/max-version-supported")


def release_name(version):
    return version.replace("+", "---")


def offer(world, version, systems=(("photon", "5"), ("ubuntu", "22.04"))):
    """A ready release with its images."""
    release = world.find("KubernetesRelease", None, release_name(version)) or world.kubernetes_release(version)
    release["status"] = {"conditions": [condition("Ready"), condition("Compatible")]}
    release["spec"]["osImages"] = []
    for name, number in systems:
        image = world.add(
            "OSImage",
            None,
            f"{name_of(release)}-{name}-{number}",
            labels={"os-name": name, "os-version": number},
            spec={
                "kubernetesVersion": release["spec"]["kubernetes"]["version"],
                "os": {"name": name, "version": number},
            },
        )
        release["spec"]["osImages"].append({"name": name_of(image)})
    return release


def cluster_class(world, namespace, name, lowest, highest):
    photon = {"metadata": {"annotations": {IMAGE_SELECTOR: "os-name=photon"}}}
    pool = {"class": "node-pool"} | (photon if world.generation == "v1beta2" else {"template": photon})
    spec = {"controlPlane": photon, "workers": {"machineDeployments": [pool]}}
    return world.add(
        "ClusterClass", namespace, name, labels=dict(zip(BOUNDS, (lowest, highest), strict=True)), spec=spec
    )


def with_next_minor(world):
    offer(world, LIVE_RELEASE)
    world.next_release = offer(world, NEXT_RELEASE)
    world.next_antrea, _definition = world.addon_release(NEXT_RELEASE, "2.6.0+vmware.1-tkg.1")
    world.old_class = cluster_class(world, PUBLIC, "builtin-generic-v3.6.0", "v1.32", "v1.35")
    world.new_class = cluster_class(world, PUBLIC, "builtin-generic-v3.7.0", "v1.33", "v1.36")
    return world


def ready_guest(world, namespace, name, **shape):
    return make_ready(Guest(world, namespace, name, **{"control_plane": 1, "workers": 1} | shape))


def make_ready(guest):
    world, namespace = guest.world, guest.cluster["metadata"]["namespace"]
    guest.cluster["metadata"]["labels"][RELEASE_LABEL] = release_name(LIVE_RELEASE)
    old = name_of(world.old_class)
    guest.topology.update({"classRef": {"name": old, "namespace": PUBLIC}} if guest.new else {"class": old})
    if not world.find("VirtualMachineClass", namespace, "best-effort-small"):
        world.add("VirtualMachineClass", namespace, "best-effort-small", spec={})
    return guest


def owned_by_a_tanzu_cluster(guest):
    def reference():
        return {"tkr": {"reference": {"name": guest.cluster["metadata"]["labels"][RELEASE_LABEL]}}}

    topology = {"controlPlane": reference(), "nodePools": [{"name": "np0"} | reference()]}
    owner = guest.world.add("TanzuKubernetesCluster", guest.namespace, guest.name, spec={"topology": topology})
    guest.cluster["metadata"]["ownerReferences"] = [owner_reference(owner)]
    return owner


def storage_quota(guest, limit, used):
    for template in guest.templates:
        template["spec"]["template"]["spec"]["storageClass"] = "gold"
    usage = [{"storageClassName": "gold", "scQuotaUsage": {"used": used, "reserved": "0"}}]
    spec = {"storagePolicyId": "aa6d5a82", "limit": limit}
    return guest.world.add(
        "StoragePolicyQuota", guest.namespace, "gold-storagepolicyquota", spec=spec, status={"total": usage}
    )
