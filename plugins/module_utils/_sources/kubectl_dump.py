# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Objects that someone saved with kubectl. Only their record of what they fetched can prove an absence."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from .._model import kinds
from .._model.kinds import Kind
from .._model.objects import Json, Obj, dig, slim
from .._model.snapshot import Source
from .._util.commands import kubectl
from .._util.errors import Refusal, Unknown
from .._util.text import parse_time, utc_now

API_RESOURCES = "api-resources"


class KubectlDump(Source):
    offline = True
    server = None

    def __init__(self) -> None:
        self.logs: dict[str, str] = {}
        # Resources of which every object was saved; those that the server served, where that was recorded.
        self.fetched: set[str] = set()
        self.served: set[str] | None = None
        self.taken: datetime | None = None
        # Where the record is only about this namespace.
        self.namespace: str | None = None
        self._objects: dict[Kind, dict[tuple[str, str], Obj]] = {}

    @property
    def empty(self) -> bool:
        return not (self._objects or self.logs or self.fetched)

    def add(self, document: Any, origin: str) -> None:
        for raw in _objects_in(document, origin):
            kind = kinds.kind_for(kinds.group_of(raw["apiVersion"]), raw["kind"])
            if kind == kinds.SECRET:
                raw = {key: raw[key] for key in ("apiVersion", "kind", "metadata")}
            try:
                obj = slim(kind, raw, all_fields=True)
            except (AttributeError, TypeError):
                raise Refusal(f"{origin} holds a {kind.name} whose metadata is malformed.") from None
            known = self._objects.setdefault(kind, {}).setdefault((obj.namespace, obj.name), obj)
            if known.uid != obj.uid:
                raise Refusal(
                    f"{origin} holds {obj} with another UID than before. Keep one Supervisor and one moment in a folder."
                )
            if _revision(obj) > _revision(known):
                self._objects[kind][obj.namespace, obj.name] = obj

    def namespace_hints(self) -> list[str]:
        return list(filter(None, [self.namespace]))

    def now(self) -> datetime:
        return self.taken or utc_now()

    def undated_until(self) -> datetime | None:
        return self._latest_time if self.offline and not self.taken else None

    @cached_property
    def _latest_time(self) -> datetime | None:
        times = (
            time
            for objects in self._objects.values()
            for obj in objects.values()
            for time in (
                *map(obj.meta.get, ("creationTimestamp", "deletionTimestamp")),
                obj.at("lastTimestamp"),
                *(dig(each, key) for each in obj.conditions for key in ("lastTransitionTime", "lastUpdateTime")),
            )
        )
        return max(filter(None, map(parse_time, filter(None, times))), default=None)

    def proves_absence(self, kind: Kind) -> bool:
        return kind.resource in self.fetched or self._not_served(kind)

    def version(self, kind: Kind) -> str | None:
        if self._not_served(kind):
            return None
        sample = next(iter(self._objects.get(kind, {}).values()), None)
        return str(sample.raw["apiVersion"]).rpartition("/")[2] if sample else "unknown"

    def objects(self, kind: Kind, namespace: str | None, selector: str | None = None) -> list[Obj]:
        if self.namespace and kind.namespaced and namespace != self.namespace and not self._not_served(kind):
            raise Unknown(
                f"The saved files hold {kind.resource} of the namespace {self.namespace} alone.", forbidden=True
            )
        if kind not in self._objects and not self.proves_absence(kind):
            raise _lacking(
                kind.resource, *(() if not kind.namespaced else ("-n", self.namespace) if self.namespace else ("-A",))
            )
        return [obj for obj in self._objects.get(kind, {}).values() if namespace in (None, obj.namespace)]

    def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        found = self._objects.get(kind, {}).get((namespace, name))
        if found or (self.proves_absence(kind) and self.namespace in (None, namespace)):
            return found
        if kind == kinds.SECRET:
            # Nobody is asked to save a Secret. The gate that needs them is reported as unchecked.
            raise Unknown("The saved files hold no Secrets.", forbidden=True)
        raise _lacking(kind.resource, name, "-n", namespace)

    def _not_served(self, kind: Kind) -> bool:
        if self.served is None or kind in self._objects or kind.resource in self.served:
            return False
        # The plural of a kind that we do not know is a guess, so only its group's absence counts.
        return (kind.group, kind.name) in kinds.CATALOG or not any(
            name.endswith(f".{kind.group}") for name in self.served
        )

    def note(self, verb: str, subject: str) -> None:
        """One line of the record."""
        if verb == "taken":
            self.taken = parse_time(subject)
        elif verb == "namespace":
            self.namespace = subject
        else:
            self.fetched.add(subject)


def _lacking(resource: str, *arguments: str) -> Unknown:
    return Unknown(f"The saved files lack {resource}. Fetch: {kubectl('get', resource, *arguments, '-o', 'json')}")


def _revision(obj: Obj) -> int:
    text = str(obj.meta.get("resourceVersion"))
    return int(text) if text.isdecimal() else 0


def is_kubernetes(document: Any) -> bool:
    if isinstance(document, list):
        return bool(document) and all(map(is_kubernetes, document))
    return isinstance(document, dict) and ("apiVersion" in document or ("kind" in document and "metadata" in document))


def _objects_in(document: Any, origin: str) -> Iterator[Json]:
    if isinstance(document, list):
        for item in document:
            yield from _objects_in(item, origin)
        return
    kind = dig(document, "kind")
    if isinstance(kind, str) and kind.endswith("List") and isinstance(document.get("items") or [], list):
        if dig(document, "metadata", "continue"):
            raise Refusal(f"{origin} holds only the first page of a list.")
        # The API's own lists leave the kind off their items.
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
        for item in document.get("items") or ():
            yield from _objects_in(implied | item if isinstance(item, dict) else item, origin)
    elif (
        kind
        and isinstance(kind, str)
        and isinstance(document.get("apiVersion"), str)
        and dig(document, "metadata", "name")
    ):
        yield document
    else:
        raise Refusal(f"{origin} holds something without apiVersion, kind or metadata.name. Was the file cut short?")
