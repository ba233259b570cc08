# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads YAML and JSON that people hand to us, within limits."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .deps import yaml
from .errors import Refusal
from .text import decode, one_line

MAX_BYTES = 256 * 2**20
# PyYAML takes about 40 times a document's size in memory.
MAX_YAML_BYTES = 32 * 2**20
MAX_ALIAS_NODES = 100_000
MAX_DEPTH = 100
_JSON_OBJECT = re.compile(r'(?:\s|^---)*(\[\s*)?\{\s*"', re.MULTILINE)
_BETWEEN_JSON = re.compile(r"(?:\s|^---)*", re.MULTILINE)
Finish = Callable[[dict[Any, Any]], Any]


def read_bytes(path: Path, what: str) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Refusal(f"The {what} {path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"Cannot read the {what} {path}: {error.strerror}.") from None


def read_document(path: Path, what: str, as_text: bool = False) -> Any:
    return parse_document(decode(read_bytes(path, what)), f"The {what} {path}", as_text)


def parse_document(text: str, origin: str, as_text: bool = False) -> Any:
    documents = parse_documents(text, origin, as_text=as_text)
    if len(documents) != 1:
        raise Refusal(f"{origin} holds {len(documents)} YAML documents, where one is expected.")
    return documents[0]


def parse_documents(
    text: str, origin: str, finish: Finish = lambda mapping: mapping, as_text: bool = False
) -> list[Any]:
    """finish gets each mapping of JSON once it is complete, and may cut it down before the next is read.

    as_text leaves each scalar of YAML as it was typed, so that 22:00 and 1.30 do not become numbers.
    """
    try:
        if _JSON_OBJECT.match(text):
            return _json_stream(text, finish)
        _require_limits(text, origin)
        return [
            document
            for document in yaml.load_all(text, _loader("BaseLoader" if as_text else "SafeLoader"))
            if document is not None
        ]
    except json.JSONDecodeError as error:
        raise Refusal(f"{origin} is not valid JSON: {error.msg} at line {error.lineno}.") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own text quotes the line, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise Refusal(f"{origin} is not valid YAML: {error.problem} at line {line}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Refusal(f"{origin} is not valid YAML: {one_line(error)}.") from None
    except RecursionError:
        raise Refusal(f"{origin} is nested deeper than the limit of {MAX_DEPTH} levels.") from None


def check_version(document: Any, supported: int, origin: str) -> None:
    version = document.get("schema_version") if isinstance(document, dict) else None
    if version is None:
        raise Refusal(f"{origin} has no schema_version, so this collection did not write it.")
    if version != supported:
        raise Refusal(f"{origin} has schema_version {one_line(version)}; this release reads {supported}.")


def _json_stream(text: str, finish: Finish) -> list[Any]:
    """Several kubectl calls appended to one file give several JSON values."""
    documents = []
    position = 0
    while (position := _BETWEEN_JSON.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        document, position = json.JSONDecoder(object_hook=finish).raw_decode(text, position)
        documents.append(document)
    return documents


@functools.cache
def _loader(name: str = "SafeLoader") -> Any:
    class Loader(getattr(yaml, f"C{name}", getattr(yaml, name))):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            """PyYAML would keep the last of two equal keys, and lose the first without a word."""
            seen = set()
            for key in (key for key, _value in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value} appears twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
            return super().construct_mapping(node, deep)

    # Kubernetes objects are JSON: a date stays text, and so does a bare "=".
    for tag in ("timestamp", "value"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", Loader.construct_scalar)
    return Loader


def _require_limits(text: str, origin: str) -> None:
    """Before loading, since libyaml crashes on deep nesting, and a few aliases can stand for billions of nodes."""
    if len(text) > MAX_YAML_BYTES:
        raise Refusal(
            f"{origin} is larger than the limit of {MAX_YAML_BYTES >> 20} MiB for YAML. Save it with -o json."
        )
    nodes, aliased, sizes, opened = 0, 0, {}, []
    for event in yaml.parse(text, _loader()):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = MAX_ALIAS_NODES + 1  # Until it is complete, an alias to it is a loop.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
        size = sizes.get(event.anchor, 0) if isinstance(event, (yaml.AliasEvent, yaml.ScalarEvent)) else 1
        nodes, aliased = nodes + size, aliased + size * isinstance(event, yaml.AliasEvent)
        if len(opened) > MAX_DEPTH:
            raise RecursionError
        if aliased > MAX_ALIAS_NODES:
            raise Refusal(f"{origin} has YAML aliases that expand past the limit of {MAX_ALIAS_NODES:,} nodes.")
