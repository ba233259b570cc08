# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads YAML and JSON that people hand to us, within limits."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import yaml as _yaml
from .deps import yaml
from .errors import Refusal
from .text import decode, one_line

MAX_BYTES = 256 * 2**20
_JSON_OBJECT = re.compile(r'(?:\s|^---)*(\[\s*)?\{\s*"', re.MULTILINE)
_BETWEEN_JSON = re.compile(r"(?:\s|^---)*", re.MULTILINE)
Finish = Callable[[dict[Any, Any]], Any]


class Unparsable(Refusal):
    """Neither YAML nor JSON."""


def read_bytes(path: Path, what: str) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Refusal(f"The {what} {path} is larger than the limit of {MAX_BYTES >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"Cannot read the {what} {path}: {error.strerror}.") from None


def read_document(path: Path, what: str) -> Any:
    return parse_document(decode(read_bytes(path, what)), f"The {what} {path}")


def parse_document(text: str, origin: str) -> Any:
    documents = parse_documents(text, origin)
    if len(documents) != 1:
        raise Refusal(f"{origin} holds {len(documents)} YAML documents, where one is expected.")
    return documents[0]


def parse_documents(text: str, origin: str, finish: Finish = lambda mapping: mapping) -> list[Any]:
    """finish gets each mapping once it is complete, and may cut it down before the next is read."""
    try:
        if _JSON_OBJECT.match(text):
            return _json_stream(text, finish)
        return [document for document in _yaml.documents(text, origin, finish) if document is not None]
    except json.JSONDecodeError as error:
        raise Unparsable(f"{origin} is not valid JSON: {error.msg} at line {error.lineno}.") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own text quotes the line, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise Unparsable(f"{origin} is not valid YAML: {error.problem} at line {line}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Unparsable(f"{origin} is not valid YAML: {one_line(error)}.") from None
    except RecursionError:
        raise Refusal(f"{origin} is nested deeper than the limit of {_yaml.MAX_DEPTH} levels.") from None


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
