"""What can happen to upgrade.yml during a night."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from lab.campaigns import started
from lab.playbooks import PROGRAMS, clean_environment
from lab.programs import ROOT
from lab.releases import ready_guest, with_next_minor
from lab.rollout import Rollouts
from lab.server import eventually
from lab.world import condition


@pytest.fixture
def night(lab, world, run):
    """The clusters canary, search-a and search-b, one in each wave."""
    with_next_minor(world).remove(world.validator)
    guests = {name: ready_guest(world, "a", name) for name in ("canary", "search-a", "search-b")}
    lab.load(world, validate=False)
    usual = {"vks_target_version": "v1.36", "vks_namespaces": "a", "vks_guests": "off", "vks_waves": 1}
    with Rollouts(lab) as rollouts:
        yield SimpleNamespace(
            guests=guests,
            rollouts=rollouts,
            usual=usual,
            upgrade=lambda *arguments, **variables: run("upgrade", *arguments, **usual | variables),
        )


@contextmanager
def running(lab, night, folder, **variables):
    given = night.usual | {"vks_kubeconfig": lab.kubeconfig()} | variables
    command = [PROGRAMS / "ansible-playbook", ROOT / "playbooks/upgrade.yml", "-e", json.dumps(given)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        command, cwd=folder, env=clean_environment(folder), start_new_session=True, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def lines_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError("".join(lines))


def waves(outcome):
    return re.findall(r"(?m)^Wave (\d+): (.*)", outcome.output)


def test_ctrl_c_leaves_a_report_and_a_rerun_keeps_the_plans_waves(lab, night, tmp_path):
    plan = str(night.upgrade("--check", vks_waves="1,1,100%").succeeded().folder)
    night.rollouts.holds["canary"] = "start"
    with running(lab, night, tmp_path, vks_plan=plan, vks_waves="1,1,100%") as process:
        # Through a pipe, and while it still runs.
        assert "If this run is interrupted, run the same command again" in lines_until(process, "started to")
        folder = max((tmp_path / "vks-runs").glob("*-*-*"))
        eventually((folder / "report.html").exists)
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
    report = json.loads((folder / "report.json").read_text())
    assert (report["passed"], "run the same command again" in report["problems"][0]) == (False, True)
    assert not re.search(r": fixed$", (folder / "run.log").read_text(), re.MULTILINE)
    night.rollouts.release(night.guests["canary"].cluster)
    assert waves(night.upgrade(vks_plan=plan, vks_waves="1,1,100%").succeeded()) == [
        ("2", "a/search-a"),
        ("3", "a/search-b"),
    ]


def test_a_canary_that_turns_unavailable_stops_the_next_wave(lab, front, night):
    def break_the_canary(request):
        if request.writes and request.path.partition("?")[0].endswith("/search-a"):
            lab.patch(
                night.guests["canary"].cluster,
                {"status": {"conditions": [condition("Available", "False", "Down")]}},
                "status",
            )

    front.after = break_the_canary
    outcome = night.upgrade(vks_kubeconfig=lab.kubeconfig(server=front.url), vks_stuck_after=3).failed("is not well")
    assert (started(lab), outcome.outcomes["cluster_upgrade/a/canary"]) == (["canary", "search-a"], "failed")


def test_half_an_inventory_gets_no_canary_of_its_own(lab, night):
    job = {"awx_job_id": 7, "awx_job_template_name": "VKS upgrade", "awx_workflow_job_name": "VKS upgrade"}
    night.upgrade(**job).failed("one slice of the fleet")
    plan = str(night.upgrade("--check").succeeded().folder)
    night.upgrade(vks_plan=plan, vks_clusters="a/search-b").failed("has not arrived")
    assert started(lab) == []


@pytest.mark.extended
def test_an_outage_as_a_wave_begins_is_waited_out(lab, front, night, tmp_path):
    with running(lab, night, tmp_path, vks_kubeconfig=lab.kubeconfig(server=front.url)) as process:
        lines_until(process, "a/canary: finished")
        over = time.monotonic() + 15
        front.fault = lambda _request: "cut" if time.monotonic() < over else None
        output = process.stdout.read()
        assert (process.wait(), started(lab)) == (0, list(night.guests)), output


def test_a_wait_that_runs_out_makes_no_blocker(night):
    night.rollouts.holds["canary"] = "start"
    finding = night.upgrade(vks_wait_timeout=1).failed("After vks_wait_timeout").findings["cluster_upgrade/a/canary"]
    assert (finding["severity"], finding["outcome"]) == ("warning", "manual")


@pytest.mark.extended
def test_a_window_that_closes_as_planned_is_no_failure_and_no_success(lab, night, tmp_path):
    night.rollouts.holds["canary"] = "start"
    closes = datetime.now(timezone.utc) + timedelta(seconds=15)
    with running(lab, night, tmp_path, vks_start_until=closes.isoformat()) as process:
        lines_until(process, "has passed")
        night.rollouts.release(night.guests["canary"].cluster)
        output = process.stdout.read()
        assert (process.wait(), started(lab)) == (0, ["canary"]), output
    assert "2 clusters not upgraded" in output and "2 findings need a person" in output


@pytest.mark.extended
def test_a_stall_is_told_while_its_wave_still_rolls(lab, night, tmp_path):
    night.rollouts.holds |= {"canary": "drain", "search-a": "start"}
    with running(lab, night, tmp_path, vks_waves=2, vks_stuck_after=2) as process:
        assert "PLAY RECAP" not in lines_until(process, "default/app0")


@pytest.mark.extended
def test_a_cluster_past_the_target_is_done_and_several_minors_are_sent_to_a_campaign(lab, world, night):
    night.upgrade(vks_clusters="a/canary").succeeded()
    outcome = night.upgrade(vks_target_version="v1.35").succeeded()
    assert {row["readiness"]["verdict"] for row in outcome.supervisor["clusters"]} == {"done"}
    night.upgrade(vks_target_version="v1.37", vks_clusters="a/search-a").failed("Let campaign.yml take it there")
    assert started(lab) == ["canary"]
