# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Builds the JSON Patch for a write: first the tests that pin the object down, then the changes."""

from __future__ import annotations

import copy
import json
import re
from typing import Any

from .._model.objects import Json, dig
from .._model.steps import Change, Path, pointer


def json_patch(current: Json, changes: tuple[Change, ...]) -> list[Json]:
    document = copy.deepcopy(current)
    operations = [
        {"op": "test", "path": pointer(path), "value": dig(current, *path)} for path in _pinned(current, changes)
    ]
    for change in changes:
        if change.value is not None:
            operations.append(_add(document, change.path, change.value))
        elif dig(document, *change.path) is not None:
            operations.append(_remove(document, change.path))
    return operations


def _pinned(current: Json, changes: tuple[Change, ...]) -> list[Path]:
    """The generation, where there is one, lets a write through when only the status has moved."""
    meta = current["metadata"]
    starts_annotations = "annotations" not in meta and any(change.path[0] == "metadata" for change in changes)
    version = "generation" if meta.get("generation") and not starts_annotations else "resourceVersion"
    fields = [
        ("metadata", "annotations"),
        *(path for change in changes for path in (change.guard, change.path) if path),
    ]
    return [
        ("metadata", "uid"),
        ("metadata", version),
        *(path for path in dict.fromkeys(fields) if _testable(dig(current, *path))),
    ]


def _testable(value: Any) -> bool:
    """The server compares the JSON text, and Go escapes these characters differently than Python."""
    return value is not None and not re.search(r"[<>&]|\\[ubf]", json.dumps(value))


def _add(document: Json, path: Path, value: Any) -> Json:
    while dig(document, *path[:-1]) is None:
        path, value = path[:-1], {path[-1]: value}
    dig(document, *path[:-1])[path[-1]] = copy.deepcopy(value)
    return {"op": "add", "path": pointer(path), "value": value}


def _remove(document: Json, path: Path) -> Json:
    # Cluster API v1beta2 refuses an empty mapping, so a parent goes with its last key.
    while len(path) > 2 and len(dig(document, *path[:-1])) == 1:
        path = path[:-1]
    del dig(document, *path[:-1])[path[-1]]
    return {"op": "remove", "path": pointer(path)}
