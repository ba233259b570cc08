"""Each hold that readiness reports does stall an upgrade that is started by hand, and is then named."""

from lab.stand_in import is_terminating
from lab.world import name_of

from .manifests import VERSIONS
from .site import version_of

PAUSED = "cluster.x-k8s.io/paused"
POOL = "workers/machineDeployments/0"
STALLED = "stalled_rollout"


def annotate(site, obj, key, value=""):
    site.lab.patch(obj, {"metadata": {"annotations": {key: value}}})


def foreseen(site, says, **options):
    site.until(lambda: site.is_no_go(says, **options))


def stands(site, link, check, says, **options):
    site.stalls_at(link, check, says, **options)
    site.stays(lambda: VERSIONS[0] in map(version_of, site.all("Machine")), 20)
    site.stalls_at(link, check, says, **options)


def test_holds_in_the_order_in_which_an_upgrade_meets_them(site):
    site.create(workers=1)
    (worker,), (machine_set,), (pool,) = (
        site.machines(leading=False),
        site.all("MachineSet"),
        site.all("MachineDeployment"),
    )
    provider = {
        "kind": "VSphereMachine",
        "metadata": worker["metadata"] | {"name": worker["spec"]["infrastructureRef"]["name"]},
    }
    holds = [
        (site.control_plane, PAUSED, "held", "upgrade_held", name_of(site.control_plane)),
        (pool, PAUSED, "held", "upgrade_held", f"MachineDeployment {name_of(pool)}"),
        (machine_set, PAUSED, "held", "upgrade_held", f"MachineSet {name_of(machine_set)}"),
        (worker, PAUSED, "held", "upgrade_held", f"Machine {name_of(worker)}"),
        (
            worker,
            "pre-drain.delete.hook.machine.cluster.x-k8s.io/first",
            "deletion_hook",
            "lifecycle_hook",
            "pre-drain",
        ),
        (
            worker,
            "pre-terminate.delete.hook.machine.cluster.x-k8s.io/last",
            "deletion_hook",
            "lifecycle_hook",
            "pre-terminate",
        ),
    ]
    if site.lab.minor >= 10:
        holds.insert(
            0,
            (
                site.manifest,
                "before-upgrade.hook.cluster.cluster.x-k8s.io/change",
                "upgrade_hook",
                "lifecycle_hook",
                "before-upgrade",
            ),
        )
    for obj, key, _link, _check, says in holds:
        annotate(site, obj, key)
        foreseen(site, says)
        annotate(site, obj, key, None)
    site.until(lambda: site.readiness()["verdict"] == "go")
    annotate(site, *holds[0][:2])
    site.start_upgrade()
    holds.append((provider, PAUSED, "held", "upgrade_held", "VSphereMachine"))
    for number, (obj, key, link, check, says) in enumerate(holds):
        stands(site, link, check, says)
        for later in holds[number + 1 : number + 2]:
            annotate(site, *later[:2])
        annotate(site, obj, key, None)
    assert site.finish() == set()


def test_holds_on_a_pool(site):
    site.create(workers=1)
    (worker,) = site.machines(leading=False)
    field = f"{POOL}/rollout" if site.lab.minor >= 11 else f"{POOL}/strategy"
    site.edit(field, {"strategy": {"type": "OnDelete"}} if site.lab.minor >= 11 else {"type": "OnDelete"})
    foreseen(site, "OnDelete")
    deferrals = [f"topology.cluster.x-k8s.io/{key}" for key in ("defer-upgrade", "hold-upgrade-sequence")]
    for key in deferrals:
        site.edit(f"{POOL}/metadata", {"annotations": {key: ""}})
        foreseen(site, "holds its upgrade back")
    site.start_upgrade()
    for key in reversed(deferrals):
        site.edit(f"{POOL}/metadata", {"annotations": {key: ""}})
        stands(site, "topology", "upgrade_held", key)
    site.edit(f"{POOL}/metadata", {"annotations": {"lifted": "yes"}})
    stands(site, "machine", STALLED, "OnDelete")
    site.lab.delete(worker)
    assert site.finish() == set()


def test_a_pool_outside_the_topology_never_gets_the_version(site):
    site.create(workers=1)
    (pool,) = site.all("MachineDeployment")
    labels = {"cluster.x-k8s.io/cluster-name": site.name, "own": "pool"}
    template = pool["spec"]["template"] | {"metadata": {"labels": labels}}
    spec = {"clusterName": site.name, "replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    for reference in (template["spec"]["infrastructureRef"], template["spec"]["bootstrap"]["configRef"]):
        original = site.lab.get(
            {"kind": reference["kind"], "metadata": {"namespace": site.name, "name": reference["name"]}}
        )
        reference["name"] = "own"
        site.lab.create(original | {"metadata": {"namespace": site.name, "name": "own"}})
    site.lab.create(
        pool | {"metadata": {"namespace": site.name, "name": "own", "labels": labels}, "spec": spec, "status": {}}
    )
    site.until(lambda: len(site.workers_in_service()) == 2)
    foreseen(site, "not part of the Cluster's topology")
    site.start_upgrade()
    site.until(lambda: [version_of(each) for each in site.all("Machine")].count(VERSIONS[0]) == 1)
    stands(site, "machine", STALLED, "not part of the Cluster's topology")


def test_drain_labels_and_the_drain_timeout_do_what_readiness_expects(site):
    """Before 1.9 the labels mean nothing."""
    site.create(workers=1)
    (worker,) = site.machines(leading=False)
    site.guest.run_workload("app", name_of(worker), **{"cluster.x-k8s.io/drain": "skip"})
    site.guest.protect("app")
    if site.lab.minor >= 9:
        site.until(lambda: site.readiness(guests="secret")["verdict"] == "go")
        site.guest.run_workload("job", name_of(worker), **{"cluster.x-k8s.io/drain": "wait-completed"})
    says = "default/job" if site.lab.minor >= 9 else "default/app"
    foreseen(site, says, guests="secret")
    timeout = ("deletion", {"nodeDrainTimeoutSeconds": 100}) if site.lab.minor >= 11 else ("nodeDrainTimeout", "100s")
    site.edit(f"{POOL}/{timeout[0]}", timeout[1])
    site.until(
        lambda: site.readiness(guests="secret")["verdict"] == "go" and timeout[0] in site.lab.get(worker)["spec"]
    )
    site.start_upgrade()
    site.until(lambda: is_terminating(site.lab.get(worker)))
    site.stays(lambda: site.lab.get(worker), 60)
    assert site.finish() == set()
