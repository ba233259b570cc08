# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds what an earlier run wrote to this Supervisor, in its folder or in its backup Secrets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._engine.approval import Approval
from .._fixes.restore.subject import ID as RESTORE
from .._model.steps import RecordedWrite, write_key
from .._runs.folder import Run, runs_folder
from .._runs.record import Record
from .._sources.live import LiveSource
from .._util.errors import Refusal, Unknown
from .._util.text import listed, parse_time
from .._writer import backup_secrets
from .._writer.journal import FILE_NAME, read_journal
from .session import Session


class NotInRun(Refusal):
    """The run did not touch this Supervisor. That is a mistake only if it touched none of the fleet."""


def history_of(session: Session, source: LiveSource) -> list[RecordedWrite]:
    key = f"run {session.options['restore_from']}"
    try:
        history = _find(session, source)
    except NotInRun as absent:
        session.record.names[key] = str(absent)
        session.record.warn(str(absent))
        return []
    session.record.names[key] = None
    return history


def require_unused_plan(session: Session, source: LiveSource) -> None:
    """A restore makes the same writes due again, and nobody has approved making them twice."""
    approval = session.approval
    if approval is None:
        return
    for intent in (recorded.intent for recorded in _restores(session, source, approval)):
        is_later = (parse_time(intent["time"]) or approval.made) >= approval.made
        undone = f"{intent['finding'].removeprefix(f'{RESTORE}/')}/"
        if is_later and any(undone.startswith(f"{finding}/") for finding in approval.writes):
            raise Refusal(
                f"The plan {approval.run_id} has been used: run {intent['run_id']} has undone its fixes since. "
                "Make a new plan with --check, and have it approved."
            )


def _restores(session: Session, source: LiveSource, approval: Approval) -> Iterator[RecordedWrite]:
    """The writes of later restores: in this run's output folder, in the plan's, and in the backup namespace."""
    parents = {session.run.path.parent, *([approval.path.absolute().parent.parent] if approval.path else [])}
    for folder in (folder for parent in parents for folder in parent.glob("*-*-*")):
        if folder.name[:15] >= approval.run_id[:15]:
            with suppress(Refusal):  # Not a run, or not one that wrote here.
                yield from (
                    entry
                    for entry in _on_disk(Run.open(folder), session.target.server)
                    if entry.intent["check"] == RESTORE
                )
    if namespace := session.settings.backup_namespace:
        try:
            yield from backup_secrets.read_backups(source.client, namespace, backup_secrets.CHECK_LABEL, RESTORE)
        except Unknown as unknown:
            if not unknown.forbidden:
                raise
            session.record.warn(f"A restore since the plan was made would not be seen. {unknown}")


def _find(session: Session, source: LiveSource) -> list[RecordedWrite]:
    namespace = session.settings.backup_namespace
    given = Path(session.options["restore_from"].strip()).expanduser()
    given = given.parent if given.name == "report.json" else given
    candidates = [given, runs_folder(session.options.get("output_dir")) / given]
    if folder := next((path for path in candidates if path.is_dir()), None):
        return _on_disk(Run.open(folder), session.target.server)
    if not namespace:
        raise Refusal(
            f"The run folder {given} does not exist.{_known_runs(session, source)} "
            "For backups on the Supervisor, also set vks_backup_namespace."
        )
    history = backup_secrets.read_backups(source.client, namespace, backup_secrets.RUN_LABEL, given.name)
    if not history:
        raise NotInRun(
            f"There is no folder {given}, and namespace {namespace} holds no backup of run {given.name}.{_known_runs(session, source)}"
        )
    return history


def _known_runs(session: Session, source: LiveSource) -> str:
    ids: set[str] = set()
    for folder in {path.parents[3] for path in session.run.path.parent.glob("*-*-*/supervisors/*/backups/*")}:
        with suppress(Refusal):
            ids |= {folder.name} if _on_disk(Run.open(folder), session.target.server) else set()
    if namespace := session.settings.backup_namespace:
        ids |= backup_secrets.run_ids(source.client, namespace)
    newest = listed(sorted(ids, reverse=True), 10)
    return (
        f" The runs that wrote here, the newest first: {newest}." if ids else " No run is known to have written here."
    )


def _on_disk(run: Run, server: str) -> list[RecordedWrite]:
    if run.check_mode:
        raise Refusal(f"Run {run.run_id} was a --check run, which changed nothing.")
    records = run.records()
    if not any(record.server == server for record in records):
        servers = listed(record.server for record in records if record.server) or "no server"
        raise NotInRun(f"Run {run.run_id} worked on {servers}, not on {server}.")
    return [recorded for record in records if record.server == server for recorded in _journal_of(run, record)]


def _journal_of(run: Run, record: Record) -> list[RecordedWrite]:
    folder = run.folder_of(record.name)
    history = read_journal(folder) if (folder / FILE_NAME).exists() else []
    for intent in (recorded.intent for recorded in history):
        if (intent["server"], intent["run_id"]) != (record.server, run.run_id):
            raise Refusal(f"The journal in {folder} is from run {intent['run_id']} on {intent['server']}.")
    reported = {step.key for finding in record.findings for step in finding.steps if step.done}
    if reported - {write_key(recorded.intent["step"]) for recorded in history}:
        raise Refusal(f"The journal in {folder} is damaged: it lacks writes that the run reported.")
    return history
