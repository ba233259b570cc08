# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A task that died left no result. Its journal says what it had written."""

from __future__ import annotations

from dataclasses import replace

from .._model.finding import Finding, ReportedStep
from .._model.steps import RecordedWrite, write_key
from .._util.errors import VksError
from .._writer.journal import FILE_NAME, read_journal
from .folder import Run
from .record import Record, add_new


def account_for_crashed_task(run: Run, record: Record) -> None:
    if not record.underway:
        return
    add_new(record.errors, f"The task {record.underway} died before it finished.")
    if not record.checks:
        record.status = "failed"
    folder = run.folder_of(record.name)
    try:
        history = read_journal(folder) if (folder / FILE_NAME).exists() else []
    except VksError as error:
        add_new(record.errors, str(error))
        return
    record.findings = [
        _with_writes(finding, history) if (finding.check, finding.outcome) == (record.underway, "planned") else finding
        for finding in record.findings
    ]


def _with_writes(finding: Finding, history: list[RecordedWrite]) -> Finding:
    sent = {write_key(entry.intent["step"]): entry for entry in history if entry.intent["finding"] == finding.id}
    if not sent:
        return finding

    def marked(step: ReportedStep) -> ReportedStep:
        entry = sent.get(step.key) if step.is_write else None
        return replace(step, done=True, uncertain=not entry.confirmed or None) if entry else step

    return replace(
        finding,
        outcome="failed",
        error="The task died during this fix.",
        steps=list(map(marked, finding.steps)),
        next_steps=["Run again: the fix goes on from where it stopped.", *finding.next_steps],
    )
