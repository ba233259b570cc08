"""Ansible's own means: the recap, tags and host names."""

import re

import pytest
import yaml
from lab.guest import Guest
from lab.programs import ROOT
from lab.server import free_port


def recap(outcome):
    rows = re.findall(r"(?m)^(.+?) +: ok=\d+ +changed=(\d+) +unreachable=0 +failed=(\d+)", outcome.output)
    return {host: (int(failed), int(changed)) for host, changed, failed in rows}


@pytest.fixture
def fleet(lab, world, play, tmp_path):
    Guest(world, "a", "c").stale_set()
    lab.load(world)

    def run(playbook, *arguments, name="paris", **variables):
        down = {"vks_host": f"127.0.0.1:{free_port()}", "vks_api_key": "unused"}
        hosts = {"down": down, name: {"vks_kubeconfig": str(lab.kubeconfig())}}
        (tmp_path / "fleet.yml").write_text(yaml.safe_dump({"supervisors": {"hosts": hosts}}))
        return play(playbook, "-i", "fleet.yml", *arguments, vks_settle_seconds=0, **variables)

    return run


@pytest.mark.parametrize("name", ["Paris DC1", "paris,dc*"])
def test_the_host_that_is_down_fails_and_the_one_that_is_fixed_changes(fleet, lab, name):
    outcome = fleet("remediate", name=name)
    assert (recap(outcome), len(lab.writes())) == ({"down": (1, 0), name: (0, 1)}, 1)
    fleet("restore", name=name, vks_restore_from="vks-runs/typo").failed(f"the newest first: {outcome.folder.name}")


@pytest.mark.parametrize("mistake", [{"vks_cluster": "a/c"}, {"vks_fail_on": "news"}])
def test_what_stops_the_whole_run_fails_every_host(fleet, mistake):
    assert recap(fleet("remediate", **mistake)) == {"down": (1, 0), "paris": (1, 0)}


@pytest.mark.parametrize(
    "option", ["--tags=stale_machinesets", "--skip-tags=untagged", "--start-at-task=Scan the Supervisor"]
)
def test_options_that_would_leave_tasks_out_are_refused(fleet, lab, option):
    fleet("remediate", option).failed(f"{option.partition('=')[0]} would leave out")
    assert lab.writes() == []


def test_a_playbook_that_imports_ours_under_a_tag_may_skip_it(fleet, lab, tmp_path):
    (tmp_path / "site.yml").write_text(
        yaml.safe_dump([{"import_playbook": str(ROOT / "playbooks/remediate.yml"), "tags": "vks"}])
    )
    installed = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
    assert fleet("site.yml", "--tags=other", env=installed).succeeded().folder is None
    assert (fleet("site.yml", "--tags=vks", "--limit=paris", env=installed).code, len(lab.writes())) == (0, 1)


def test_a_report_on_one_host_fails_for_the_others_too(fleet, tmp_path):
    plays = [
        {"hosts": "supervisors", "roles": ["vks.remediation.diagnose"], "ignore_errors": True},
        {"hosts": "paris", "roles": ["vks.remediation.report"]},
    ]
    (tmp_path / "own.yml").write_text(yaml.safe_dump([play | {"gather_facts": False} for play in plays]))
    assert recap(fleet("own.yml", env={"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}))["paris"] == (1, 0)
