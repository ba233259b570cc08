"""campaign.yml, as a user runs it."""

import json
import re
from pathlib import Path

import pytest
import yaml
from lab.campaigns import LAST_RELEASE, forget, member, phases, spec, started, with_two_minors
from lab.playbooks import paste
from lab.programs import ROOT
from lab.releases import NEXT_RELEASE, offer
from lab.rollout import Rollouts
from lab.web import Server

RECORD = [
    {
        "ansible.builtin.lineinfile": {
            "path": "{{ told }}",
            "line": "{{ vks_event | to_json }}",
            "create": True,
            "mode": "600",
        }
    }
]


@pytest.fixture(autouse=True)
def rollouts(lab, world):
    with_two_minors(world)
    forget(lab)
    with Rollouts(lab) as controllers:
        yield controllers


@pytest.fixture
def campaign(run, tmp_path):
    (tmp_path / "q1").mkdir()

    def go(*arguments, file=None, **variables):
        if file:
            (tmp_path / "q1/q1.yml").write_text(yaml.safe_dump(file))
        return run(
            "campaign",
            *arguments,
            **{"vks_campaign": "q1/q1.yml", "vks_guests": "off", "told": str(tmp_path / "told")} | variables,
        )

    return go


def until(campaign, state, most=16, **variables):
    for _pass in range(most):
        if (outcome := campaign(**variables)).report["campaign"]["state"] == state:
            return outcome
    raise AssertionError(outcome.output)


def test_a_plan_is_approved_once_and_passes_take_it_through(lab, world, campaign, tmp_path):
    member(world, "dev", "d")
    shop = member(world, "prod", "shop").stale_set()
    lab.load(world, validate=False)
    file = spec(target="v1.37", fixes=["stale_machinesets"], ticket="CHG7")
    file["stages"][1]["approval"] = True
    assert "has not been started" in campaign(file=file).succeeded().output

    plan = campaign("--check").succeeded()
    assert [each["path"] for each in plan.report["campaign"]["clusters"]] == [[NEXT_RELEASE, LAST_RELEASE]] * 2
    assert "will fix stale_machinesets/prod/shop-np0-old by itself" in plan.output and "(predicted)" in plan.output
    assert all(stage["ends"] for stage in plan.report["campaign"]["stages"]) and lab.writes() == []

    offer(world, "v1.36.5+vmware.1-vkr.1")
    lab.load(world, validate=False)
    passes = paste(tmp_path, plan.summary[-1]).succeeded().summary[-1]
    assert "vks_command" not in passes and started(lab) == []
    for _pass in range(3):
        waiting = paste(tmp_path, passes).succeeded()
    assert started(lab) == ["d", "d"] and "waits for its approval" in waiting.summary[0]
    paste(tmp_path, waiting.summary[-1]).succeeded()

    end = until(campaign, "done").succeeded().report["campaign"]
    assert (started(lab), lab.get(shop.stale)) == (["d", "d", "shop", "shop"], None)
    assert lab.get(shop.cluster)["metadata"]["annotations"]["vks.remediation/campaign"] == f"q1 {LAST_RELEASE}"
    assert [(each["command"], each["by"].endswith(":remediator")) for each in end["commands"]] == [
        ("start", True),
        ("approve", True),
    ]
    assert [hop["release"] for hop in end["clusters"][1]["hops"]] == [NEXT_RELEASE, LAST_RELEASE]
    assert end["clusters"][1]["hops"][0]["fixes"][0]["outcome"] == "fixed"
    assert 'vks_campaign_state{campaign="q1",state="done"} 1' in (tmp_path / "vks-runs/metrics.prom").read_text()


def test_hooks_hold_and_fail_a_cluster_and_hear_every_event(lab, world, campaign, tmp_path):
    member(world, "dev", "d"), member(world, "prod", "shop")
    lab.load(world, validate=False)
    posts, answers = [], {"/healthz": 503, "/hook": 500}
    server = Server(
        lab.certificate,
        lambda request: (
            posts.append(request) if answers[request.path] == 200 and request.body else None,
            (answers[request.path], {}),
        )[1],
    )
    for name in ("smoke", "notify"):
        (tmp_path / f"q1/{name}.yml").write_text((ROOT / f"samples/campaign/{name}.yml").read_text())
    (tmp_path / "q1/before.yml").write_text(
        yaml.safe_dump([*RECORD, {"ansible.builtin.fail": {"msg": "{{ '{{ 7 * 7 }}' }} no ticket"}, "when": "hold"}])
    )
    given = {
        "env": {"SSL_CERT_FILE": str(lab.ca_file)},
        "smoke_url": f"{server.url}/healthz",
        "smoke_retries": 1,
        "smoke_delay": 0,
        "webhook_url": f"{server.url}/hook",
        "hold": False,
    }
    campaign(
        file=spec(hooks={"before_cluster": "before.yml", "after_cluster": "smoke.yml", "on_event": "notify.yml"}),
        vks_command="start",
    ).succeeded()

    held = campaign(**given | {"hold": True}).succeeded()
    assert started(lab) == [] and "{{ 7 * 7 }} no ticket" in held.report["campaign"]["clusters"][0]["waiting_for"]
    assert "Post the event: (no_log)" in campaign(**given).succeeded().output
    answers["/hook"] = 200
    halted = until(campaign, "halted", **given).failed("The hook after_cluster failed")
    assert (started(lab), phases(halted.report)) == (["d"], {"d": "failed", "shop": "pending"})
    answers["/healthz"] = 200
    paste(tmp_path, halted.summary[-1], given["env"]).succeeded()
    until(campaign, "done", **given)
    server.stop()
    kinds = [request.headers["Idempotency-Key"].split("-")[1] for request in posts]
    assert [kind for kind in kinds if kind != "stage_done"] == [
        "started",
        "failed",
        "halted",
        "arrived",
        "started",
        "arrived",
        "done",
    ]
    # Its two calls for d were the same, key and all.
    assert [json.loads(line)["cluster"] for line in (tmp_path / "told").read_text().splitlines()] == ["d", "shop"]


@pytest.mark.extended
def test_a_stall_halts_it_with_the_commands_that_free_it(lab, world, campaign, rollouts, tmp_path):
    canary, _shop = member(world, "dev", "d"), member(world, "prod", "shop")
    lab.load(world, validate=False)
    rollouts.holds["d"] = "drain"
    campaign(file=spec(), vks_command="start").succeeded()
    halted = until(campaign, "halted", vks_stuck_after=2).failed("PodDisruptionBudget")
    assert [each["type"] for each in halted.report["campaign"]["history"]] == ["stalled", "failed", "halted"]
    assert len(halted.summary) < 40 and "vks_clusters=localhost/dev/d" in halted.output
    rollouts.release(canary.cluster)
    paste(tmp_path, halted.summary[-1]).succeeded()
    until(campaign, "done")
    assert started(lab) == ["d", "shop"]


def test_a_second_pass_leaves_it_to_the_first_which_hears_a_pause(lab, world, front, campaign):
    member(world, "dev", "d"), member(world, "prod", "shop")
    lab.load(world, validate=False)
    campaign(file=spec(), vks_command="start").succeeded()
    others = []
    front.after = lambda request: request.writes and not others and others.append(campaign(vks_command="pause"))
    first = campaign(vks_kubeconfig=lab.kubeconfig(server=front.url)).succeeded()
    assert "holds the lock" in others[0].succeeded().output
    report = json.loads(Path(re.search(r"Report: (.*)html", first.output)[1] + "json").read_text())
    assert (report["campaign"]["state"], started(lab), phases(report)["d"]) == ("paused", [], "pending")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"vks_command": "start", "vks_cluster": "dev/d"}, "Did you mean vks_clusters?"),
        ({"vks_command": ""}, "vks_command is empty"),
        ({"vks_command": "start", "file": spec("pariss")}, "state.supervisor is pariss"),
    ],
)
def test_an_input_error_changes_nothing(lab, world, campaign, variables, message):
    member(world, "dev", "d"), member(world, "prod", "shop")
    lab.load(world, validate=False)
    outcome = campaign(**{"file": spec()} | variables).failed(message)
    assert (len(outcome.report["problems"]), lab.writes()) == (1, [])
