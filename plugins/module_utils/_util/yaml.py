# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Builds values straight from the YAML parser's events. PyYAML's own tree of nodes takes 40 times a file's size."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from .deps import yaml
from .errors import Refusal

MAX_ALIAS_NODES = 100_000
MAX_DEPTH = 100
_MERGE = object()
_TAG = "tag:yaml.org,2002:"


def documents(text: str, origin: str, finish_mapping: Callable[[dict[Any, Any]], Any]) -> Iterator[Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
    builder = _Builder(loader, origin, finish_mapping)
    while event := loader.get_event():
        if isinstance(event, yaml.NodeEvent):
            yield builder.value(event, 0)


def _mistake(problem: str, event: Any) -> Exception:
    error: Exception = yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
    return error


class _Builder:
    def __init__(self, loader: Any, origin: str, finish_mapping: Callable[[dict[Any, Any]], Any]) -> None:
        self._loader, self._origin, self._finish_mapping = loader, origin, finish_mapping
        # Equal scalars also become one object.
        self._scalar = functools.lru_cache(maxsize=4096)(self._new_scalar)
        # Each with the number of nodes that an alias to it stands for.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = self._aliased = 0

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        start = self._nodes
        self._nodes += 1
        if isinstance(event, yaml.ScalarEvent):
            self._nodes += len(event.value) // 100
            value = self._scalar(event.value, event.tag, event.implicit)
        elif depth >= MAX_DEPTH:
            raise Refusal(f"{self._origin} is nested deeper than the limit of {MAX_DEPTH} levels.")
        elif event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
            raise _mistake(f"the tag {event.tag} is not supported", event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - start
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := self._loader.get_event(), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Any:
        mapping: dict[Any, Any] = {}
        inherited: dict[Any, Any] = {}
        for event in self._children():
            key, value = self.value(event, depth), self.value(self._loader.get_event(), depth)
            if key is _MERGE:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise _mistake("only mappings can be merged", event)
                    inherited = other | inherited
            elif isinstance(key, (dict, list)):
                raise _mistake("a key is itself a mapping or a list", event)
            elif key in mapping:
                # PyYAML would keep the last, and lose the first without a word.
                raise _mistake(f"the key {key} appears twice", event)
            else:
                mapping[key] = value
        return self._finish_mapping(inherited | mapping if inherited else mapping)

    def _new_scalar(self, text: str, tag: str | None, implicit: tuple[bool, bool]) -> Any:
        tag = self._loader.resolve(yaml.ScalarNode, text, implicit) if tag in (None, "!") else tag
        if tag == f"{_TAG}merge":
            return _MERGE
        # Kubernetes objects are JSON: a date stays text, and so does a bare "=".
        if tag in (f"{_TAG}str", f"{_TAG}timestamp", f"{_TAG}value"):
            return text
        return self._loader.construct_document(yaml.ScalarNode(tag, text))

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _mistake(f"the alias {event.anchor} names nothing that is complete before it", event)
        value, size = self._anchors[event.anchor]
        self._nodes += size
        self._aliased += size
        if self._aliased > MAX_ALIAS_NODES:
            raise Refusal(f"{self._origin} has YAML aliases that expand past the limit of {MAX_ALIAS_NODES:,} nodes.")
        return value
