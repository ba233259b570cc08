# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The writes and waits that delete a stale set."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model import kinds
from ..._model.fields import reference
from ..._model.objects import Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Change, Step, Wait, Write, until_gone
from .stale_set import StaleSet, finalizer_hangs

_TEMPLATE_PATHS = (
    ("spec", "template", "spec", "infrastructureRef"),
    ("spec", "template", "spec", "bootstrap", "configRef"),
)


def deletion(stale: StaleSet, releases_rollout: bool) -> Iterator[Step]:
    machine_set = stale.machine_set
    if finalizer_hangs(stale.snapshot, machine_set):
        description = f"Point {machine_set} at a served kind and a name that nothing has, so that its finalizer can end"
        yield Write("patch", machine_set, description, tuple(_served_references(stale)))
    if not machine_set.terminating:
        yield Write("delete", machine_set, f"Delete {machine_set}", propagation="Background")
    yield until_gone(machine_set)
    if releases_rollout and stale.rolls_by_itself:
        yield _until_scaling(stale.pool, stale.current)


def _served_references(stale: StaleSet) -> Iterator[Change]:
    """The finalizer deletes what the reference names. No template has a name that is made from the set's UID."""
    for path in _TEMPLATE_PATHS:
        old = reference(stale.machine_set.at(*path))
        if old and not stale.snapshot.serves(old[0]):
            yield Change(path, stale.pool.at(*path) | {"name": f"none-{stale.machine_set.uid}"})


def _until_scaling(pool: Obj, current: Obj) -> Wait:
    enough = min((current.at("spec", "replicas") or 0) + 1, pool.at("spec", "replicas") or 0)

    def pending(snapshot: Snapshot) -> str | None:
        now = snapshot.get(kinds.MACHINE_SET, current.namespace, current.name)
        if now and (now.at("spec", "replicas") or 0) >= enough:
            return None
        return f"{current} has not scaled up yet. If it does not, look at the conditions of {pool}."

    return Wait(current, f"See that {current} scales up", pending, on_timeout="note", brief=True)
