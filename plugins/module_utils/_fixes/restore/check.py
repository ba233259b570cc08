# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns a run's journal into findings whose steps undo it. The executor treats them like any fix."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._judging.check import Check, Reversal, Underway
from ..._model.diagnosis import Diagnosis
from ..._model.objects import Json
from ..._model.snapshot import Snapshot
from ..._model.steps import RecordedWrite
from ..._options.settings import Settings
from ..._util.errors import NoVCenter
from .deletions import recreation
from .patches import reversion
from .subject import ID, finding_for, kind_of


def check_for(history: list[RecordedWrite], fixes: Mapping[str, Check]) -> Check:
    by_finding: dict[str, list[RecordedWrite]] = {}
    for recorded in history:
        by_finding.setdefault(recorded.intent["finding"], []).append(recorded)

    def undo(snapshot: Snapshot, settings: Settings, entries: list[RecordedWrite]) -> Iterator[Diagnosis]:
        fix = fixes.get(entries[0].intent["check"])
        if fix and (reason := fix.reversal.impossible.get(kind_of(entries[0].intent["step"]["object"]))):
            finding = finding_for(entries[0].intent, f"{entries[0].intent['finding']} is not undone.")
            finding.next_steps = [reason]
            yield finding
            return
        reversal = fix.reversal if fix else Reversal("This applies the fix again.")
        deletions = {
            entry.intent["step"]["object"]["uid"]: entry
            for entry in entries
            if entry.intent["step"]["verb"] == "delete"
        }
        yield from filter(None, [recreation(snapshot, entry, reversal) for entry in reversed(deletions.values())])
        yield from filter(None, [reversion(snapshot, settings, entries, set(deletions), reversal)])

    def judge(snapshot: Snapshot, settings: Settings) -> Iterator[Diagnosis | NoVCenter]:
        for entries in reversed(by_finding.values()):
            try:
                yield from undo(snapshot, settings, entries)
            except NoVCenter as unknown:
                yield unknown

    def revisit(snapshot: Snapshot, settings: Settings, underway: Underway) -> Iterator[Diagnosis]:
        known = underway.diagnosis
        return (each for each in undo(snapshot, settings, by_finding[known.aliases[0]]) if each.id == known.id)

    return Check(ID, judge, (), applies=lambda _snapshot: True, revisit=revisit)


def narrowed(history: list[RecordedWrite], settings: Settings) -> tuple[list[RecordedWrite], Settings]:
    """The entries that the options select, and settings under which the restore's own findings are in scope."""

    def selected(intent: Json) -> bool:
        if settings.checks and intent["check"] not in settings.checks:
            return False
        if intent["namespace"] is None:
            return bool(settings.checks) or not settings.narrowed
        return settings.covers(intent["namespace"], intent["cluster"])

    return [recorded for recorded in history if selected(recorded.intent)], replace(settings, checks=(ID,))
