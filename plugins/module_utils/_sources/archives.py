# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Yields the files that were handed over, also from inside archives. Nothing is unpacked to disk."""

from __future__ import annotations

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from .._util.documents import MAX_BYTES, read_bytes
from .._util.errors import Refusal

MAX_FILES = 2000
MAX_NESTING = 3


class SavedFile(NamedTuple):
    # Below the folder or archive that was named.
    name: str
    origin: str
    data: bytes


def _is_visible(parts: tuple[str, ...]) -> bool:
    return not any((part.startswith(".") and part != "..") or part == "__MACOSX" for part in parts)


def _is_gzip(data: bytes) -> bool:
    with suppress(gzip.BadGzipFile):
        return bool(gzip.GzipFile(fileobj=io.BytesIO(data)).peek(1))
    return False


class Unpacker:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._bytes_left, self._files_left = MAX_BYTES, MAX_FILES

    def files(self) -> Iterator[SavedFile]:
        root, paths = self._root, [self._root]
        if root.is_dir():
            visible = (path for path in root.rglob("*") if path.is_file() and _is_visible(path.relative_to(root).parts))
            paths = sorted(islice(visible, MAX_FILES + 1))
            if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths) > MAX_BYTES:
                raise Refusal(f"The folder {root} is past the limit of {MAX_FILES} files or {MAX_BYTES >> 20} MiB.")
        for path in paths:
            name = str(path.relative_to(root)) if path != root else path.name
            try:
                yield from self._unpacked(SavedFile(name, f"The file {path}", read_bytes(path, "snapshot")), 0)
            except (
                EOFError,
                OSError,
                RuntimeError,
                lzma.LZMAError,
                tarfile.TarError,
                zipfile.BadZipFile,
                zlib.error,
            ) as error:
                raise Refusal(f"The file {path} is damaged, or needs a password: {error}.") from None

    def _unpacked(self, file: SavedFile, depth: int) -> Iterator[SavedFile]:
        data = file.data
        if tarfile.is_tarfile(io.BytesIO(data)):
            members = self._in_tar(data)
        elif zipfile.is_zipfile(io.BytesIO(data)):
            members = self._in_zip(data)
        elif _is_gzip(data):
            members = iter(
                [(file.name.removesuffix(".gz"), cast("IO[bytes]", gzip.GzipFile(fileobj=io.BytesIO(data))))]
            )
        else:
            self._bytes_left -= len(data)
            self._require_room(0)
            yield file
            return
        if depth > MAX_NESTING:
            raise Refusal(f"{file.origin} is packed more than {MAX_NESTING} times over.")
        for name, stream in members:
            if _is_visible(PurePosixPath(name).parts):
                yield from self._unpacked(SavedFile(name, f"{file.origin} ({name})", self._read(stream)), depth + 1)

    def _in_tar(self, data: bytes) -> Iterator[tuple[str, IO[bytes]]]:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                self._count(member.size)
                if member.isfile() and (stream := archive.extractfile(member)):
                    yield member.name, stream

    def _in_zip(self, data: bytes) -> Iterator[tuple[str, IO[bytes]]]:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            self._require_room(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                self._count(member.file_size)
                if not member.is_dir():
                    yield member.filename.replace("\\", "/"), archive.open(member)

    def _count(self, size: int) -> None:
        self._files_left -= 1
        if self._files_left < 0:
            raise Refusal(f"{self._root} holds more than the limit of {MAX_FILES} files.")
        self._require_room(size)

    def _read(self, stream: IO[bytes]) -> bytes:
        data = stream.read(self._bytes_left + 1)
        self._require_room(len(data))
        return data

    def _require_room(self, size: int) -> None:
        if size > self._bytes_left:
            raise Refusal(f"{self._root} unpacks to more than the limit of {MAX_BYTES >> 20} MiB.")
