# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes the run's files so that they survive a crash, and only their owner can read them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import Refusal


class StorageError(Refusal):
    """A backup, the journal or the log cannot be saved."""


@contextmanager
def _saving(path: Path, for_all: bool = False) -> Iterator[None]:
    try:
        for folder in reversed([parent for parent in path.parents if not parent.is_dir()]):
            folder.mkdir(mode=0o700, exist_ok=True)
            if for_all:
                folder.chmod(0o755)
            _sync_folder(folder.parent)
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Set vks_output_dir to a writable folder.") from None


def _write(path: Path, flags: int, data: bytes, sync: bool) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        if sync:
            os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, data: bytes, sync: bool = False, for_all: bool = False) -> None:
    """Readers see the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with _saving(path, for_all):
        _write(partial, os.O_TRUNC, data, sync)
        if for_all:
            partial.chmod(0o644)
        partial.replace(path)
        if sync:
            _sync_folder(path.parent)


def replace_json(path: Path, document: Any, sync: bool = False, indent: int | None = 2) -> None:
    """Without an indent it is several times quicker."""
    replace_file(path, json.dumps(document, indent=indent).encode() + b"\n", sync)


def append_line(path: Path, line: str, sync: bool = False) -> None:
    with _saving(path):
        _write(path, os.O_APPEND, line.encode() + b"\n", sync)
        if sync:
            _sync_folder(path.parent)
