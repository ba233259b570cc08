import shutil

import pytest
import yaml
from ansible_collections.vks.remediation.plugins.module_utils._clients import credentials
from ansible_collections.vks.remediation.plugins.module_utils._util import files as _files
from lab import fixes, scenarios
from lab.guest import Guest
from lab.in_process import run_module
from lab.programs import ROOT
from lab.world import set_condition

READ_RULES = next(
    obj for obj in yaml.safe_load((ROOT / "rbac/read-only.yml").read_text())["items"] if obj["kind"] == "ClusterRole"
)["rules"]


def test_only_the_approved_steps_run(lab, world, run):
    scenarios.five_faults(world)
    swapped = Guest(world, "team-c", "swapped").stale_set()
    lab.load(world)
    plan = run("remediate", "--check", **scenarios.ANSWERS).succeeded()

    set_condition(world.shop.cluster, "RemoteConnectionProbe")
    lab.patch(world.shop.cluster, {"status": {"conditions": world.shop.cluster["status"]["conditions"]}}, "status")
    lab.patch(swapped.stale, {"metadata": {"finalizers": None}})
    lab.delete(swapped.stale)
    swapped.stale_set()
    late = Guest(world, "team-c", "late").stale_set()
    lab.load(world)

    outcome = run("remediate", vks_plan=str(plan.folder / "report.json"), vks_nameservers="10.7.7.7")
    outcome.failed("vmoperator-network-config is in the approved plan, and could not be applied")
    assert {key.rpartition("/")[2] for key, result in outcome.outcomes.items() if result != "fixed"} == {
        "swapped-np0-old",
        "late-np0-old",
        "vmoperator-network-config",
    }
    assert set(outcome.outcomes.values()) == {"fixed", "needs_consent"}
    assert lab.get(swapped.stale) and lab.get(late.stale) and lab.get(world.config)["data"]["nameservers"] == ""


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is not valid JSON"),
        (lambda text: text.replace("https://127.0.0.1", "https://127.0.0.2"), "was made for https://127.0.0.2"),
        (lambda text: text.replace('"schema_version": 1', '"schema_version": 9'), "has schema_version 9"),
        (lambda text: text.replace('"check_mode": true', '"check_mode": false'), "is not from a --check run"),
        (lambda text: text.replace('"steps"', '"stops"'), "is damaged"),
        (lambda _text: "hosts: all\n", "has no schema_version"),
        (lambda _text: "", "holds 0 YAML documents"),
    ],
)
def test_a_damaged_or_foreign_plan_is_refused(lab, tmp_path, damage, message):
    fix, kubeconfig = fixes.stage(lab, "stale_machinesets"), lab.kubeconfig()
    plan = (
        tmp_path / run_module(fix.module, tmp_path, check_mode=True, kubeconfig=kubeconfig)["run_dir"] / "report.json"
    )
    plan.write_text(damage(plan.read_text()))
    assert message in run_module(fix.module, tmp_path, kubeconfig=kubeconfig, plan=str(plan))["msg"]
    assert lab.writes() == []


def test_a_plan_that_went_through_windows_is_the_same_plan(lab, tmp_path):
    fix, kubeconfig = fixes.stage(lab, "stale_machinesets"), lab.kubeconfig()
    plan = (
        tmp_path / run_module(fix.module, tmp_path, check_mode=True, kubeconfig=kubeconfig)["run_dir"] / "report.json"
    )
    plan.write_bytes(plan.read_text().replace("\n", "\r\n").encode("utf-16"))
    run_module(fix.module, tmp_path, kubeconfig=kubeconfig, plan=str(plan))
    assert fix.is_mended(lab)


def test_the_deletion_limit_counts_all_fixes_before_the_first_write(lab, world, run):
    world.addon_release()
    Guest(world, "a", "c").stale_set()
    lab.load(world)
    run("remediate", vks_max_deletions="2").failed("would make 3 deletions here, and vks_max_deletions is 2")
    assert lab.writes() == []
    assert set(run("remediate", vks_max_deletions=3).succeeded().outcomes.values()) == {"fixed"}


def test_the_read_only_identity_plans_everything_and_can_write_nothing(lab, world, run):
    lab.load(scenarios.five_faults(world))
    plan = run("remediate", "--check", vks_kubeconfig=lab.kubeconfig("reader"), **scenarios.ANSWERS).succeeded()
    duplicate = plan.findings["duplicate_control_plane/team-a/shop"]
    assert (duplicate["outcome"], len(duplicate["unchecked"])) == ("planned", 1)
    assert "patch clusters.cluster.x-k8s.io in team-a" in duplicate["missing_rights"]
    run("remediate", vks_kubeconfig=lab.kubeconfig("reader"), **scenarios.ANSWERS).failed(
        "Missing permissions: delete machinesets.cluster.x-k8s.io in team-a"
    )
    assert lab.writes() == []
    assert set(run("remediate", vks_plan=str(plan.folder)).succeeded().outcomes.values()) == {"fixed"}


@pytest.mark.parametrize(
    ("lacking", "message"), [("secrets", "needs get on secrets in a"), ("vsphereclusters", "delete vsphereclusters")]
)
def test_a_right_that_the_last_step_needs_is_missed_before_the_first(lab, tmp_path, lacking, message):
    fix = fixes.stage(lab, "duplicate_control_plane")
    resources = {"secrets", "clusters", "kubeadmcontrolplanes", "machinehealthchecks", "vsphereclusters"} - {lacking}
    user = lab.identity(
        [*READ_RULES, {"apiGroups": ["*"], "resources": sorted(resources), "verbs": ["get", "patch", "delete"]}]
    )
    lab.forget_audit()
    assert message in run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig(user))["msg"]
    assert lab.writes() == []


@pytest.mark.parametrize("known_by", ["name", "context", "login"])
def test_a_user_of_one_namespace_still_gets_its_fixes(lab, world, front, run, known_by):
    release, _definition = world.addon_release()
    mine, theirs = Guest(world, "mine", "c").stale_set(), Guest(world, "theirs", "c").stale_set()
    lab.load(world)
    user = lab.identity([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}], ["mine"])
    kubeconfig = lab.kubeconfig_data(user, front.url)
    kubeconfig["contexts"][0]["context"]["namespace"] = "mine" if known_by == "context" else None
    front.accounts["dev:pw"], front.workloads = lab.tokens[user], ["mine"]
    variables = {
        "name": {"vks_namespaces": "mine"},
        "context": {},
        "login": {"vks_username": "dev", "vks_password": "pw"},
    }[known_by]
    outcome = run("remediate", vks_kubeconfig=kubeconfig, **variables).failed("Cannot list addonreleases")
    assert outcome.outcomes == {"stale_machinesets/mine/c-np0-old": "fixed"}
    assert [
        outcome.supervisor["checks"][check] for check in ("orphan_addons", "duplicate_control_plane", "ip_capacity")
    ] == ["unknown", "clear", "clear"]
    assert [bool(lab.get(obj)) for obj in (mine.stale, theirs.stale, release)] == [False, True, True]
    assert known_by == "name" or "Checked 1 namespace: mine" in outcome.output


def test_nothing_is_sent_when_a_backup_cannot_be_saved(lab, tmp_path, monkeypatch):
    fix, write = fixes.stage(lab, "orphan_addons"), _files._write

    def disk_full(path, *arguments):
        if "backups" in path.parts:
            raise OSError(28, "No space left on device")
        write(path, *arguments)

    assert (
        "Cannot store the backup"
        in run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig("admin"), backup_namespace="nowhere")["msg"]
    )
    monkeypatch.setattr(_files, "_write", disk_full)
    assert "No space left" in run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig())["msg"]
    assert lab.writes() == []


def test_a_login_that_is_about_to_end_starts_no_fix(lab, tmp_path, monkeypatch):
    fix = fixes.stage(lab, "stale_machinesets")
    monkeypatch.setattr(credentials.Credentials, "expires", credentials.datetime.now(credentials.timezone.utc))
    assert "and this may take 5 min" in run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig())["msg"]
    assert lab.writes() == []


def test_under_awx_backups_must_outlive_the_job_and_restore_reads_them(lab, world, run, tmp_path):
    world.config["data"]["nameservers"] = "<worker_dns>"
    lab.load(world)
    awx = {"env": {"JOB_ID": "7", "AWX_PRIVATE_DATA_DIR": "/runner"}, "vks_nameservers": "10.9.9.9"}
    run("remediate", **awx).failed("AWX throws this job's disk away")
    assert lab.writes() == []

    folder = run("remediate", vks_backup_namespace="vks-remediation", **awx).succeeded().folder
    assert [resource for _verb, resource, _name in lab.writes()] == [
        "secrets",
        "configmaps",
        "secrets",
        "deployments",
        "secrets",
        "configmaps",
    ]
    shutil.rmtree(tmp_path / "vks-runs")
    run("restore", vks_restore_from=folder.name, vks_backup_namespace="vks-remediation", **awx).succeeded()
    assert lab.get(world.config)["data"]["nameservers"] == "<worker_dns>"
    lists = [
        event["requestURI"] for event in lab.audit() if event["verb"] == "list" and "/secrets" in event["requestURI"]
    ]
    assert {"labelSelector=vks.remediation" in uri for uri in lists} == {True}
