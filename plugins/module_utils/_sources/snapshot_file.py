# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The snapshot file: every answer that a Supervisor gave, and every one that it refused."""

from __future__ import annotations

import gzip
import json
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any, TypeVar

from .._model import vcenter
from .._model.kinds import Kind
from .._model.objects import Json, Obj
from .._model.snapshot import Source
from .._util.documents import check_version
from .._util.errors import NoVCenter, Refusal, Unknown
from .._util.text import parse_time, stamp
from .redaction import Redactor

T = TypeVar("T")
SCHEMA_VERSION = 1
FORMAT = "vks.remediation snapshot"


def _question(verb: str, kind: Kind | None = None, *where: str | None) -> str:
    return " ".join(filter(None, [verb, f"{kind.name}.{kind.group}".rstrip(".") if kind else None, *where]))


class Recorder(Source):
    """Stands between the checks and a live source, and keeps what passes."""

    def __init__(self, source: Source, redactor: Redactor) -> None:
        self._source = source
        self._redactor = redactor
        self.taken = source.now()
        self._answers: Json = {}
        self._guests: dict[str, Recorder] = {}
        self.has_guests, self.has_vcenter = source.has_guests, source.has_vcenter

    def namespace_hints(self) -> list[str]:
        return self._keep(_question("namespaces"), self._source.namespace_hints)

    def now(self) -> datetime:
        return self.taken

    def version(self, kind: Kind) -> str | None:
        return self._keep(_question("version", kind), lambda: self._source.version(kind))

    def objects(self, kind: Kind, namespace: str | None, selector: str | None = None) -> list[Obj]:
        return self._keep(_question("list", kind, namespace), lambda: self._source.objects(kind, namespace))

    def guest(self, cluster: Obj) -> Source | None:
        def recorded() -> Recorder | None:
            if cluster.path not in self._guests and (source := self._source.guest(cluster)):
                self._guests[cluster.path] = Recorder(source, self._redactor)
            return self._guests.get(cluster.path)

        return self._keep(_question("guest", None, cluster.path), recorded)

    def metrics(self, name: str) -> list[str]:
        return self._keep(_question("metrics", None, name), lambda: self._source.metrics(name))

    def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        question = _question("get", kind, namespace, name)
        return self._keep(question, lambda: self._source.get(kind, namespace, name))

    def _keep(self, question: str, ask: Callable[[], T]) -> T:
        try:
            answer = ask()
        except Unknown as unknown:
            self._answers[question] = {"error": str(unknown), "forbidden": unknown.forbidden}
            raise
        self._answers[question] = {"answer": answer}
        return answer

    def unread(self) -> list[str]:
        return sorted({entry["error"] for entry in self._answers.values() if "error" in entry})

    def _saved(self, value: Any, consulted: Collection[Obj]) -> Any:
        if isinstance(value, Recorder):
            return self._saved(value._answers, consulted)
        if isinstance(value, Obj):
            return self._redactor.redacted(value)
        if isinstance(value, dict):
            return {key: self._saved(item, consulted) for key, item in sorted(value.items())}
        if isinstance(value, list):
            kept = (
                item for item in value if not isinstance(item, Obj) or item in consulted or self._redactor.keeps(item)
            )
            return [self._saved(item, consulted) for item in kept]
        return value

    def archive(self, server: str, consulted: Collection[Obj] = ()) -> bytes:
        header = {
            "format": FORMAT,
            "schema_version": SCHEMA_VERSION,
            "server": server,
            "taken": stamp(self.taken, "microseconds"),
        }
        document = header | {"unread": self.unread(), "answers": self._saved(self._answers, consulted)}
        return gzip.compress(json.dumps(document, separators=(",", ":")).encode(), compresslevel=6)


class SnapshotFile(Source):
    offline = True

    def __init__(self, document: Json, origin: str) -> None:
        check_version(document, SCHEMA_VERSION, origin)
        taken = parse_time(document.get("taken"))
        if taken is None or not isinstance(document.get("answers"), dict):
            raise Refusal(f"{origin} is damaged: it lacks its time or its answers.")
        self.taken = taken
        self._answers: Json = document["answers"]
        self.has_guests = any(question.startswith("guest ") for question in self._answers)
        self.has_vcenter = _question("list", vcenter.SUPERVISOR) in self._answers
        self.server: str | None = document.get("server")

    def namespace_hints(self) -> list[str]:
        return list(self._answer(_question("namespaces")))

    def now(self) -> datetime:
        return self.taken

    def version(self, kind: Kind) -> str | None:
        version: str | None = self._answer(_question("version", kind))
        return version

    def objects(self, kind: Kind, namespace: str | None, selector: str | None = None) -> list[Obj]:
        question = _question("list", kind, namespace)
        raws = self._answer(question if question in self._answers else _question("list", kind))
        return [obj for obj in (Obj(kind, raw) for raw in raws) if namespace in (None, obj.namespace)]

    def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        raw = self._answer(_question("get", kind, namespace, name))
        return Obj(kind, raw) if raw else None

    def guest(self, cluster: Obj) -> Source | None:
        question = _question("guest", None, cluster.path)
        answers = self._answer(question) if question in self._answers else None
        document = {"schema_version": SCHEMA_VERSION, "taken": stamp(self.taken, "microseconds"), "answers": answers}
        return SnapshotFile(document, f"The saved guest {cluster.path}") if answers else None

    def metrics(self, name: str) -> list[str]:
        return list(self._answer(_question("metrics", None, name)))

    def _answer(self, question: str) -> Any:
        entry = self._answers.get(question)
        gap = NoVCenter if f".{vcenter.GROUP} " in f"{question} " else Unknown
        if entry is None:
            raise gap(f"The snapshot holds no answer to '{question}'.")
        if "error" in entry:
            raise Unknown(entry["error"], True) if entry["forbidden"] else gap(entry["error"])
        return entry["answer"]
