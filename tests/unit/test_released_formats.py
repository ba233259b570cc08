"""Files as a release wrote them. They are never regenerated: every later release must open them whole."""

import json
import shutil
from datetime import datetime, timezone

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._campaign.spec_file import read_spec
from ansible_collections.vks.remediation.plugins.module_utils._campaign.state import CampaignState
from ansible_collections.vks.remediation.plugins.module_utils._campaign.view import view_of
from ansible_collections.vks.remediation.plugins.module_utils._checks import lost_ca
from ansible_collections.vks.remediation.plugins.module_utils._checks.rules.schema import load_rules
from ansible_collections.vks.remediation.plugins.module_utils._engine.approval import Approval
from ansible_collections.vks.remediation.plugins.module_utils._engine.registry import FIXES
from ansible_collections.vks.remediation.plugins.module_utils._model import kinds
from ansible_collections.vks.remediation.plugins.module_utils._model.objects import Obj
from ansible_collections.vks.remediation.plugins.module_utils._readiness.version_owner import was_just_taken_to_next
from ansible_collections.vks.remediation.plugins.module_utils._runs import baseline
from ansible_collections.vks.remediation.plugins.module_utils._runs.folder import Run
from ansible_collections.vks.remediation.plugins.module_utils._sources.saved import open_saved
from ansible_collections.vks.remediation.plugins.module_utils._tasks.earlier_writes import _on_disk
from ansible_collections.vks.remediation.plugins.module_utils._writer import backup_secrets
from ansible_collections.vks.remediation.plugins.plugin_utils._report.pages import render
from lab.guest import Guest
from lab.in_process import result_on
from lab.programs import ROOT
from lab.releases import NEXT_RELEASE, ready_guest, with_next_minor
from lab.world import annotate

FORMAT_1 = ROOT / "tests/data/format-1"


def test_a_plan_approves_what_its_snapshot_still_yields():
    saved = open_saved(str(FORMAT_1 / "snapshot.json.gz"))
    approval = Approval.load(str(FORMAT_1 / "plan.json"), "localhost", saved.server)
    for check in ("vmop_nameservers", "stale_machinesets"):
        (case,) = result_on(saved, check, **approval.inputs).cases
        assert (case.outcome, approval.objection(case.diagnosis)) == ("planned", None)


def test_a_report_renders():
    report = json.loads((FORMAT_1 / "plan.json").read_text())
    assert "Delete MachineSet team-a/shop-np0-old" in render(report, "report.html.j2")


def test_a_runs_journal_and_backups_open():
    run = Run.open(FORMAT_1 / "run")
    history = _on_disk(run, run.records()[0].server)
    assert [(entry.intent["step"]["verb"], entry.backup["kind"]) for entry in history] == [
        ("patch", "ConfigMap"),
        ("patch", "Deployment"),
        ("patch", "ConfigMap"),
        ("delete", "MachineSet"),
    ]


def test_a_backup_secret_opens():
    entry = backup_secrets._unpack(json.loads((FORMAT_1 / "backup-secret.json").read_text()))
    assert entry.backup["metadata"]["uid"] == entry.intent["step"]["object"]["uid"]


def test_an_awx_artifact_approves_the_same_as_its_report():
    artifact = json.loads((FORMAT_1 / "awx-artifact.json").read_text())["vks_planned"]
    server = artifact["plans"]["localhost"]["server"]
    handed_on, saved = (Approval.load(plan, "localhost", server) for plan in (artifact, str(FORMAT_1 / "plan.json")))
    assert (len(handed_on.writes), handed_on.writes, handed_on.made) == (2, saved.writes, saved.made)
    assert handed_on.inputs["nameservers"] == saved.inputs["nameservers"] != []


def test_a_rule_file_opens():
    assert [rule.id for rule in load_rules(str(FORMAT_1 / "rules.yml"))] == ["single_control_plane", "tools_down"]


def frozen(name):
    return json.loads((FORMAT_1 / name).read_text())


@pytest.mark.parametrize("kept_as", ["report", "fact", "artifact"])
def test_a_nightly_baseline_still_knows_its_findings(tmp_path, kept_as):
    night = frozen("nightly-report.json")
    if kept_as == "report":
        (tmp_path / night["run_id"]).mkdir()
        shutil.copy(FORMAT_1 / "nightly-report.json", tmp_path / night["run_id"] / "report.json")
    handed_on = {
        "fact": [frozen("nightly-fact.json")],
        "artifact": [frozen("nightly-artifact.json")["vks_result"]["baseline"]],
    }
    later = night | {"started": "later"}
    baseline.load("latest", tmp_path, (), handed_on.get(kept_as, ())).mark(later)
    assert [(each["new"], each["first_seen"]) for each in later["supervisors"][0]["findings"]] == [
        (False, night["started"])
    ]


def test_an_upgrade_plan_keeps_its_releases_and_waves():
    server = frozen("upgrade-plan.json")["supervisors"][0]["server"]
    approval = Approval.load(str(FORMAT_1 / "upgrade-plan.json"), "localhost", server)
    assert approval.waves == {server: {"a/staging": 1, "a/shop": 2}}
    assert (approval.inputs["guests"], set(approval.inputs["pinned_releases"].values())) == ("off", {NEXT_RELEASE})


def test_the_annotations_of_a_half_done_fix_are_still_understood(world, api, module):
    left = frozen("annotations.json")

    def leave(obj, name):
        annotate(obj, f"vks.remediation/{name}", left.pop(f"vks.remediation/{name}"))

    def planned(check):
        return " ".join(
            step["description"] for each in module(check, check_mode=True)["findings"] for step in each["steps"]
        )

    guest = ready_guest(with_next_minor(world), "a", "c", workers=2)
    leave(guest.cluster, "made-room")
    assert "3" in planned("ip_capacity")
    leave(world.config, "restart-pending")
    assert "Restart" in planned("vmop_nameservers")
    release, definition = world.addon_release()
    world.remove(release)
    leave(definition, "orphaned-by")
    assert "Delete AddonConfigDefinition" in planned("orphan_addons")
    doubled = Guest(world, "a", "d").duplicate()
    annotate(doubled.dup, "cluster.x-k8s.io/paused", "true")
    leave(doubled.dup, "paused")
    leave(doubled.control_plane, "woken")
    assert "Delete" in planned("duplicate_control_plane")
    leave(guest.cluster, "taken-to-next")
    assert was_just_taken_to_next(Obj(kinds.CLUSTER, guest.cluster), datetime(2027, 1, 1, tzinfo=timezone.utc))
    assert list(left) == [lost_ca.RESTORED]


def test_a_campaigns_file_and_state():
    folder = ROOT / "tests/data/format-1"
    spec, _hooks = read_spec(str(folder / "campaign.yml"), FIXES)
    stored = json.loads((folder / "campaign-configmap.json").read_text())
    state = CampaignState.decoded(stored["binaryData"]["state.json.gz"], "It")
    assert (state.spec, state.status, [member.phase for member in state.members]) == (
        spec,
        "running",
        ["done", "rolling", "pending"],
    )
    view = view_of(state, state.members[1].hop.started)
    assert ([each["command"] for each in view["commands"]], view["clusters"][0]["hops"][0]["fixes"][0]["outcome"]) == (
        ["start"],
        "fixed",
    )
