# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Saves all that the checks ask for, and all else that an offline run's options could need."""

from __future__ import annotations

from contextlib import suppress

from .._model import kinds
from .._model.snapshot import Snapshot
from .._sources.redaction import Redactor
from .._sources.snapshot_file import Recorder
from .._util.errors import Unknown
from .._util.files import replace_file
from .input_errors import note_input_errors
from .scan import judge
from .session import Session


def collect(session: Session) -> None:
    with session.task("collect"), session.within_scan_timeout():
        note_input_errors(session)
        checks = session.checks
        listed_kinds = [kind for kind in kinds.CATALOG.values() if not kind.by_namespace]
        source = session.connect(
            {kind for kind in kinds.CATALOG.values() if not (kind.metadata_only or kind.sensitive)}
        )
        recorder = Recorder(source, Redactor(check.saving for check in checks))
        snapshot = Snapshot(recorder)
        snapshot.prefetch(listed_kinds)
        for kind in kinds.CATALOG.values():
            with suppress(Unknown):
                if snapshot.serves(kind) and kind in listed_kinds:
                    snapshot.in_view(kind)
        for check in checks:
            with suppress(Unknown):
                check.saving.also_read(snapshot)
        judge(session, snapshot, checks)
        for message in recorder.unread():
            session.record.warn(f"Not in the snapshot: {message}")
        path = session.run.path / f"{session.run.folder_of(session.record.name).name}.snapshot.json.gz"
        replace_file(path, recorder.archive(session.target.server, snapshot.consulted))
        session.record.snapshot = str(path)
