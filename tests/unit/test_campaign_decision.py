import os

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._campaign.decide import decide
from ansible_collections.vks.remediation.plugins.module_utils._campaign.members import Survey, planned
from ansible_collections.vks.remediation.plugins.module_utils._campaign.observation import (
    Observation,
    Sight,
    WorkResult,
)
from ansible_collections.vks.remediation.plugins.module_utils._campaign.spec import Spec, Stage, Window
from ansible_collections.vks.remediation.plugins.module_utils._campaign.state import Hop, Member
from ansible_collections.vks.remediation.plugins.module_utils._campaign.transitions import (
    carry_out_commands,
    settle,
    tally,
)
from ansible_collections.vks.remediation.plugins.module_utils._campaign.turns import agenda_for
from ansible_collections.vks.remediation.plugins.module_utils._campaign.view import view_of
from ansible_collections.vks.remediation.plugins.module_utils._tasks.campaign import lock
from lab.simulation import BEGIN, release

"""One rule of a pass at a time."""


class Campaign:
    """Three clusters with one hop each, on one Supervisor. All are go and well unless a test says otherwise."""

    def __init__(self, **stage):
        members = [
            Member("paris", f"a/{name}", name, 0, 2, release(33), [Hop("v1.34", release(34), 34)]) for name in "cde"
        ]
        spec = Spec("q1", "v1.34", [Stage("all", **{"waves": ["1", "100%"]} | stage)], hooks={"on_event": "x"})
        self.state, self.now = planned(spec, {"paris": Survey({"pairs": []}, members, [])}), BEGIN
        self.minors, self.sights, self.observed = dict.fromkeys("cde", 33), {}, {}

    def go(self, minutes=10):
        """One pass. Returns whom it started, and what it fixed."""
        self.now += minutes * 60
        carry_out_commands(self.state, self.now, 900)
        agenda = agenda_for(self.state, self.now)
        usual = {"is_well": True, "go_for": release(34)}
        sights = {
            uid: Sight(
                asked=release(self.minors[uid]), is_judged=uid in agenda.judge, **usual | self.sights.get(uid, {})
            )
            for uid in agenda.follow | agenda.judge | agenda.recheck
        }
        self.state, orders = decide(self.state, {"paris": Observation(1800, sights=sights, **self.observed)}, self.now)
        self.minors |= {order.uid: 34 for order in orders if not order.finding}
        settle(
            self.state,
            [WorkResult(order.uid, "fix" if order.finding else "start", "done") for order in orders],
            self.now,
            900,
        )
        return [order.finding or order.uid for order in orders]

    def through_the_canary(self):
        assert [self.go(), self.go()] == [["c"], []]
        return self

    def tell(self, command, **more):
        self.state.commands.append({"command": command, "by": "ops", **more})

    @property
    def events(self):
        return [each["type"] for each in self.state.untold]


STALLED = {"is_well": False, "is_stalled": True, "note": "It stands."}


def test_from_the_start_to_the_end():
    campaign = Campaign().through_the_canary()
    assert [campaign.go() for _pass in range(3)] == [["d", "e"], [], []]
    assert (campaign.state.status, campaign.events[-3:]) == ("done", ["arrived", "stage_done", "done"])


def test_a_no_go_holds_up_no_other_cluster_and_is_no_success():
    campaign = Campaign(waves=["1"]).through_the_canary()
    campaign.sights["d"] = {"go_for": None, "note": "It is paused."}
    assert [campaign.go() for _pass in range(5)] == [[], ["e"], [], [], []]
    assert (campaign.state.status, campaign.events.count("no_go")) == ("running", 1)
    campaign.tell("skip", uids=["d"])
    assert (campaign.go(), campaign.state.status, tally(campaign.state)) == (
        [],
        "done",
        "2 of 3 clusters at v1.34, 1 skipped.",
    )


def test_nothing_starts_behind_a_canary_that_cannot_and_the_next_takes_its_place_when_it_is_skipped():
    campaign = Campaign()
    campaign.sights["c"] = {"go_for": None}
    assert campaign.go() == campaign.go() == []
    campaign.tell("skip", uids=["c"])
    assert campaign.go() == ["d"]


@pytest.mark.parametrize("sight", [{"is_well": False}, {"unread": "HTTP 403"}])
def test_nothing_starts_while_a_cluster_before_it_is_not_seen_well(sight):
    campaign = Campaign().through_the_canary()
    campaign.sights["c"] = sight
    assert campaign.go() == campaign.go(minutes=40) == []
    assert campaign.state.status == ("running" if "unread" in sight else "halted")
    campaign.sights.clear()
    campaign.tell("resume")
    assert campaign.go() == ["d", "e"]


def test_a_fix_is_tried_twice_and_again_after_resume():
    campaign = Campaign()
    campaign.go()
    campaign.sights["c"] = STALLED | {"remedy": "x/y"}
    assert [campaign.go() for _pass in range(5)] == [["x/y"], [], ["x/y"], [], []]
    assert campaign.events == ["started", "stalled", "fixed", "fixed", "failed", "halted"]
    campaign.tell("resume")
    assert [campaign.go(), campaign.go(minutes=20)] == [[], ["x/y"]]


@pytest.mark.parametrize(("tolerate", "status"), [(0, "halted"), (1, "done")])
def test_failures_are_tolerated_up_to_a_number(tolerate, status):
    campaign = Campaign(tolerate=tolerate).through_the_canary()
    campaign.sights["d"] = {}
    campaign.go()
    campaign.sights["d"] = STALLED
    campaign.go(), campaign.go()
    assert (campaign.state.status, tally(campaign.state)) == (status, "2 of 3 clusters at v1.34, 1 failed.")


def test_a_supervisors_own_upgrade_and_a_health_check_are_waited_out():
    campaign = Campaign()
    campaign.go()
    campaign.sights["c"], campaign.observed = STALLED, {"is_busy": True}
    campaign.go(minutes=300)
    campaign.sights["c"], campaign.observed = STALLED | {"replaced_by": campaign.now + 3600}, {}
    campaign.go(minutes=20), campaign.go(minutes=50)
    assert campaign.events == ["started"]
    campaign.go(minutes=20)
    assert campaign.state.status == "halted"


def test_clusters_that_share_a_network_start_as_far_as_it_has_room():
    campaign = Campaign().through_the_canary()
    campaign.sights = {name: {"claims": [("network", 2, 3)]} for name in "de"}
    assert (campaign.go(), "no room" in campaign.state.members[2].note) == (["d"], True)


def test_no_start_with_too_little_of_the_window_left():
    campaign = Campaign(windows=[Window(0, 4 * 60, "UTC", list(range(7)))])
    campaign.go()
    campaign.go(minutes=150)
    assert campaign.go() == []
    assert view_of(campaign.state, campaign.now)["clusters"][1]["next_at"] == "2027-02-23T00:00:00Z"


def test_pause_and_abort_start_nothing_and_still_follow():
    for command in ("pause", "abort"):
        campaign = Campaign()
        campaign.go()
        campaign.tell(command)
        assert (campaign.go(), campaign.go(), campaign.state.members[0].phase) == ([], [], "done")
        campaign.tell("resume")
        assert campaign.go() == ["d", "e"] * (command == "pause")


def test_a_cluster_that_someone_else_has_started_is_followed_and_not_started_again():
    campaign = Campaign()
    campaign.minors["c"] = 34
    assert (campaign.go(), campaign.state.members[0].hop.by_hand, campaign.go(), campaign.go()) == (
        [],
        True,
        [],
        ["d", "e"],
    )


def test_a_lock_that_has_run_out_is_taken_for_twice_as_long():
    elsewhere = lock.taken(None, "one", os.getpid(), 0) | {"machine": "another"}
    assert (lock.is_held(elsewhere, 599), lock.is_held(elsewhere, 600)) == (True, False)
    assert lock.taken(elsewhere, "two", os.getpid(), 600)["until"] == 1800


def test_a_start_that_a_pass_died_before_is_made_by_the_next():
    campaign = Campaign()
    campaign.state.members[0].phase = "starting"
    assert (campaign.go(), campaign.events) == (["c"], ["started"])
