"""The lab itself: each test's objects have the names of the last one's, so no work on those may outlast a reset."""

import threading

import pytest
from lab import fixes
from lab.seeding import key_of
from lab.server import eventually

EDITS = {
    "control_plane": lambda mark: {"metadata": {"annotations": {"lab.example/edit": mark}}},
    "cluster": lambda mark: {"spec": {"controlPlaneEndpoint": {"host": mark}}},
}


@pytest.mark.parametrize("edited", EDITS)
def test_a_slow_stand_in_leaves_the_next_world_as_it_was_seeded(lab, monkeypatch, edited):
    last = getattr(fixes.stage(lab, "stranded").guest, edited)
    writing, seeded, reconciled = threading.Event(), threading.Event(), set()
    patch, reconcile = lab.patch, lab.stand_in.reconcile

    def slow_patch(*arguments):
        writing.set()
        # A reset that waits for this write ends only after it.
        seeded.wait(0.5)
        return patch(*arguments)

    def recorded_reconcile(obj):
        reconcile(obj)
        reconciled.add(obj["metadata"]["uid"])

    monkeypatch.setattr(lab, "patch", slow_patch)
    monkeypatch.setattr(lab.stand_in, "reconcile", recorded_reconcile)
    patch(last, EDITS[edited]("under-way"))
    assert writing.wait(60)
    patch(last, EDITS[edited]("queued"))

    guest = fixes.stage(lab, "stranded").guest
    before = lab.state()
    seeded.set()
    eventually(lambda: getattr(guest, edited)["metadata"]["uid"] in reconciled)
    after = lab.state()
    assert [key for key in before if after.get(key) != before[key]] == []
    assert {key_of(secret) for secret in guest.secrets} <= set(after)
