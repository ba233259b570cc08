"""Who the Supervisor takes us for, and how far each identity gets."""

import pytest
import yaml
from lab.guest import Guest
from lab.in_process import run_module
from lab.programs import ROOT
from lab.server import eventually

NAMESERVERS = "vmop_nameservers/vmware-system-vmop/vmoperator-network-config"
COMMAND = "kubectl rollout restart deployment -n vmware-system-vmop vmware-system-vmop-controller-manager"


def shipped_rules(without):
    """Those of rbac/, less some verbs on Deployments."""
    items = [
        item
        for name in ("read-only", "remediate")
        for item in yaml.safe_load((ROOT / f"rbac/{name}.yml").read_text())["items"]
    ]
    rules = [rule for item in items if item["kind"] == "ClusterRole" for rule in item["rules"]]
    return [rule for rule in rules if rule["resources"] != ["deployments"] or not set(without) & set(rule["verbs"])]


def waiting_vm(lab, world):
    world.config["data"]["nameservers"] = "<worker_dns>"
    guest = Guest(world, "a", "c").starting_upgrade()
    lab.load(world)
    return guest.vms[-1]


@pytest.mark.parametrize("without", [(), ("patch",), ("patch", "get")], ids=["webhook", "no-patch", "no-get"])
@pytest.mark.extended
def test_nameservers_are_written_where_the_restart_is_denied(lab, world, run, without):
    waiting_vm(lab, world)
    if not without:
        lab.deny("UPDATE", "Deployment")
    variables = {
        "vks_kubeconfig": lab.kubeconfig(lab.identity(shipped_rules(without))),
        "vks_nameservers": "10.9.9.9",
        "vks_checks": "vmop_nameservers",
        "vks_wait_timeout": 1,
    }
    plan = run("remediate", "--check", **variables).succeeded()
    applied = run("remediate", vks_plan=str(plan.folder), **variables).succeeded()
    assert COMMAND in plan.output and COMMAND in applied.output
    assert applied.outcomes == {NAMESERVERS: "fixed"}
    assert "Still without an address: a/c-cp-5" in applied.findings[NAMESERVERS]["next_steps"][-1]
    assert any("deployments.apps" in right for right in applied.supervisor["lacks"]) == bool(without)
    config = lab.get(world.config)
    assert (config["data"]["nameservers"], config["metadata"].get("annotations")) == ("10.9.9.9", None)
    assert {resource for _verb, resource, _name in lab.writes()} == {"configmaps"}

    lab.forget_audit()
    assert run("remediate", **variables).succeeded().findings == {}
    assert lab.writes() == []
    if "get" not in without:
        run("restore", vks_restore_from=str(applied.folder), vks_kubeconfig=variables["vks_kubeconfig"]).succeeded()
        assert lab.get(world.config)["data"]["nameservers"] == "<worker_dns>"


def test_the_watch_ends_when_the_vm_has_its_address(lab, world, front, tmp_path):
    vm = waiting_vm(lab, world)
    lab.deny("UPDATE", "Deployment")
    address = {"status": {"network": {"primaryIP4": "10.128.1.9"}}}
    front.after = lambda request: "/virtualmachines/" in request.path and lab.patch(vm, address, "status")
    result = run_module(
        "vmop_nameservers", tmp_path, kubeconfig=lab.kubeconfig(server=front.url), nameservers=["10.9.9.9"]
    )
    (finding,) = result["findings"]
    assert sum("/virtualmachines/" in request.path for request in front.requests) == 2
    assert (finding["outcome"], "Still without" in str(finding["next_steps"])) == ("fixed", False)


def test_a_restart_that_fails_is_not_taken_for_a_denied_one(lab, world, front, tmp_path):
    waiting_vm(lab, world)
    front.fault = lambda request: 500 if request.writes and "/deployments/" in request.path else None
    result = run_module(
        "vmop_nameservers", tmp_path, kubeconfig=lab.kubeconfig(server=front.url), nameservers=["10.9.9.9"]
    )
    assert result["findings"][0]["outcome"] == "failed"


def test_a_run_says_who_it_was_taken_for_and_what_that_identity_lacks(lab, world, run):
    Guest(world, "a", "c").duplicate()
    lab.load(world)
    full = run("remediate", "--check").succeeded().supervisor
    assert (full["identity"], full["lacks"]) == ("system:serviceaccount:vks-remediation:remediator", [])

    reader = run("remediate", "--check", vks_kubeconfig=lab.kubeconfig("reader")).succeeded()
    assert reader.supervisor["identity"] == "system:serviceaccount:vks-remediation:reader"
    assert {"get secrets a/c-ca", "patch clusters.cluster.x-k8s.io in a"} <= set(reader.supervisor["lacks"])
    for view in (reader.output, *((reader.folder / name).read_text() for name in ("report.html", "report.md"))):
        assert "vks-remediation:reader" in view and "delete kubeadmcontrolplanes" in view


def test_a_plan_of_the_read_only_identity_serves_the_real_run(lab, world, run):
    Guest(world, "a", "free").duplicate()
    Guest(world, "a", "taken").duplicate().lose_the_ca()
    lab.load(world)
    plan = run("remediate", "--check", vks_kubeconfig=lab.kubeconfig("reader")).succeeded()
    assert set(run("remediate", vks_plan=str(plan.folder)).succeeded().outcomes.values()) == {"fixed"}
    eventually(lambda: len(lab.list("KubeadmControlPlane")) == 2)


def test_a_supervisor_that_does_not_say_who_we_are_is_still_scanned(lab, world, front, tmp_path):
    lab.load(world)
    front.fault = lambda request: 404 if "selfsubjectreviews" in request.path else None
    result = run_module("supervisor_info", tmp_path, kubeconfig=lab.kubeconfig(server=front.url))
    assert (result["failed"], result["identity"]) == (False, None)
