# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes patched fields back, where they still hold what the run wrote."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._judging.check import Reversal, Revert, halted
from ..._model.diagnosis import Blocked, Diagnosis, Obstacle, Undo
from ..._model.objects import PAUSED, Json, Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Change, Path, RecordedWrite, Step, Write, annotation, parse_pointer, pointer
from ..._options.settings import Settings
from ..._util.text import digest, parse_time
from .subject import cluster_halted, finding_for, kind_of

BY_HAND = "If the old value is still wanted, take it from the run's backup of that object and set it by hand."


@dataclass
class _Field:
    before: Any
    written: list[Any] = field(default_factory=list)


@dataclass
class _Unit:
    """Fields of one object that make sense only together, such as both references."""

    target: Json
    guard: Json | None
    fields: dict[Path, _Field] = field(default_factory=dict)

    def changes(self, target: Obj) -> list[Change]:
        guard = parse_pointer(self.guard["path"]) if self.guard else None
        return [
            Change(path, known.before, guard=guard)
            for path, known in self.fields.items()
            if target.at(*path) != known.before
        ]

    def edits_by_others(self, target: Obj) -> Iterator[Obstacle]:
        if self.guard and target.at(*parse_pointer(self.guard["path"])) != self.guard["value"]:
            yield Obstacle(f"{target}: {self.guard['path']} is no longer {self.guard['value']!r}.", BY_HAND)
            return
        for path, known in self.fields.items():
            if (now := target.at(*path)) not in (known.before, *known.written):
                yield Obstacle(f"{target}: {pointer(path)} is now {now!r}, which the run did not write.", BY_HAND)


def _units(entries: list[RecordedWrite], reversal: Reversal) -> list[_Unit]:
    units: dict[tuple[str, str], _Unit] = {}
    for step in (entry.intent["step"] for entry in entries):
        for change in step.get("changes", ()):
            path, guard = parse_pointer(change["path"]), change.get("guard")
            if not (change.get("timestamp") or change.get("final") or path in reversal.bookkeeping):
                unit = units.setdefault((step["object"]["uid"], digest(guard)), _Unit(step["object"], guard))
                unit.fields.setdefault(path, _Field(change["old"])).written.append(change["value"])
    return list(reversed(units.values()))


def reversion(
    snapshot: Snapshot, settings: Settings, entries: list[RecordedWrite], deleted: set[str], reversal: Reversal
) -> Diagnosis | None:
    intent = entries[0].intent
    touched = [entry.intent["step"]["object"] for entry in entries]
    due: dict[Obj, list[Change]] = {}
    left: list[Obstacle] = []
    for unit in _units(entries, reversal):
        target = snapshot.get(kind_of(unit.target), unit.target["namespace"] or "", unit.target["name"])
        if target is None or target.uid != unit.target["uid"]:
            if unit.target["uid"] not in deleted:
                name = f"{unit.target['kind']} {unit.target['name']}"
                left.append(Obstacle(f"{name} is gone, or is no longer the object that was patched.", BY_HAND))
            continue
        changes, obstacles = unit.changes(target), list(unit.edits_by_others(target))
        if changes and not obstacles:
            revert = Revert(target, changes, parse_time(intent["time"]), touched)
            obstacles = [*_halts(snapshot, intent, revert), *reversal.obstacles(snapshot, settings, revert)]
        left += obstacles
        if not obstacles:
            due.setdefault(target, []).extend(changes)

    what = f"What run {intent['run_id']} patched for {intent['finding']}"
    finding = finding_for(intent, f"{what} goes back. {reversal.brings_back}")
    for target, changes in due.items():
        try:
            finding.steps += _steps(snapshot, target, changes, reversal)
        except Blocked as blocked:
            left += blocked.obstacles
        else:
            finding.evidence += [
                f"{target}: {pointer(change.path)} goes back to {change.value!r}." for change in changes
            ]
    if finding.steps:
        finding.undo = Undo(True, "Run the fix again.")
    else:
        finding.summary = f"{what} is not all reverted."
    return finding.stand_back(left) if left else finding if finding.steps else None


def _halts(snapshot: Snapshot, intent: Json, revert: Revert) -> list[Obstacle]:
    lifts_own_pause = any(change.path == annotation(PAUSED) for change in revert.changes)
    own = halted(revert.target) if revert.target.terminating or not lifts_own_pause else []
    return [*cluster_halted(snapshot, intent), *own]


def _steps(snapshot: Snapshot, target: Obj, changes: list[Change], reversal: Reversal) -> list[Step]:
    if reversal.steps:
        return reversal.steps(snapshot, target, changes)
    return [Write("patch", target, f"Revert {target}", tuple(changes))] if changes else []
