"""A go means that it will finish."""

import json

import pytest
from lab.holds import HOLDS
from lab.releases import owned_by_a_tanzu_cluster, ready_guest, with_next_minor
from lab.world import annotate, set_condition


@pytest.fixture
def guest(world):
    return ready_guest(with_next_minor(world), "a", "c")


@pytest.fixture
def verdict(module):
    def judge(**options):
        result = module("supervisor_info", target_version="v1.36", **options)
        return result["clusters"][0]["readiness"]["verdict"], json.dumps(result["findings"] or result["msg"])

    return judge


@pytest.mark.both_generations
@pytest.mark.parametrize("name", HOLDS)
def test_what_the_diagnosis_names_afterwards_readiness_names_beforehand(guest, module, verdict, name):
    hold, stall, says = HOLDS[name]
    hold(guest)
    found, findings = verdict()
    assert (found, says in findings) == ("no_go", True)
    stall(guest)
    (leading,) = (each for each in module("supervisor_info")["findings"] if each["severity"] == "blocker")
    assert says in " ".join([leading["summary"], *leading["evidence"]])


def test_a_hook_that_its_owner_removes_can_be_accepted_and_the_control_planes_own_is_none(guest, module, verdict):
    annotate(guest.machines[0], "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup")
    assert verdict()[0] == "go"
    HOLDS["pre-drain"][0](guest)
    assert module("supervisor_info")["findings"] == []
    assert "vks_ignore=upgrade_held/a/c/hook" in verdict()[1]
    assert verdict(ignore=["upgrade_held/a/c/hook"])[0] == "go"
    HOLDS["on-delete"][0](guest)
    assert verdict(ignore=["upgrade_held"])[0] == "no_go"


def test_a_risk_is_not_taken_beside_a_plan(guest, api, module):
    plan = module("cluster_upgrade", check_mode=True, target_version="v1.36", clusters=["a/c"])["run_dir"]
    HOLDS["pre-drain"][0](guest)
    assert module("cluster_upgrade", plan=plan, ignore=["upgrade_held/a/c/hook"])["failed"]
    assert api.writes == []


def test_a_guest_that_is_not_read_leaves_it_unknown(guest, verdict):
    found, message = verdict(guests=None)
    assert (found, all(way in message for way in ("vks_password", "vks_guest_kubeconfigs", "vks_guests=off"))) == (
        "unknown",
        True,
    )


def test_a_tanzu_cluster_ends_at_1_32(guest, verdict):
    owned_by_a_tanzu_cluster(guest)
    found, findings = verdict()
    assert (found, "kubernetes.vmware.com/retire-tkc=" in findings) == ("no_go", True)


def supervisor_nodes(world, *versions):
    world.api_versions["Node"] = "v1"
    for number, version in enumerate(versions):
        labels = {"node-role.kubernetes.io/control-plane": ""}
        world.add("Node", None, f"cp{number}", labels=labels, status={"nodeInfo": {"kubeletVersion": version}})
    world.add("Node", None, "esx", status={"nodeInfo": {"kubeletVersion": "v1.30.0-sph"}})


def wanting(version):
    return lambda world: world.package.update(spec={"packageRef": {"versionSelection": {"constraints": version}}})


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda world: supervisor_nodes(world, *["v1.32.9"] * 3), "go"),
        (lambda world: supervisor_nodes(world, *["v1.32.9"] * 4), "no_go"),
        (lambda world: supervisor_nodes(world, "v1.32.9", "v1.33.1", "v1.33.1"), "no_go"),
        (wanting("3.6.1-embedded+v1.35"), "go"),
        (wanting(">=3.0.0"), "go"),
        (wanting("3.7.0+v1.36"), "no_go"),
        (lambda world: set_condition(world.package, "Reconciling"), "no_go"),
    ],
)
def test_nothing_starts_while_the_supervisor_or_its_service_is_upgraded(world, guest, verdict, change, expected):
    change(world)
    assert verdict()[0] == expected
