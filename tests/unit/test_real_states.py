"""Judges what Cluster API's real controllers wrote, as make conformance saved it."""

import gzip
import json
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from lab.in_process import MemorySource, checks_for, result_on
from lab.programs import ROOT

STATES = sorted((ROOT / "tests/data/real-controllers").glob("*/*.json.gz"))
# By state: the finding that it must have at once, as (check, severity, outcome).
EXPECTED = {
    "duplicate": ("duplicate_control_plane", "blocker", "planned"),
    "duplicate-with-new-version": ("duplicate_control_plane", "blocker", "needs_consent"),
    "no-references": ("duplicate_control_plane", "blocker", "needs_consent"),
    "deadlock": ("duplicate_control_plane", "blocker", "needs_consent"),
    "stranded-workers": ("duplicate_control_plane", "blocker", "needs_consent"),
    "lost-network": ("lost_network", "blocker", "manual"),
    "lost-ca": ("lost_ca", "blocker", "manual"),
    "new-ca": ("lost_ca", "blocker", "manual"),
    "frozen-set-without-template": ("stale_machinesets", "blocker", "needs_consent"),
    "frozen-set-of-unserved-kind": ("stale_machinesets", "blocker", "needs_consent"),
    "tended-set-without-template": ("stale_machinesets", "warning", "manual"),
    "tended-set-of-unserved-kind": ("stale_machinesets", "warning", "manual"),
    "empty-set-of-unserved-kind": ("stale_machinesets", "info", "planned"),
    "no-address": ("ip_capacity", "blocker", "manual"),
    "room-made": ("ip_capacity", "warning", "planned"),
}


def each_state(*names):
    paths = [path for path in STATES if any(path.match(f"{name}.json.gz") for name in names)]
    assert paths, names
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{name_of(path)}")


def name_of(path):
    return path.name.removesuffix(".json.gz")


def findings(path, **later):
    state = json.loads(gzip.decompress(path.read_bytes()))
    source = MemorySource(SimpleNamespace(**state))
    source.taken = datetime.fromisoformat(state["taken"]) + timedelta(**later)
    verdicts = [result_on(source, check) for check in checks_for(source)]
    assert [cause for verdict in verdicts for cause in verdict.causes] == []
    return [finding for verdict in verdicts for finding in verdict.findings]


def blockers(path, **later):
    return [(finding.check, finding.link) for finding in findings(path, **later) if finding.severity == "blocker"]


@each_state(*EXPECTED)
def test_a_fault_is_found_and_nothing_else_is_planned(path):
    found = [(each.check, each.severity, each.outcome) for each in findings(path)]
    expected = EXPECTED[name_of(path)]
    assert expected in found
    assert [each for each in found if each[2] != "manual" and each != expected] == []


@each_state("healthy", "upgrading", "tended-set-*")
def test_a_cluster_that_is_healthy_or_moves_has_no_blocker(path):
    assert blockers(path) == []


@each_state("healthy")
def test_a_healthy_cluster_stays_so_while_nothing_happens(path):
    assert blockers(path, days=3) == []


@each_state("upgrading")
def test_an_upgrade_that_stands_still_for_hours_is_stuck(path):
    assert sum(bool(link) for _check, link in blockers(path, hours=3)) == 1


@each_state("hanging-set")
def test_a_set_whose_finalizer_hangs_is_offered_a_way_out(path):
    assert [each.check for each in findings(path) if each.steps] == ["stale_machinesets"]


@each_state("blocked-drain")
def test_a_set_is_not_blamed_for_its_nodes_drain(path):
    found = blockers(path, hours=3)
    assert ("drain_blocked", "drain") in found
    assert (("stale_machinesets", None) in found) == (path.parent.name == "v1.7")


@each_state("stall-*")
def test_a_stall_is_named_by_its_link_once_it_has_lasted(path):
    _stall, link, check = name_of(path).split("-")
    assert [each for each in blockers(path, hours=3) if each[1]] == [(check, link)]
