# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One Supervisor's record of a run: backups, and a line before and after each write."""

from __future__ import annotations

import json
from pathlib import Path

from .._model.diagnosis import Diagnosis
from .._model.objects import Json
from .._model.steps import RecordedWrite, Write
from .._util.documents import check_version, read_bytes, read_document
from .._util.errors import Refusal
from .._util.files import append_line, replace_file, replace_json
from .._util.text import decode, digest, stamp, utc_now

SCHEMA_VERSION = 1
FILE_NAME = "journal.jsonl"


class Journal:
    def __init__(self, folder: Path, header: Json, sync: bool = True) -> None:
        """The header goes into every entry, so that each can be read alone. A run that changes nothing need not sync."""
        self._sync = sync
        self._folder = folder
        self._header = {"schema_version": SCHEMA_VERSION, **header}
        self._path = folder / FILE_NAME
        entries = _read_entries(self._path) if self._path.exists() else []
        if self._path.exists() and not self._path.read_bytes().endswith(b"\n"):
            # An earlier task of this run died in mid-line.
            replace_file(self._path, "".join(json.dumps(entry) + "\n" for entry in entries).encode(), sync=True)
        self._last: Json = entries[-1] if entries else {"seq": 0, "digest": ""}

    def save_backup(self, raw: Json) -> Json:
        meta = raw["metadata"]
        name = "_".join(
            [raw["kind"], meta.get("namespace", ""), meta["name"][:120], meta["uid"][:8], meta["resourceVersion"]]
        )
        replace_json(self._folder / "backups" / f"{name}.json", self._header | {"object": raw}, self._sync)
        return {"file": f"backups/{name}.json", "digest": digest(raw)}

    def describe(self, diagnosis: Diagnosis, write: Write) -> Json:
        subject = {
            "finding": diagnosis.id,
            "check": diagnosis.check,
            "namespace": diagnosis.namespace,
            "cluster": diagnosis.cluster,
        }
        return self._header | subject | {"time": stamp(utc_now(), "microseconds"), "step": write.to_json()}

    def intend(self, diagnosis: Diagnosis, write: Write, backup: Json | None, dry_run: bool) -> int:
        return self._append(self.describe(diagnosis, write) | {"event": "intent", "dry_run": dry_run, "backup": backup})

    def conclude(self, intent: int, result: str, detail: str | None) -> None:
        entry = {
            "event": "result",
            "time": stamp(utc_now(), "microseconds"),
            "intent": intent,
            "result": result,
            "detail": detail,
        }
        self._append(self._header | entry)

    def _append(self, entry: Json) -> int:
        sequence: int = self._last["seq"] + 1
        entry = {"seq": sequence, **entry}
        entry["digest"] = digest([self._last["digest"], entry])
        append_line(self._path, json.dumps(entry), self._sync)
        self._last = entry
        return sequence


def read_journal(folder: Path) -> list[RecordedWrite]:
    """The writes that took effect or whose result is not known, oldest first."""
    entries = _read_entries(folder / FILE_NAME)
    results = {entry["intent"]: entry["result"] for entry in entries if entry["event"] == "result"}
    return [
        RecordedWrite(
            entry,
            _read_backup(folder, entry["backup"]) if entry["backup"] else None,
            results.get(entry["seq"]) == "done",
        )
        for entry in entries
        if entry["event"] == "intent"
        and not entry["dry_run"]
        and results.get(entry["seq"]) in ("done", "uncertain", None)
    ]


def _read_entries(path: Path) -> list[Json]:
    lines = decode(read_bytes(path, "journal")).split("\n")
    entries: list[Json] = []
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
        except ValueError:
            # A last line that was cut short was never synced, so its write was never sent or is already listed.
            if not line.strip() or (number == len(lines) and line.startswith('{"seq"'[: len(line)])):
                continue
            raise Refusal(f"The journal {path} is damaged: line {number} is not JSON.") from None
        check_version(entry, SCHEMA_VERSION, f"Line {number} of the journal {path}")
        content = {key: value for key, value in entry.items() if key != "digest"}
        if entry.get("digest") != digest([entries[-1]["digest"] if entries else "", content]):
            raise Refusal(f"The journal {path} is damaged: line {number} was changed, or a line before it is missing.")
        entries.append(entry)
    return entries


def _read_backup(folder: Path, reference: Json) -> Json:
    path = folder / reference["file"]
    document = read_document(path, "backup")
    check_version(document, SCHEMA_VERSION, f"The backup {path}")
    if digest(document.get("object")) != reference["digest"]:
        raise Refusal(f"The backup {path} is damaged: it is not what the journal recorded.")
    raw: Json = document["object"]
    return raw
