import time

import pytest
from lab.stand_in import is_terminating
from lab.world import name_of

from conformance.manifests import VERSIONS
from conformance.site import uids

TOLERANT = ("v1.9", "v1.11", "v1.13")
LEGACY = {"kind": "WCPMachineTemplate", "apiGroup": "infrastructure.cluster.vmware.com"}


def lose_the_template(site, machine_set):
    reference = machine_set["spec"]["template"]["spec"]["bootstrap"]["configRef"]
    assert site.kubectl("delete", reference["kind"], reference["name"]).returncode == 0


def lose_the_kind(site, machine_set):
    """As a set from before the migration to vSphere 8 has it."""
    old = {"kind": LEGACY["kind"], "apiVersion": f"{LEGACY['apiGroup']}/v1beta1"}
    reference = LEGACY if site.lab.generation == "v1beta2" else old

    def holds():
        site.lab.patch(machine_set, {"spec": {"template": {"spec": {"infrastructureRef": reference}}}})
        time.sleep(10)  # A reconcile that is under way writes the old reference back from its cache.
        return site.lab.get(machine_set)["spec"]["template"]["spec"]["infrastructureRef"]["kind"] == LEGACY["kind"]

    site.until(holds)


def upgrade_with_a_stale_set(site, damage, workers=2, protect=False):
    """Returns the set, and the id of its finding."""
    site.create(workers)
    (old,) = site.all("MachineSet")
    for number, machine in enumerate(site.machines(leading=False)):
        site.guest.run_workload(f"app{number}", name_of(machine))
        if protect:
            site.guest.protect(f"app{number}")
    with site.slow_workers():
        site.start_upgrade()
        site.until(lambda: len(site.machines(leading=False)) > workers)
        damage(site, old)
    return old, f"stale_machinesets/{site.name}/{name_of(old)}"


def retires(site, damage, name):
    old, finding_id = upgrade_with_a_stale_set(site, damage, workers=3)
    site.until(lambda: finding_id in site.blockers())
    site.stays(lambda: len(site.machines(leading=False)) == 4 and not any(map(is_terminating, site.all("Machine"))))
    site.save_state(name)
    assert f"-e vks_retire={site.path}" in site.scan()[finding_id]["next_steps"][0]
    with site.counting_workers() as counts:
        site.remediate(finding_id, vks_retire=site.path)
    assert (counts.fewest_in_service, counts.most_leaving) == (3, 1)
    assert (site.lab.get(old), site.guest.workloads()) == (None, set())
    assert site.writes()[-1] == ("delete", "machinesets")
    assert site.finish(vks_retire=site.path) == set()


@pytest.mark.lines("v1.7")
def test_a_set_without_its_template_is_retired(site):
    retires(site, lose_the_template, "frozen-set-without-template")


@pytest.mark.lines("v1.7")
def test_a_set_of_an_unserved_kind_is_retired(site):
    retires(site, lose_the_kind, "frozen-set-of-unserved-kind")


def rolls_past(site, damage, name):
    old, finding_id = upgrade_with_a_stale_set(site, damage)
    finding = site.scan()[finding_id]
    assert (finding["severity"], finding["steps"]) == ("warning", [])
    site.save_state(name)
    site.watch_for_blockers(until=lambda: site.is_settled(VERSIONS[1]) or is_terminating(site.lab.get(old) or old))
    site.until_settled(VERSIONS[1])
    return old, finding_id


@pytest.mark.lines(*TOLERANT)
def test_a_set_without_its_template_blocks_nothing(site):
    old, finding_id = rolls_past(site, lose_the_template, "tended-set-without-template")
    if site.lab.generation == "v1beta1":
        site.remediate(finding_id)
    site.until(lambda: not site.lab.get(old))
    assert site.finish() == set()


@pytest.mark.lines(*TOLERANT)
def test_an_empty_set_of_an_unserved_kind_goes_without_stripping_a_finalizer(site):
    old, finding_id = rolls_past(site, lose_the_kind, "tended-set-of-unserved-kind")
    site.stays(lambda: site.lab.get(old), 10)
    site.save_state("empty-set-of-unserved-kind")
    site.remediate(finding_id)
    assert site.lab.get(old) is None
    assert site.finish() == set()


def test_control_the_vendors_deletion_hangs_and_is_then_seen_through(site):
    old, finding_id = upgrade_with_a_stale_set(site, lose_the_kind)
    site.lab.delete(old)
    site.stays(lambda: is_terminating(site.lab.get(old)))
    if site.lab.minor >= 9:
        site.until_settled(VERSIONS[1])
    site.save_state("hanging-set")
    # Before 1.9 its nodes are still there, and the garbage collector takes them all once the set has gone.
    site.remediate(finding_id, consent=site.lab.minor < 9)
    assert site.lab.get(old) is None
    assert site.finish() == set()


def test_a_drain_that_does_not_finish_stops_the_run_and_the_next_resumes(site):
    old, finding_id = upgrade_with_a_stale_set(site, lose_the_kind, protect=True)
    site.until(lambda: finding_id in site.blockers() or any(map(is_terminating, site.all("Machine"))))
    nodes = uids(site.machines(leading=False))
    stopped = site.run("remediate", vks_retire=site.path, vks_wait_timeout=45).failed("timed out")
    error = stopped.findings[finding_id]["error"]
    assert ("default/app" if site.lab.minor >= 9 else "spec.nodeName=") in error, error
    assert site.guest.workloads() == {"app0", "app1"}
    assert nodes <= uids(site.machines(leading=False))
    assert sum(map(is_terminating, site.all("Machine"))) == 1
    site.save_state("blocked-drain")

    site.guest.unprotect("app0")
    site.guest.unprotect("app1")
    assert site.run("remediate", vks_retire=site.path).succeeded().outcomes.get(finding_id) == "fixed"
    assert site.lab.get(old) is None
    assert site.finish(vks_retire=site.path) == set()
