"""What a hurried operator types, against two stale MachineSets that they mean to keep."""

import json
import re

import pytest
import yaml
from lab.guest import Guest
from lab.programs import ROOT

IDS = ("stale_machinesets/prod/shop-np0-old", "stale_machinesets/test/shop-np0-old")


@pytest.fixture(autouse=True)
def two_sets(lab, world):
    for namespace in ("prod", "test"):
        Guest(world, namespace, "shop", control_plane=1, workers=1).stale_set()
    lab.load(world, validate=False)


def write_inventory(folder, **variables):
    (folder / "fleet.yml").write_text(json.dumps({"supervisors": {"hosts": {"paris": variables}}}))


def own_play(folder, *plays):
    (folder / "site.yml").write_text(json.dumps(plays))
    return {"env": {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")}}


def on_localhost(**keywords):
    return {"hosts": "localhost", "gather_facts": False, **keywords}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["-e", f"vks_ignore={IDS[0]}, {IDS[1]}"], "Ansible cut -e vks_ignore=... at a space"),
        (["-e", "vks_dry_run"], "has no NAME=VALUE"),
        (["-e", "vks_dry_run=ture"], "neither true nor false"),
        (["-e", f"vks_ignore={IDS[0]}", "-e", f"vks_ignore={IDS[1]}"], "given more than once"),
        (["-e", "dry_run=true"], "Did you mean -e vks_dry_run=...?"),
        (["--skip-tags", "stale_machinesets"], "has no effect"),
        (["-i", "flet.yml"], "flet.yml did not load"),
        (["-i", "fleet.yml", "-i", "broken.yml"], "broken.yml did not load"),
        (["-i", "empty.yml"], "has no hosts"),
        (["--limit", "paris"], "--limit paris leaves no host"),
        (["-i", "fleet.yml", "--limit", "!pariss"], "Did you mean paris?"),
        (["-e", "vks_plan="], "vks_plan is empty"),
        (["-i", "dry.yml", "-e", "vks_dry_run="], "vks_dry_run is empty"),
        (["-e", '{"vks_clusters": [""]}'], "vks_clusters is empty"),
        (["-e", "vks_clusters=shop"], "shop fits prod/shop, test/shop"),
        (["-i", "pasted.yml"], "Did you mean vks_ignore?"),
    ],
    ids=lambda value: " ".join(value)[:40] if isinstance(value, list) else "",
)
def test_an_input_error_stops_a_real_run(lab, run, tmp_path, typed, message):
    write_inventory(tmp_path)
    (tmp_path / "broken.yml").write_text("supervisors:\n  hosts: [\n")
    (tmp_path / "dry.yml").write_text("supervisors:\n  hosts:\n    paris: {vks_dry_run: true}\n")
    (tmp_path / "pasted.yml").write_text("supervisors:\n  hosts:\n    paris:\n      \u00a0vks_ignore: '*'\n")
    (tmp_path / "empty.yml").write_text("supervisors:\n  hosts:\n")
    run("remediate", *typed).failed(message)
    assert lab.writes() == []


def test_an_input_error_in_the_shells_environment(lab, run):
    run("remediate", env={"VKS_DRY_RUN": "1"}).failed("VKS_DRY_RUN is not read")
    assert lab.writes() == []


@pytest.mark.quick
def test_an_input_error_in_the_inventory_warns_a_dry_run_and_stops_a_real_one_until_it_is_declared(lab, run, tmp_path):
    write_inventory(tmp_path, vks_cluster="test/shop", vcs_hostname="git")
    assert (
        "Did you mean vks_clusters?" in run("remediate", "-i", "fleet.yml", "--check").succeeded().report["warnings"][0]
    )
    run("remediate", "-i", "fleet.yml").failed("There is no variable vks_cluster.")
    assert lab.writes() == []
    assert run("remediate", "-i", "fleet.yml", vks_other_variables="vks_cluster").succeeded().outcomes == dict.fromkeys(
        IDS, "fixed"
    )


def test_an_input_error_in_a_variables_file_stops_a_role_on_its_own(lab, run, tmp_path):
    (tmp_path / "vars.yml").write_text(f"VKS_Ignore: [{IDS[0]}]\n")
    options = own_play(tmp_path, on_localhost(vars_files=["vars.yml"], roles=["vks.remediation.stale_machinesets"]))
    run("site.yml", **options).failed("Did you mean vks_ignore?")
    assert lab.writes() == []


@pytest.mark.parametrize("where", [pytest.param("command line", marks=pytest.mark.quick), "inventory"])
def test_vks_dry_run_is_check_mode(lab, run, tmp_path, where):
    write_inventory(tmp_path, **{"vks_dry_run": "Yes"} if where == "inventory" else {})
    plan = run("remediate", "-i", "fleet.yml", *["-e", "vks_dry_run=true"] * (where != "inventory")).succeeded()
    assert (plan.report["check_mode"], lab.writes(), len(lab.writes(dry_run=True))) == (True, [], 2)
    assert run("remediate", vks_plan=str(plan.folder), vks_strict=True).succeeded().outcomes == dict.fromkeys(
        IDS, "fixed"
    )


def test_vks_dry_run_holds_for_roles_and_modules_in_ones_own_play(lab, run, tmp_path):
    direct = {"vks.remediation.stale_machinesets": {"kubeconfig": "{{ vks_kubeconfig }}"}}
    play = on_localhost(vars={"vks_dry_run": "on"}, roles=["vks.remediation.stale_machinesets"], tasks=[direct])
    run("site.yml", **own_play(tmp_path, play)).succeeded()
    assert (lab.writes(), len(lab.writes(dry_run=True))) == ([], 4)


def test_a_dry_run_with_an_input_error_says_so_first_and_makes_no_plan(lab, run):
    dry = run("remediate", "--check", "-e", "vks_clusters=").succeeded()
    assert f"Input error: {dry.report['widened'][0]}\n{dry.summary[0]}" in dry.output
    assert [each["command"] for each in dry.report["next"]] == [None]
    run("remediate", vks_plan=str(dry.folder)).failed("was made from input with errors")
    run("preflight", "-e", "vks_clusters=", vks_strict=True, vks_ignore="*").failed("vks_clusters is empty")
    assert lab.writes() == []


def test_a_module_in_ones_own_play_is_stopped_by_a_null_scope(lab, run, tmp_path):
    direct = {"vks.remediation.stale_machinesets": {"kubeconfig": "{{ vks_kubeconfig }}", "clusters": None}}
    run("site.yml", **own_play(tmp_path, on_localhost(tasks=[direct]))).failed("vks_clusters is empty")
    assert lab.writes() == []


def test_an_entry_with_a_date_as_yaml_has_it(run, tmp_path):
    (tmp_path / "ignore.yml").write_text(
        f"vks_ignore:\n- {{id: {IDS[0]}, until: 2999-01-15}}\n- {{id: {IDS[1]}, until: 2026-01-15}}\n"
    )
    assert run("remediate", "-e", "@ignore.yml").succeeded().outcomes == {IDS[0]: "ignored", IDS[1]: "fixed"}


@pytest.mark.parametrize("may_read_namespaces", [True, False])
def test_one_supervisor_under_two_addresses(lab, front, play, tmp_path, may_read_namespaces):
    front.fault = lambda request: None if may_read_namespaces or "kube-system" not in request.path else 403
    hosts = {
        "direct": {"vks_kubeconfig": lab.kubeconfig(), "vks_ignore": IDS[0]},
        "proxied": {"vks_kubeconfig": lab.kubeconfig(server=front.url)},
    }
    (tmp_path / "fleet.yml").write_text(json.dumps({"supervisors": {"hosts": hosts}}))
    play("remediate", "-i", "fleet.yml").failed("direct, proxied are one Supervisor")
    assert lab.writes() == []


def test_an_entry_for_a_fault_that_has_gone_breaks_no_strict_run(run):
    outcome = run("remediate", vks_ignore=[IDS[0], "orphan_addons/gone"], vks_strict=True).succeeded()
    assert outcome.outcomes == {IDS[0]: "ignored", IDS[1]: "fixed"}
    assert outcome.report["warnings"] == ["vks_ignore: 'orphan_addons/gone' matches no finding."]


def test_a_read_only_run_without_a_host_is_an_error_too(run):
    run("preflight", "--limit", "paris").failed("Name the inventory with -i")


def test_a_kubeconfigs_as_is_honoured(lab, run, tmp_path):
    reader = "system:serviceaccount:vks-remediation:reader"
    config = lab.kubeconfig_data("admin")
    config["users"][0]["user"] |= {"as": reader, "as-groups": ["a", "b"], "as-user-extra": {"acme.com/why": ["audit"]}}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    outcome = run("remediate", vks_kubeconfig="config").failed("Missing permissions")
    assert (outcome.supervisor["identity"], lab.writes()) == (reader, [])
    (acting,) = {
        json.dumps(event.get("impersonatedUser")) for event in lab.audit() if event["user"]["username"] == "admin"
    }
    assert json.loads(acting) == {
        "username": reader,
        "groups": ["a", "b", "system:authenticated"],
        "extra": {"acme.com/why": ["audit"]},
    }


def test_a_fix_role_does_not_join_a_playbooks_finished_run(lab, run, tmp_path):
    scan = {"import_playbook": str(ROOT / "playbooks/preflight.yml"), "vars": {"vks_ignore": "*"}}
    options = own_play(tmp_path, scan, on_localhost(roles=["vks.remediation.stale_machinesets"]))
    run("site.yml", vks_kubeconfig=lab.kubeconfig("reader"), **options).failed("Missing permissions")
    # ansible-core 2.16 says that of the task which it adds to each role.
    assert not re.search("DEPRECATION(?!.*a mapping for `action`)", run("site.yml", **options).succeeded().output)
    assert len(lab.writes()) == 2
