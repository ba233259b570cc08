# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Notes input that may have been meant to hold the run back, and does not. Each stops a real run."""

from __future__ import annotations

import os
from contextlib import suppress

from .._fixes.cluster_upgrade import UPGRADE
from .._fixes.restore.subject import ID as RESTORE
from .._judging import ignoring
from .._judging.case import Case
from .._judging.evaluation import is_ignored
from .._model import kinds
from .._model.diagnosis import Diagnosis
from .._model.snapshot import Snapshot
from .._options import parsing
from .._options.catalog import OPTIONS, empty_inputs
from .._runs.record import add_new
from .._util.errors import Unknown
from .session import Session


def note_input_errors(session: Session) -> None:
    """Those that show before anything is read."""
    options, record = session.options, session.record
    record.is_strict |= bool(options.get("strict"))
    given = {name: value for name, value in options.items() if name in OPTIONS and value is not None}
    add_new(record.input_errors, *options.get("input_errors") or (), *empty_inputs(given).values())
    if parsing.is_empty(os.environ.get("K8S_AUTH_CONTEXT", "unset")) and not {"context", "host"} & given.keys():
        add_new(record.input_errors, "K8S_AUTH_CONTEXT is empty. Give it a value, or unset it.")
    # A plan's own entries were checked when it was made, perhaps with rules that this run does not load.
    entries = parsing.ignore_entries("ignore", options.get("ignore"))
    add_new(record.input_errors, *ignoring.impossible(entries, [*session.known_checks, RESTORE, UPGRADE]))


def note_idle_ignore_entries(session: Session, snapshot: Snapshot, cases: list[Case]) -> None:
    """An entry may be meant for another Supervisor, so the fleet's review has the last word."""
    record, supervisor = session.record, session.settings.supervisor
    due = [case.diagnosis for case in cases if case.outcome in ("planned", "needs_consent")]
    for entry in parsing.ignore_entries("ignore", session.options.get("ignore")):
        if any(is_ignored(case.diagnosis, snapshot, [entry], supervisor) for case in cases):
            record.ignore_entries[entry] = None
            continue
        record.ignore_entries.setdefault(entry, f"vks_ignore: {entry!r} matches no finding.")
        alike = [diagnosis for diagnosis in due if ignoring.resembles(entry, diagnosis, supervisor)]
        if _names_something_else(snapshot, ignoring.place_of(entry, supervisor), alike):
            record.mistyped_entries[entry] = None
        elif alike:
            record.mistyped_entries.setdefault(
                entry,
                f"vks_ignore: {entry!r} matches no finding, and is close to {alike[0].id}, which this run would write. "
                "Correct the entry, or remove it.",
            )


def _names_something_else(snapshot: Snapshot, place: str, alike: list[Diagnosis]) -> bool:
    """An entry for a namespace or cluster that exists is no typing error: its fault has gone."""
    namespace, _slash, name = place.partition("/")
    with suppress(Unknown):
        clusters = snapshot.within(kinds.CLUSTER, namespace) if parsing.is_name(namespace) else []
        # A cluster's objects are named after it.
        owners = [each for each in clusters if f"{name}-".startswith((f"{each.name}-", f"{each.name}/"))]
        owner = max(owners, key=lambda each: len(each.name), default=None)
        return bool(owner and all(each.cluster_path != owner.path for each in alike)) if name else bool(clusters)
    return False
