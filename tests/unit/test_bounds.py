"""What may stand beside an approved plan."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from lab.guest import Guest
from lab.releases import ready_guest, with_next_minor


@pytest.fixture
def plan(world, module):
    for name in ("shop", "mail"):
        world.last = Guest(world, "a", name).stale_set()

    def make(task="stale_machinesets", **options):
        return json.loads(Path(module(task, check_mode=True, **options)["run_dir"], "report.json").read_text())

    return make


@pytest.fixture
def upgrade_plan(world, plan):
    for name in "bcdefghi":
        ready_guest(world if hasattr(world, "old_class") else with_next_minor(world), "b", name)
    return lambda **options: plan("cluster_upgrade", **{"target_version": "v1.36", "namespaces": ["b"]} | options)


@pytest.mark.parametrize(
    ("planned", "given"),
    [
        ({"waves": 1}, {"waves": "100%"}),
        ({"waves": 1}, {"waves": ["1", "25%"]}),
        ({"waves": [1, 2]}, {"waves": [2, 1]}),
        ({"start_until": "2999-01-01T04:00Z"}, {"start_until": "2999-01-01T05:00Z"}),
        ({"ticket": "CHG1"}, {"ticket": "CHG2"}),
        ({"max_deletions": 5}, {"max_deletions": 50}),
        ({"guests": "off"}, {"guests": "secret"}),
        ({"guests": "auto"}, {"guests": "off"}),
        ({"plan_max_age": "1d"}, {"plan_max_age": "2d"}),
    ],
)
def test_what_loosens_a_plan_is_refused(api, module, upgrade_plan, planned, given):
    result = module("cluster_upgrade", plan=upgrade_plan(**planned), **given)
    assert (f"has vks_{next(iter(given))} " in result["msg"], "would loosen" in result["msg"], api.writes) == (
        True,
        True,
        [],
    )


@pytest.mark.parametrize(
    "given",
    [{"waves": 1}, {"waves": [1, 2]}, {"start_until": "2998-01-01T00:00Z"}, {"ticket": "CHG1"}, {"max_deletions": 0}],
)
def test_what_tightens_it_is_taken(api, module, upgrade_plan, given):
    module("cluster_upgrade", plan=upgrade_plan(start_until="2999-01-01T04:00Z"), **given)
    assert api.writes == [("patch", "b")]


def test_a_value_that_equals_the_default_tightens_too(module, plan):
    result = module("stale_machinesets", plan=plan(max_deletions=500, guests="secret"), max_deletions=50, guests="off")
    assert (result["failed"], result["inputs"]["max_deletions"], result["inputs"]["guests"]) == (False, 50, "off")


def test_entries_to_ignore_add_to_the_plans(api, module, plan):
    module("stale_machinesets", plan=plan(ignore=["*/a/shop"]), ignore=["*/a/mail"])
    assert api.writes == []


@pytest.mark.parametrize(
    ("days", "limit", "applies"),
    [(13, None, True), (15, None, False), (300, "1 week", False), (300, "400d", True), (1, 3600, False)],
)
def test_a_plan_expires(api, module, plan, days, limit, applies):
    old = plan() | {"planned_at": (datetime.now(timezone.utc) - timedelta(days=days)).isoformat()}
    result = module("stale_machinesets", plan=old, plan_max_age=limit)
    assert (bool(api.writes), "has expired" in result["msg"]) == (applies, not applies)


def test_a_plan_from_input_with_an_error_is_none(api, module, plan):
    assert "was made from input with errors" in module("stale_machinesets", plan=plan(clusters=[""]))["msg"]
    assert api.writes == []


def test_an_approved_write_that_cannot_be_attempted_fails_the_run_which_names_its_plan(world, api, module, plan):
    approved = plan()
    world.last.cluster["spec"]["paused"] = True
    result = module("stale_machinesets", plan=approved)
    assert "stale_machinesets/a/mail-np0-old is in the approved plan, and could not be applied" in result["msg"]
    report = json.loads(Path(result["run_dir"], "report.json").read_text())
    assert (report["passed"], report["plan"]["run_id"], api.writes) == (
        False,
        approved["run_id"],
        [("delete", "shop-np0-old")],
    )
