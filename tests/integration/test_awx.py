"""What can be tried without an AWX. make awx-check tries the same on a real one."""

import re
import subprocess
import sys
from pathlib import Path

import jinja2
import pytest
from lab.awx import Awx, merged
from lab.guest import Guest
from lab.programs import ROOT
from lab.releases import ready_guest, with_next_minor
from lab.rollout import Rollouts
from lab.server import free_port
from lab.web import Front
from lab.world import World

BLANK = {f"vks_survey_{name}": "" for name in ("checks", "clusters", "ignore", "accept", "widen_cidrs", "start_until")}
TEMPLATE = {"vks_backup_namespace": "vks-remediation", "vks_settle_seconds": 0}
APPLY = TEMPLATE | {"vks_require_plan": True}


@pytest.fixture
def awx(lab, front, tmp_path):
    front.accounts["ops@vsphere.local:v1"] = lab.tokens["remediator"]
    credential = {
        "K8S_AUTH_USERNAME": "ops@vsphere.local",
        "K8S_AUTH_PASSWORD": "v1",
        "K8S_AUTH_SSL_CA_CERT": str(lab.ca_file),
    }
    return Awx(tmp_path, {"Paris DC1": {"vks_host": front.url}}, credential)


@pytest.fixture
def austin(awx, labs):
    """A second Supervisor, which sorts after the first."""
    lab = labs("v1beta1")
    front = Front(lab)
    front.accounts["ops@vsphere.local:v1"] = lab.tokens["remediator"]
    awx.hosts["austin"] = {"vks_host": front.url, "vks_ca_cert": str(lab.ca_file)}
    yield lab
    front.stop()


def made(lab):
    return [name for _verb, resource, name in lab.writes() if resource != "secrets"]


def test_the_plan_passes_from_job_to_job_as_an_artifact(lab, world, awx):
    world.config["data"]["nameservers"] = ""
    approved, shielded = Guest(world, "007", "no").stale_set(), Guest(world, "007", "shielded").stale_set()
    lab.load(world)
    awx.hosts = {"down": {"vks_host": f"127.0.0.1:{free_port()}"}} | awx.hosts
    awx.variables = {"vks_ignore": ["stale_machinesets/007/shielded"]}
    answers = BLANK | {"vks_survey_nameservers": "10.0.0.53, 10.0.1.53\n", "vks_survey_ticket": "CHG0012345"}
    plan = awx.launch("remediate", "--check --diff", **answers, **TEMPLATE).was(
        "failed", 'the next step of "VKS remediation"'
    )
    assert (list(plan.artifacts), lab.writes()) == (["vks_planned"], [])
    assert plan.hosts == {"down": (True, False), "Paris DC1": (False, True)}
    assert "report.html" not in plan.output

    late = Guest(world, "007", "late").stale_set()
    lab.load(world)
    awx.launch("remediate", **answers, **APPLY).was("failed", "no plan has arrived")
    assert lab.writes() == []

    applied = awx.launch("remediate", **answers, **APPLY, **plan.artifacts).was("failed", 'launch "VKS restore"')
    assert (list(applied.artifacts), applied.hosts) == (["vks_result"], plan.hosts)
    assert not lab.get(approved.stale) and lab.get(late.stale) and lab.get(shielded.stale)
    assert lab.get(world.config)["data"]["nameservers"] == "10.0.0.53 10.0.1.53"
    assert len(lab.list("Secret", "vks-remediation")) == 4

    run_id = applied.artifacts["vks_result"]["run_id"]
    assert applied.output.index(f"Run {run_id} starts") < applied.output.index("PLAY [Fix")
    del awx.hosts["down"]
    awx.launch("restore", "--check", vks_survey_restore_from="2027", **TEMPLATE).was(
        "failed", f"the newest first: {run_id}"
    )


@pytest.mark.parametrize(
    ("given", "answers", "says"),
    [
        ({"vks_max_deletions": 0}, {"vks_survey_max_deletions": 50}, "vks_max_deletions"),
        ({"vks_clusters": ["a/other"]}, {"vks_survey_clusters": "a/c"}, "can only narrow"),
        ({}, {"vks_survey_clusters": ","}, "vks_clusters is empty"),
        ({"vks_ticket": 5349}, {}, "vks_ticket has arrived as 5349"),
    ],
)
def test_an_answer_loosens_nothing(lab, world, awx, given, answers, says):
    Guest(world, "a", "c").stale_set(), Guest(world, "a", "other").stale_set()
    lab.load(world)
    awx.variables = given
    awx.launch("remediate", **answers, **TEMPLATE).was("failed", says)
    assert lab.writes() == []


def test_a_consent_is_given_as_the_summary_says(lab, world, awx):
    guest = Guest(world, "a", "c").stale_set(machines=1)
    lab.load(world)
    asked = awx.launch("remediate", "--check", **TEMPLATE).was(
        "successful", "the answer a/c to the question vks_retire"
    )
    assert " -e " not in asked.output
    token = re.search(r"To consent: the answer (\S+) to the question vks_accept", asked.output)[1]
    awx.launch("remediate", vks_survey_accept=token, **TEMPLATE).was("successful")
    assert not lab.get(guest.stale)


@pytest.mark.extended
def test_slices_are_planned_apart_and_applied_together(lab, world, awx, austin):
    other = World("v1beta1")
    Guest(world, "a", "c").stale_set(), Guest(other, "a", "d").stale_set()
    lab.load(world), austin.load(other)
    answers = {"vks_survey_clusters": "a/c a/d"}
    slices = [job.was("successful") for job in awx.slices("remediate", "--check", **answers, **TEMPLATE)]
    awx.launch("remediate", **answers, **APPLY, **merged(slices[1:])).was(
        "failed", "No slice of the plan has covered Paris DC1"
    )
    for job in awx.slices("remediate", **answers, **APPLY, **merged(slices)):
        job.was("failed", "one slice of the fleet")
    assert (lab.writes(), austin.writes()) == ([], [])
    applied = awx.launch("remediate", **answers, **APPLY, **merged(slices)).was("successful")
    assert (made(lab), made(austin), set(applied.hosts.values())) == (["c-np0-old"], ["d-np0-old"], {(False, True)})


def test_an_upgrade_takes_its_plan_from_the_readiness_job(lab, world, awx, austin):
    other = with_next_minor(World("v1beta1"))
    ready_guest(other, "a", "c")
    lab.load(with_next_minor(world), validate=False), austin.load(other, validate=False)
    answers = BLANK | {
        "vks_survey_target_version": "1.36", "vks_survey_clusters": "*/*", "vks_survey_guests": "none",
        "vks_survey_start_until": "2999-01-01T04:00:00+01:00",
    }  # fmt: skip
    for job in awx.slices("upgrade", "--check", **answers):
        job.was("failed", "one slice of the fleet")
    plan = awx.launch("upgrade", "--check --diff", **answers, **TEMPLATE).was("successful", "/spec/topology/version")
    assert plan.hosts == {"Paris DC1": (False, False), "austin": (False, True)}
    ready_guest(other, "a", "late")
    austin.load(other, validate=False)
    with Rollouts(austin):
        night = awx.launch("upgrade", **answers, **APPLY, **plan.artifacts).was("failed", "not upgraded: a/late")
    assert (made(austin), night.hosts) == (["c"], {"Paris DC1": (False, False), "austin": (True, True)})


NIGHTLY = {"vks_baseline": "latest", "vks_fail_on": "new"}


@pytest.mark.parametrize("carrier", ["facts", "artifact"])
def test_the_baseline_and_the_summary_outlive_the_job(lab, world, awx, carrier):
    awx.facts = {} if carrier == "facts" else None
    Guest(world, "007", "old").stale_set()
    lab.load(world)
    first = awx.launch("preflight", **NIGHTLY).was("failed", 'launch "VKS remediation"')
    assert first.artifacts["vks_result"]["new"] == ["Paris DC1: stale_machinesets/007/old-np0-old"]
    assert ("No baseline can be kept" in first.output) == (carrier == "artifact")
    second = awx.launch("preflight", **NIGHTLY, **(first.artifacts if carrier == "artifact" else {})).was("successful")
    assert (second.artifacts["vks_result"]["new"], second.artifacts["vks_result"]["totals"]["blockers"]) == ([], 1)

    template = re.search(r"```jinja\n(.*?)```", (ROOT / "docs/awx.md").read_text(), re.DOTALL)[1]
    message = jinja2.Template(template, undefined=jinja2.StrictUndefined).render(job=vars(first), url="URL")
    assert (
        "1 finding needs a person" in message
        and "MachineSet old-np0-old refers to a template that no longer" in message
    )


def test_a_sliced_night_knows_the_last_one_and_not_the_day(lab, world, awx, austin):
    awx.facts = {}
    Guest(world, "a", "old").stale_set()
    lab.load(world), austin.load(World("v1beta1"))
    awx.launch("preflight", **NIGHTLY).was("failed")
    Guest(world, "a", "late").stale_set()
    lab.load(world)
    awx.launch("preflight", "--limit '!austin'", **NIGHTLY).was("failed")
    night = awx.slices("preflight", **NIGHTLY)
    assert [job.artifacts["vks_result"]["new"] for job in night] == [
        ["Paris DC1: stale_machinesets/a/late-np0-old"],
        [],
    ]
    assert (len(merged(night)), [list(facts) for facts in awx.facts.values()]) == (3, [["__vks_baseline"]] * 2)


def test_ansible_builder_takes_the_definition(tmp_path):
    builder = Path(sys.executable).with_name("ansible-builder")
    subprocess.run([builder, "create", "-f", ROOT / "awx/execution-environment.yml", "-c", tmp_path], check=True)
    assert "kubernetes" in (tmp_path / "_build/requirements.txt").read_text()
