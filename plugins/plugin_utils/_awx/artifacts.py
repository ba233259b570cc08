# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gets artifacts from one job to the next unharmed, also from several slices."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from ...module_utils._model.objects import Json

PLANNED, RESULT = "vks_planned", "vks_result"
_ESCAPE = "\\"
_RESOLVER = yaml.resolver.Resolver()


def published(artifacts: Json, slice_id: str | None) -> Json:
    """AWX merges the slices' artifacts by key. A notification reads its own job's vks_result."""
    if slice_id:
        own = {RESULT: artifacts[RESULT]} if RESULT in artifacts else {}
        artifacts = own | {f"{key}_{slice_id}": value for key, value in artifacts.items()}
    escaped: Json = _each_text(artifacts, _escaped)
    return escaped


def names_of_slices(key: str, variables: Mapping[str, Any]) -> list[str]:
    return [name for name in map(str, variables) if re.fullmatch(rf"{key}_\d+", name)]


def received(artifact: Any) -> Any:
    return _each_text(artifact, lambda text: text.removeprefix(_ESCAPE)) if isinstance(artifact, Mapping) else artifact


def _escaped(text: str) -> str:
    """AWX hands text on as !unsafe, which ansible-core 2.19 reads as if it had no quotes: 007 is 7, and * an error."""
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    return _ESCAPE + text if tag != _RESOLVER.DEFAULT_SCALAR_TAG or text.startswith(_ESCAPE) else text


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
