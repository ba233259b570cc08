# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asks the server which kinds it serves, and where. A failed answer is never "not served"."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import quote

from ..._model.kinds import Kind
from ..._model.objects import Json
from ..._util.errors import ApiError, Unknown, Unreachable
from .client import Client

# Seconds. One scan need not repeat a failure for each kind, and a wait must get past it.
FAILURE_LASTS = 3


@dataclass(frozen=True)
class Endpoint:
    group: str
    version: str
    plural: str
    namespaced: bool = True

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        parts = ["apis" if self.group else "api", self.api_version]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        return "/" + "/".join([*parts, self.plural, *([quote(name, safe="")] if name else [])])


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers: dict[str, Json | Unknown] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        try:
            # The first request: no answer here means that the whole Supervisor is unreachable.
            self._answers["/apis"] = _expect(client.request("GET", "/apis"), "groups")
        except ApiError as error:
            self._answers["/apis"] = Unknown(f"API discovery failed at /apis: {error}")
        self._asked = {"/apis": time.monotonic()}

    def endpoint(self, kind: Kind) -> Endpoint | None:
        if kind.is_built_in:
            return Endpoint(kind.group, kind.versions[0], kind.resource.partition(".")[0], kind.namespaced)
        if not kind.group:
            return Endpoint("", "v1", kind.resource, kind.namespaced)
        group = next((group for group in self._read("/apis", "groups") if group["name"] == kind.group), None)
        if group is None:
            return None
        served = [entry["version"] for entry in [group.get("preferredVersion"), *group["versions"]] if entry]
        for version in dict.fromkeys([*(known for known in kind.versions if known in served), *served]):
            for resource in self._read(f"/apis/{kind.group}/{version}", "resources"):
                if resource["kind"] == kind.name and "/" not in resource["name"]:
                    if kind.versions and version not in kind.versions:
                        raise Unknown(f"{kind.resource} is served only as {version}, which this release cannot read.")
                    return Endpoint(kind.group, version, resource["name"], resource["namespaced"])
        return None

    def _read(self, path: str, key: str) -> list[Json]:
        with self._locks[path]:
            has_failed = isinstance(self._answers.get(path), Unknown)
            if path not in self._answers or (has_failed and time.monotonic() - self._asked[path] > FAILURE_LASTS):
                try:
                    self._answers[path] = _expect(self._client.request("GET", path), key)
                except (ApiError, Unreachable) as error:
                    self._answers[path] = Unknown(f"API discovery failed at {path}: {error}")
                self._asked[path] = time.monotonic()
        answer = self._answers[path]
        if isinstance(answer, Unknown):
            raise answer
        entries: list[Json] = answer[key]
        return entries


def _expect(answer: Json, key: str) -> Json:
    if not isinstance(answer.get(key), list) or not answer[key]:
        raise ApiError(502, f"the answer lists no {key}")
    return answer
