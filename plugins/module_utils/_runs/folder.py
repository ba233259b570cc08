# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The run's folder. Tasks pass their results through it, which keeps Ansible's own results small."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from .._util.documents import check_version, read_document
from .._util.errors import Refusal
from .._util.files import StorageError, append_line, replace_json
from .._util.text import one_line, stamp, utc_now
from .record import Record

T = TypeVar("T")
SCHEMA_VERSION = 1
DEFAULT_OUTPUT_DIR = "vks-runs"
# The playbook that is in charge. roles: the user's own play. module: a single task, which is its own review and report.
Purpose = Literal["remediate", "upgrade", "campaign", "restore", "preflight", "collect", "roles", "module"]


def runs_folder(output_dir: str | None) -> Path:
    return Path((output_dir or DEFAULT_OUTPUT_DIR).strip()).expanduser().absolute()


@dataclass
class Run:
    path: Path
    run_id: str
    purpose: Purpose
    check_mode: bool
    started: str
    hosts: list[str]
    ticket: str | None = None
    # Whether the user chose the folder, and so vouches that it outlives the job.
    durable: bool = False
    under_awx: bool = False
    # The id of the AWX job, where that is one slice of a fleet.
    slice_id: str | None = None
    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Input errors. They stop writes on every host.
    write_blockers: list[str] = field(default_factory=list)
    # What chose its hosts: the inventory's files, and any --limit or vks_hosts.
    inventory: list[str] = field(default_factory=list)
    limit: str | None = None
    reported: bool = False

    @classmethod
    def start(cls, output_dir: str | None, **facts: Any) -> Run:
        now = utc_now()
        run_id = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        run = cls(runs_folder(output_dir) / run_id, run_id, started=stamp(now), durable=bool(output_dir), **facts)
        run.save()
        ticket = f", ticket {run.ticket}" if run.ticket else ""
        run.log("-", f"{run.purpose} started{' in check mode' if run.check_mode else ''}{ticket}")
        return run

    @classmethod
    def open(cls, path: Path) -> Run:
        return _read(partial(cls._from_json, path), path / "run.json", "run record")

    @classmethod
    def _from_json(cls, path: Path, /, twins: list[str], **facts: Any) -> Run:
        facts.pop("announced", None)  # Format 1 may have it.
        return cls(path, write_blockers=twins, **facts)

    def save(self) -> None:
        facts = {key: value for key, value in vars(self).items() if key not in ("path", "write_blockers")}
        facts["twins"] = self.write_blockers  # Its name in format 1.
        replace_json(self.path / "run.json", {"schema_version": SCHEMA_VERSION, **facts}, sync=True)

    @property
    def is_playbook(self) -> bool:
        """Tasks then leave their problems to the report, which fails."""
        return self.purpose not in ("roles", "module")

    @property
    def is_one_task(self) -> bool:
        return self.purpose == "module"

    @property
    def will_write(self) -> bool:
        """A fix that such a run plans and does not make fails it."""
        return self.purpose in ("remediate", "upgrade", "campaign", "restore") and not self.check_mode

    @property
    def is_kept(self) -> bool:
        """AWX deletes a job's disk."""
        return self.durable or not self.under_awx

    @property
    def is_over(self) -> bool:
        """Nothing would report what a task went on to do in it."""
        return self.reported and self.is_playbook

    def log(self, name: str, message: str) -> None:
        # The journal is what must be on disk before a write. A full disk must not hide a write that was made.
        with suppress(StorageError):
            append_line(
                self.path / "run.log", f"{stamp(utc_now(), 'milliseconds')} {one_line(name)} {one_line(message)}"
            )

    def folder_of(self, name: str) -> Path:
        return self.path / "supervisors" / (quote(name, safe="") if name.strip(".") else f"_{name}")

    def record(self, name: str) -> Record | None:
        path = self.folder_of(name) / "result.json"
        return _read(Record.from_json, path, "result") if path.exists() else None

    def records(self) -> list[Record]:
        """Those of the run's hosts, and of any other name that a task was given."""
        own = [self.folder_of(name) / "result.json" for name in self.hosts]
        paths = dict.fromkeys([*own, *sorted(self.path.glob("supervisors/*/result.json"))])
        return [_read(Record.from_json, path, "result") for path in paths if path.exists()]

    def records_with(self, fresh: Record) -> list[Record]:
        return [fresh, *(record for record in self.records() if record.name != fresh.name)]

    def save_record(self, record: Record) -> None:
        record.note_commands()
        replace_json(
            self.folder_of(record.name) / "result.json",
            {"schema_version": SCHEMA_VERSION, **record.to_json()},
            indent=None,
        )


def _read(build: Callable[..., T], path: Path, what: str) -> T:
    document = read_document(path, what)
    check_version(document, SCHEMA_VERSION, f"The {what} {path}")
    try:
        return build(**{key: value for key, value in document.items() if key != "schema_version"})
    except (KeyError, TypeError) as error:
        raise Refusal(f"The {what} {path} is damaged: {error}.") from None
