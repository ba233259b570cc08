# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The task that undoes an earlier run on one Supervisor."""

from __future__ import annotations

from .._engine.registry import FIXES
from .._fixes.cluster_upgrade import UPGRADE, upgrade_check
from .._fixes.restore.check import check_for, narrowed
from .._fixes.restore.subject import ID as RESTORE
from .._judging.evaluation import evaluate
from .._model.snapshot import Snapshot
from .._util.errors import Refusal
from .apply import apply
from .earlier_writes import history_of
from .input_errors import note_idle_ignore_entries, note_input_errors
from .name_lookup import look_up_names
from .session import Session
from .write_conditions import connect_to_write, is_held_back, require_correct_input


def restore_run(session: Session) -> None:
    with session.task(RESTORE):
        note_input_errors(session)
        for name in session.settings.checks:
            if name not in FIXES:
                raise Refusal(
                    f"vks_checks: {name!r} is not a fix that can be restored. The fixes are: {', '.join(FIXES)}."
                )
        if not session.options.get("restore_from"):
            raise Refusal("Set vks_restore_from to the folder of the run to undo.")
        if session.offline:
            raise Refusal("A restore needs the Supervisor itself. Leave vks_snapshot unset.")
        if not session.options.get("scan_only") and is_held_back(session, RESTORE):
            return
        with session.within_scan_timeout():
            source = connect_to_write(session)
            history, settings = narrowed(history_of(session, source), session.settings)
            check, snapshot = check_for(history, FIXES | {UPGRADE: upgrade_check(())}), Snapshot(source)
            result = evaluate(check, snapshot, settings)
            look_up_names(session, Snapshot(source, settings.focus))
            note_idle_ignore_entries(session, snapshot, result.cases)
        if session.options.get("scan_only"):
            session.record.note(check.id, result)
            return
        require_correct_input(session)
        apply(session, source, check, snapshot, result, settings)
