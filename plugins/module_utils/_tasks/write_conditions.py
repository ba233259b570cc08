# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What has to hold before a task may write to a Supervisor at all."""

from __future__ import annotations

from dataclasses import replace

from .._runs.fleet_review import fleet_input_errors
from .._runs.record import add_new
from .._sources.live import LiveSource
from .._util.errors import Refusal
from .._util.text import listed
from .session import Session

SHORTEST_LOGIN_SECONDS = 300


def connect_to_write(session: Session, for_seconds: int = 0) -> LiveSource:
    if not session.dry_run:
        require_safe_setup(session)
    source = session.connect()
    if not session.dry_run:
        source.client.require_login_for(max(for_seconds, SHORTEST_LOGIN_SECONDS))
    return source


def require_safe_setup(session: Session) -> None:
    if not session.target.named:
        raise Refusal(
            f"A real run needs a named Supervisor, and only kubectl's current context leads to {session.target.server}. "
            "Set vks_context, vks_host, or vks_kubeconfig to one file."
        )
    if not (session.run.is_kept or session.settings.backup_namespace):
        raise Refusal(
            "AWX throws this job's disk away, and the backups with it. Set vks_backup_namespace, "
            "or vks_output_dir to a mounted folder."
        )


def require_correct_input(session: Session) -> None:
    """A task on its own is also its own review, and sees no other host of its batch."""
    run, record = session.run, session.record
    if run.is_one_task:
        add_new(record.input_errors, *fleet_input_errors([record], len(session.options.get("batch") or ()) < 2))
    elif not run.is_playbook:
        add_new(record.input_errors, *fleet_input_errors(run.records_with(record), True))
    if not session.dry_run and (refusals := [*run.refusals, *run.write_blockers, *record.input_errors]):
        raise Refusal(" ".join(dict.fromkeys(refusals)))


def is_held_back(session: Session, check_id: str) -> bool:
    batch, record = session.options.get("batch"), session.record
    if session.dry_run or not batch:
        return False
    failed = [
        other.name
        for other in session.run.records()
        if other.name not in batch and (other.fix_failed or other.underway)
    ]
    if failed:
        message = f"Not attempted: a fix failed on {listed(failed)}, in an earlier batch."
        record.warn(message)
        record.findings = [
            replace(finding, next_steps=[message, *finding.next_steps])
            if (finding.check, finding.outcome) == (check_id, "planned")
            else finding
            for finding in record.findings
        ]
    return bool(failed)
