# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds what an earlier run wrote to this Supervisor, in its folder or in its backup Secrets."""

from __future__ import annotations

from pathlib import Path

from .._apply import backup_secrets
from .._apply.journal import FILE_NAME, Recorded, read_journal
from .._errors import Refusal
from .._model.steps import write_key
from .._sources.live import LiveSource
from .._text import listed
from .folder import DEFAULT_OUTPUT_DIR, Record, Run
from .session import Session


class NotInRun(Refusal):
    """The run did not touch this Supervisor. That is a mistake only if it touched none of the fleet."""


def history_of(session: Session, source: LiveSource) -> list[Recorded]:
    key = f"run {session.options['restore_from']}"
    try:
        history = _find(session, source)
    except NotInRun as absent:
        session.record.names[key] = str(absent)
        session.record.warn(str(absent))
        return []
    session.record.names[key] = None
    return history


def _find(session: Session, source: LiveSource) -> list[Recorded]:
    namespace = session.options.get("backup_namespace")
    given = Path(session.options["restore_from"].strip()).expanduser()
    given = given.parent if given.name == "report.json" else given
    candidates = [given, Path(session.options.get("output_dir") or DEFAULT_OUTPUT_DIR).expanduser() / given]
    if folder := next((path for path in candidates if path.is_dir()), None):
        return _on_disk(Run.open(folder), session.target.server)
    if not namespace:
        raise Refusal(
            f"The run folder {given} does not exist. For backups on the Supervisor, also set vks_backup_namespace."
        )
    history = backup_secrets.read_backups(source.client, namespace, given.name)
    if not history:
        raise NotInRun(f"There is no folder {given}, and namespace {namespace} holds no backup of run {given.name}.")
    return history


def _on_disk(run: Run, server: str) -> list[Recorded]:
    if run.check_mode:
        raise Refusal(f"Run {run.run_id} was a --check run, which changed nothing.")
    records = run.records()
    if not any(record.server == server for record in records):
        servers = listed(record.server for record in records if record.server) or "no server"
        raise NotInRun(f"Run {run.run_id} worked on {servers}, not on {server}.")
    return [recorded for record in records if record.server == server for recorded in _journal_of(run, record)]


def _journal_of(run: Run, record: Record) -> list[Recorded]:
    folder = run.folder_of(record.name)
    history = read_journal(folder) if (folder / FILE_NAME).exists() else []
    for intent in (recorded.intent for recorded in history):
        if (intent["server"], intent["run_id"]) != (record.server, run.run_id):
            raise Refusal(f"The journal in {folder} is from run {intent['run_id']} on {intent['server']}.")
    reported = {write_key(step) for finding in record.findings for step in finding["steps"] if step.get("done")}
    if reported - {write_key(recorded.intent["step"]) for recorded in history}:
        raise Refusal(f"The journal in {folder} is damaged: it lacks writes that the run reported.")
    return history
