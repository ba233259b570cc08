import time

import pytest
from lab.world import name_of

from conformance.manifests import VERSIONS
from conformance.site import network_of, uids, version_of

WITH_PREFLIGHT_CHECKS = ("v1.9", "v1.11", "v1.13")


def finding_id(site):
    return f"duplicate_control_plane/{site.path}"


def owners_of_secrets(site):
    return {owner["name"] for secret in site.secrets() for owner in secret["metadata"]["ownerReferences"]}


def create_with_a_quiet_control_plane(site):
    """No guest can be asked when its certificate expires. Unless it is told, the control plane keeps trying."""
    site.create(workers=1, wait=False)
    site.until(lambda: site.machines(leading=True))
    expiry = {"machine.cluster.x-k8s.io/certificates-expiry": "2099-01-01T00:00:00Z"}
    for config in site.all("KubeadmConfig"):
        site.lab.patch(config, {"metadata": {"annotations": expiry}})
    site.until_built()


def wake(site, control_plane):
    site.lab.patch(control_plane, {"metadata": {"annotations": {"awake": str(time.time())}}})


def a_duplicate_keeps_the_secrets(site):
    """Whichever control plane had the last pass owns them."""
    duplicate = site.duplicates("KubeadmControlPlane")[0]
    wake(site, duplicate)
    time.sleep(10)
    return owners_of_secrets(site) == {name_of(duplicate)}


def replace_until_the_duplicate_owns_the_ca(site):
    """It takes them while the Cluster has no endpoint, so it needs a VSphereCluster that is slow to get ready."""
    if site.lab.minor < 9:
        site.replace_cluster()
        return
    with site.slow_network():
        site.replace_cluster(wait=False)
        site.until(lambda: site.duplicates("KubeadmControlPlane"))
        site.until(lambda: a_duplicate_keeps_the_secrets(site), 120)
    site.until_duplicates_are_in_use()


def point_back_by_hand(site):
    references = {"controlPlaneRef": site.control_plane, "infrastructureRef": site.infrastructure}
    site.lab.patch(site.manifest, {"spec": {field: {"name": name_of(obj)} for field, obj in references.items()}})


def skip_to_the_periodic_pass(site):
    wake(site, site.control_plane)


def delete_the_duplicates_by_hand(site):
    for duplicate in site.duplicates("KubeadmControlPlane") + site.duplicates("VSphereCluster"):
        assert site.kubectl("delete", duplicate["kind"], name_of(duplicate), timeout=120).returncode == 0


def strand_workers(site):
    """With preflight checks, a pool builds nothing beside a duplicate control plane: only one reference goes there."""
    kept_from = {"controlPlaneRef": 9, "controlPlaneEndpoint": 13}
    site.replace_cluster(keep=[field for field, minor in kept_from.items() if site.lab.minor >= minor])
    site.scale(3)
    site.until(lambda: len(site.workers_in_service()) == 3)
    assert len(stranded(site)) == 2


def stranded(site):
    return [vm for vm in site.all("VirtualMachine") if network_of(vm) != f"{name_of(site.infrastructure)}-vnet"]


def assert_only_the_originals_remain(site):
    assert uids(site.all("KubeadmControlPlane") + site.all("VSphereCluster")) == uids(
        [site.control_plane, site.infrastructure]
    )
    assert owners_of_secrets(site) == {name_of(site.control_plane)}
    assert stranded(site) == []


def test_one_run_mends_a_replaced_cluster(site):
    create_with_a_quiet_control_plane(site)
    machines = uids(site.all("Machine"))
    replace_until_the_duplicate_owns_the_ca(site)
    site.until(lambda: site.scan()[finding_id(site)]["outcome"] == "planned")
    site.save_state("duplicate")
    site.remediate(finding_id(site))
    assert_only_the_originals_remain(site)
    assert uids(site.all("Machine")) == machines
    assert site.finish(start=True) == set()


@pytest.mark.lines("v1.7")
def test_one_run_removes_several_pairs_of_duplicates(site):
    site.create(workers=1)
    machines = uids(site.all("Machine"))
    site.replace_cluster()
    site.replace_cluster()
    assert len(site.duplicates("KubeadmControlPlane")) >= 2
    site.until(lambda: site.scan()[finding_id(site)]["outcome"] == "planned", 120)
    site.remediate(finding_id(site))
    assert_only_the_originals_remain(site)
    assert uids(site.all("Machine")) == machines
    assert site.finish(start=True) == set()


@pytest.mark.lines("v1.9", "v1.11")
def test_the_deadlock_after_a_replace_with_a_new_version_is_foreseen(site):
    site.create()
    site.replace_cluster(version=VERSIONS[1])
    site.until(lambda: len(site.all("MachineSet")) == 2)
    site.until(lambda: "deadlocked" in site.scan()[finding_id(site)]["summary"], 120)
    site.save_state("duplicate-with-new-version")
    site.remediate(finding_id(site), consent=True)
    assert_only_the_originals_remain(site)
    assert site.finish() == set()


@pytest.mark.lines("v1.9", "v1.11")
def test_the_deadlock_is_named_and_ended_on_its_own(site):
    site.create()
    site.replace_cluster(version=VERSIONS[1])
    site.until(lambda: len(site.all("MachineSet")) == 2)
    point_back_by_hand(site)
    skip_to_the_periodic_pass(site)
    site.until(lambda: owners_of_secrets(site) == {name_of(site.control_plane)})
    delete_the_duplicates_by_hand(site)
    site.stays(lambda: {version_of(machine) for machine in site.all("Machine")} == {VERSIONS[0]})
    site.save_state("deadlock")
    planned, _applied = site.remediate(finding_id(site), consent=True)
    assert "is deadlocked" in planned["summary"]
    assert site.finish() == set()


@pytest.mark.lines("v1.13")
def test_references_that_the_topology_never_fills_again_are_put_back(site):
    site.create()
    site.replace_cluster(version=VERSIONS[1], wait=False)
    site.until(lambda: "upgrade plan is not set" in str(site.cluster["status"]))
    site.stays(lambda: "controlPlaneRef" not in site.cluster["spec"])
    site.save_state("no-references")
    site.remediate(finding_id(site), consent=True)
    assert_only_the_originals_remain(site)
    assert site.finish() == set()


@pytest.mark.lines("v1.7")
def test_workers_that_rolled_onto_the_duplicates_network_come_back(site):
    site.create()
    site.replace_cluster(version=VERSIONS[1])
    site.until(lambda: [version_of(machine) for machine in site.machines(leading=False)] == [VERSIONS[1]] * 2)
    assert len(stranded(site)) == 2
    site.save_state("duplicate-with-new-version")
    site.remediate(finding_id(site), consent=True)
    assert_only_the_originals_remain(site)
    assert site.finish() == set()


def test_workers_on_the_duplicates_network_are_replaced_one_at_a_time(site):
    site.create(workers=1)
    strand_workers(site)
    site.save_state("stranded-workers")
    with site.counting_workers() as counts:
        site.remediate(finding_id(site), consent=True)
    assert (counts.fewest_in_service, counts.most_leaving) == (2, 1)
    writes = site.writes()
    assert (writes[0], writes[-1]) == (("patch", "clusters"), ("delete", "vsphereclusters"))
    assert writes.count(("delete", "machines")) == 2
    assert_only_the_originals_remain(site)
    assert site.finish(start=True) == set()


def follow_the_vendors_procedure(site):
    point_back_by_hand(site)
    delete_the_duplicates_by_hand(site)


def test_control_the_vendors_procedure_deletes_the_network_under_workers(site):
    site.create(workers=1)
    strand_workers(site)
    follow_the_vendors_procedure(site)
    site.until(lambda: network_of(stranded(site)[0]) not in map(name_of, site.all("VirtualNetwork")))
    skip_to_the_periodic_pass(site)
    site.save_state("lost-network")

    finding = site.run("preflight").failed("lost_network").findings[f"lost_network/{site.path}"]
    for advice in finding["next_steps"][:2]:
        before = uids(site.all("Machine"))
        site.paste(advice)
        site.until(
            lambda known=before: uids(site.workers_in_service()) - known and len(site.all("Machine")) == len(known)
        )
    assert stranded(site) == []
    site.until_settled(VERSIONS[0])
    assert site.finish(start=True) == set()


@pytest.mark.lines(*WITH_PREFLIGHT_CHECKS)
def test_control_the_vendors_procedure_deletes_the_ca(site):
    create_with_a_quiet_control_plane(site)
    replace_until_the_duplicate_owns_the_ca(site)
    follow_the_vendors_procedure(site)
    site.until(lambda: not uids(site.secrets()) & site.irreplaceable)
    assert list(site.blockers()) == [f"lost_ca/{site.path}"]
    site.save_state("lost-ca")

    if site.lab.minor < 13:
        skip_to_the_periodic_pass(site)
        site.until(lambda: len(site.secrets()) == 4)
        site.save_state("new-ca")
    finding = site.run("preflight").failed("lost_ca").findings[f"lost_ca/{site.path}"]
    site.guest.copy_pki(site.home / "pki")
    for advice in finding["next_steps"]:
        if "kubectl" in advice:
            site.paste(advice)
    site.irreplaceable = site.irreplaceable_now()
    assert site.finish(start=True) == set()
