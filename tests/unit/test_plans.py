import json
import shutil
from pathlib import Path

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._engine.approval import plan_of
from lab.guest import Guest


@pytest.fixture
def surging(world):
    return Guest(world, "a", "c").halfway()


def report_of(result):
    return json.loads((Path(result["run_dir"]) / "report.json").read_text())


@pytest.mark.parametrize("released", [False, True])
def test_a_scans_report_is_no_plan(world, api, module, released):
    Guest(world, "a", "c").stale_set()
    reports = [
        report_of(module(name, check_mode=True, checks=["stale_machinesets"]))
        for name in ("supervisor_info", "stale_machinesets")
    ]
    for report in reports if released else ():
        del report["planned_at"]
    assert "is the report of a scan" in module("stale_machinesets", plan=reports[0], require_plan=True)["msg"]
    assert api.writes == []
    assert module("stale_machinesets", plan=reports[1], require_plan=True)["findings"][0]["outcome"] == "fixed"


@pytest.mark.parametrize("trace", ["same folder", "the plan's folder", "backup Secrets"])
def test_a_plan_is_used_once_it_has_been_undone(surging, api, module, tmp_path, trace):
    options = {"backup_namespace": "backups"} if trace == "backup Secrets" else {}
    planned = module("ip_capacity", tmp_path / "runs", check_mode=True, no_surge=["a/c"], **options)
    plan = planned["run_dir"] if trace == "the plan's folder" else plan_of(report_of(planned))
    applied = module("ip_capacity", tmp_path / "runs", plan=plan)
    assert module("restore", tmp_path / "runs", restore_from=applied["run_dir"], **options)["changed"]
    if trace == "backup Secrets":
        shutil.rmtree(tmp_path / "runs")
    api.writes.clear()

    folder = tmp_path / ("runs" if trace == "same folder" else "elsewhere")
    assert ("has been used" in module("ip_capacity", folder, plan=plan)["msg"], api.writes) == (True, [])
    anew = module("ip_capacity", folder, check_mode=True, no_surge=["a/c"], **options)["run_dir"]
    assert module("ip_capacity", folder, plan=anew)["findings"][0]["outcome"] == "fixed"


def test_a_plan_carries_its_scope_ticket_and_backup_namespace(world, api, module):
    for name in ("in", "ignored", "out"):
        Guest(world, "a", name).stale_set()
    scope = {
        "clusters": ["a/in", "a/ignored"],
        "ignore": ["*/ignored*"],
        "ticket": "CHG1",
        "backup_namespace": "backups",
    }
    plan = plan_of(report_of(module("stale_machinesets", check_mode=True, **scope)))
    result = module("stale_machinesets", plan=plan)
    assert {finding["cluster"]: finding["outcome"] for finding in result["findings"]} == {
        "in": "fixed",
        "ignored": "ignored",
    }
    assert [verb for verb, _name in api.writes] == ["create", "delete"]
    journal = (Path(result["run_dir"]) / "supervisors/supervisor/journal.jsonl").read_text()
    assert (report_of(result)["ticket"], '"ticket": "CHG1"' in journal) == ("CHG1", True)


def test_a_real_runs_report_is_no_plan(surging, module):
    report = report_of(module("ip_capacity", no_surge=["a/c"]))
    assert "is not from a --check run" in module("ip_capacity", plan=report)["msg"]


def test_a_plan_covers_neither_a_new_finding_nor_a_namesake(world, api, module):
    known, replaced = (Guest(world, "a", name).stale_set() for name in ("known", "replaced"))
    plan = json.dumps(plan_of(report_of(module("stale_machinesets", check_mode=True))))
    Guest(world, "a", "new").stale_set()
    replaced.stale["metadata"]["uid"] = "another"
    outcomes = {each["cluster"]: each["outcome"] for each in module("stale_machinesets", plan=plan)["findings"]}
    assert outcomes == {"known": "fixed", "new": "needs_consent", "replaced": "needs_consent"}
    assert api.writes == [("delete", known.stale["metadata"]["name"])]
