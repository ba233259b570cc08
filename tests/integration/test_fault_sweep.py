"""Answers each request of each fix, in turn, with a fault. pytest -rP prints the counts."""

import json
from collections import Counter

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._clients import transport
from ansible_collections.vks.remediation.plugins.module_utils._model import snapshot
from ansible_collections.vks.remediation.plugins.module_utils._sources import live
from lab import fixes, scenarios, schemas
from lab.guest import Guest
from lab.in_process import run_module

FAULTS = (403, 429, 500, 410, "cut", "lose")
# These wait for nodes, and so repeat the same reads hundreds of times.
WITH_NODES = ("stranded", "deadlock", "retire", "make_room")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(transport, "BACKOFF_SECONDS", 0)
    # One read at a time gives every run the same order of requests.
    monkeypatch.setattr(snapshot, "PARALLEL_READS", 1)


class Sweep:
    def __init__(self, lab, front, folder, name):
        self.lab, self.front, self.folder, self.name = lab, front, folder, name
        self.kubeconfig = lab.kubeconfig(server=front.url)
        self.fix = None
        self.tally = Counter()

    def run(self, fault):
        """Checks what must hold whatever the fault was, and returns whether the fix went through."""
        lab = self.lab
        fix = self.fix or self.stage()
        self.front.requests.clear()
        self.front.fault = fault
        lab.forget_audit()
        result = run_module(fix.module, self.folder, kubeconfig=self.kubeconfig, **fix.options)
        self.tally["runs"] += 1

        allowed = {(schemas.plural(kind), name) for kind, name in fix.may_delete}
        assert {(resource, name) for verb, resource, name in lab.writes() if verb == "delete"} <= allowed
        # A restart that is forbidden may be left out, if the finding says so.
        mended = fix.is_mended(lab, may_skip_restart="rollout restart" in json.dumps(result["findings"]))
        outcomes = {finding["outcome"] for finding in result["findings"]}
        assert mended or "fixed" not in outcomes, "a false fixed"
        assert mended or result["checks"].get(fix.module) not in ("clear", "not_applicable"), "a false clear"
        assert mended or result["failed"], f"a silent stop: {result}"
        if any(request.writes for request in self.front.requests):
            self.fix = None
        return mended and not result["failed"]

    def at(self, position, fault):
        """For the one request at that position."""
        self.tally["faults"] += 1
        return self.run(lambda _request: fault if len(self.front.requests) == position + 1 else None)

    def on_every_first_try(self, fault):
        """For each read and each write in one run. The retry is let through."""
        retrying, faulted = {True: False, False: False}, []

        def answer(request):
            if len(self.front.requests) == 1:
                return None
            # A write whose reply is lost has been made, and is not tried again.
            retrying[request.writes] = not retrying[request.writes] or (request.writes and fault == "lose")
            if not retrying[request.writes]:
                return None
            self.tally["faults"] += 1
            faulted.extend([request] * request.writes)
            return fault

        write_count = (self.fix or self.stage()).write_count
        went_through = self.run(answer)
        assert len(faulted) >= write_count
        return went_through

    def stage(self):
        self.fix = fixes.stage(self.lab, self.name)
        return self.fix


def first_of_each(requests):
    """The positions of the writes, and of each path's first read."""
    firsts = {(request.method, request.path): position for position, request in reversed(list(enumerate(requests)))}
    return sorted({*firsts.values(), *(position for position, request in enumerate(requests) if request.writes)})


@pytest.mark.parametrize("fault", FAULTS[1:])
@pytest.mark.parametrize("name", fixes.NAMES)
def test_a_passing_fault_on_each_read_and_each_write(lab, front, tmp_path, name, fault):
    assert Sweep(lab, front, tmp_path, name).on_every_first_try(fault)


@pytest.mark.parametrize("name", fixes.NAMES)
def test_each_write_in_turn_is_forbidden(lab, front, tmp_path, name):
    sweep = Sweep(lab, front, tmp_path, name)
    for number in range(1, sweep.stage().write_count + 1):
        sweep.run(
            lambda request, number=number: (
                403 if request.writes and sum(each.writes for each in front.requests) == number else None
            )
        )
        assert sum(each.writes for each in front.requests) >= number


@pytest.mark.extended
@pytest.mark.parametrize(
    ("name", "fault"),
    [(name, fault) for name in fixes.NAMES for fault in ((403, 500, "lose") if name in WITH_NODES else FAULTS)],
)
def test_each_request_in_turn(lab, front, tmp_path, name, fault):
    sweep = Sweep(lab, front, tmp_path, name)
    assert sweep.run(lambda _request: None)
    requests = list(front.requests)
    if fault == 403:
        positions = range(len(requests))
        if name in WITH_NODES:
            positions = first_of_each(requests)
        elif name == "duplicate_control_plane":
            # Its gates make the same reads before each of six writes.
            positions = sorted(
                {*first_of_each(requests), *(positions[~each] for each in first_of_each(requests[::-1]))}
            )
    else:
        # The client absorbs these on a read.
        positions = [position for position, request in enumerate(requests) if request.writes or not position]
    for position in positions:
        went_through = sweep.at(position, fault)
        assert went_through or fault == 403 or not position, f"request {position} was not recovered"
    print(f"sweep {name} {fault}: {sweep.tally['faults']} faults in {sweep.tally['runs'] - 1} runs")


@pytest.mark.parametrize(
    ("name", "fault"), [("stale_machinesets", 429), ("orphan_addons", 500), ("stale_machinesets", "cut")]
)
@pytest.mark.extended
def test_a_fault_that_outlasts_the_retries_on_any_one_path(lab, front, tmp_path, name, fault):
    sweep = Sweep(lab, front, tmp_path, name)
    assert sweep.run(lambda _request: None)
    for path in dict.fromkeys(request.path.partition("?")[0] for request in list(front.requests)):
        sweep.run(lambda request, path=path: fault if request.path.partition("?")[0] == path else None)
        assert len(front.requests) < 200
    print(f"sweep {name} lasting {fault}: {sweep.tally['runs'] - 1} runs")


def test_no_refused_request_makes_the_scan_miss_a_fault(lab, world, front, tmp_path):
    lab.load(scenarios.five_faults(world), validate=False)
    kubeconfig = lab.kubeconfig(server=front.url)
    found = {
        check
        for check, state in run_module("supervisor_info", tmp_path, kubeconfig=kubeconfig)["checks"].items()
        if state == "found"
    }
    total = len(front.requests)
    assert len(found) == 5
    for position in range(1, total + 1):
        front.requests.clear()
        front.fault = lambda _request, position=position: 403 if len(front.requests) == position else None
        checks = run_module("supervisor_info", tmp_path, kubeconfig=kubeconfig)["checks"]
        assert {checks[check] for check in found} <= {"found", "unknown"}, position
    print(f"sweep scan 403: {total} faults in {total} runs")


@pytest.mark.parametrize("reply", [(200, b"<html>login</html>"), (200, b"{}"), (404, b"no route")], ids=str)
def test_an_answer_from_something_else_is_unknown(lab, front, tmp_path, reply):
    fixes.stage(lab, "orphan_addons")
    for part in ("/apis/addons", "/clusteraddons", "/configmaps/"):
        front.fault = lambda request, part=part: reply if part in request.path else None
        checks = run_module("supervisor_info", tmp_path, kubeconfig=lab.kubeconfig(server=front.url))["checks"]
        assert checks["vmop_nameservers" if "config" in part else "orphan_addons"] == "unknown"


def test_a_list_starts_again_when_a_page_expires(lab, world, front, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "PAGE_SIZE", 2)
    Guest(world, "a", "c").stale_set(machines=1)
    lab.load(world)
    expired = []

    def expire_once(request):
        if "/machines?" in request.path and "continue" in request.path and not expired:
            expired.append(request)
            return 410
        return None

    front.fault = expire_once
    result = run_module("stale_machinesets", tmp_path, kubeconfig=lab.kubeconfig(server=front.url))
    assert [request.path.endswith("limit=2") for request in front.requests if "/machines?" in request.path] == [
        True,
        False,
        True,
        False,
        False,
    ]
    assert "1 node at once" in json.dumps(result["findings"])
