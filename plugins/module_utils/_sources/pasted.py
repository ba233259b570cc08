# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the objects in text that has been through a terminal, a ticket or a chat."""

from __future__ import annotations

import re
import sys
from typing import Any

from .._model.objects import topology_ownership
from .._util.documents import parse_documents
from .._util.errors import Refusal

_FIRST_LINE = re.compile(r"^(?!---)[ \t]*[^\s#]", re.MULTILINE)
_START_OF_OBJECTS = re.compile(r"""[\s\[{-]*["']?(apiVersion|kind|items|metadata|spec|format)["']? *:""")
_API_VERSION_KEY = re.compile(r"""^ *["']?apiVersion["']?:""", re.MULTILINE)
_API_VERSION = re.compile(r"^(?=apiVersion:)", re.MULTILINE)
# Prompts, commands, fences and warnings: lines at the left margin that are no key, list item or bracket, just before a
# document or after the last. Anywhere else such a line may be a value that a terminal has wrapped, and the parser names it.
_AROUND_A_PASTE = re.compile(
    r"""(?:^(?![\s{}"\]]|-[\s-]|\[\s*(?:[{\]]|$)|[a-z]\w*:\s).{1,500}(?:\n(?:[ \r]*\n)*|\Z)){1,50}(?=apiVersion:|---|[{\[]|\s*\Z)""",
    re.MULTILINE,
)


def _only_output(text: str) -> str:
    """The other lines keep their numbers."""
    return _AROUND_A_PASTE.sub(lambda found: "\n" * found[0].count("\n"), text)


_DESCRIBED = re.compile(r"^Name: {2,}(\S+)\s*\n(?:Namespace: +(\S+))?", re.MULTILINE)
_DESCRIBED_KIND = re.compile(r"^Kind: +(\w+)", re.MULTILINE)


def documents_in(text: str, origin: str) -> list[Any]:
    """None in a log, which is told by how it starts."""
    start = _only_output(text[:20_000])
    first = _FIRST_LINE.search(start)
    if not first or not (_START_OF_OBJECTS.match(start, first.start()) or _API_VERSION_KEY.search(start, 0, 500)):
        return []
    text = _only_output(text)
    # Output appended with >> has no separators. Read as one document, only its last part would count.
    if len(_API_VERSION.findall(text)) > 1:
        parts = re.split(r"^(?=---)", text, flags=re.MULTILINE)
        text = "".join(
            _API_VERSION.sub("---\n", part) if len(_API_VERSION.findall(part)) > 1 else part for part in parts
        )
        del parts
    return parse_documents(text, origin, _compact)


def describe_refusal(text: str, origin: str) -> Refusal | None:
    """Where the text is what kubectl describe prints."""
    described = _DESCRIBED.search(text, 0, 1000)
    if not described or not re.search(r"^(Labels|Annotations|API Version): ", text[:5000], re.MULTILINE):
        return None
    kind = _DESCRIBED_KIND.search(text)
    where = f" -n {described[2]}" if described[2] and re.fullmatch(r"[a-z0-9-]+", described[2]) else ""
    return Refusal(
        f"{origin} is the output of kubectl describe, which leaves out what the checks need. "
        f"Save this in its place: kubectl get {kind[1].lower() if kind else 'KIND'}{where} -o json"
    )


def _compact(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """Most of a dump's mappings are in managedFields, and most of its texts are repeats."""
    if isinstance(mapping.get("fieldsV1"), dict) and "manager" in mapping:
        mapping["fieldsV1"] = topology_ownership(mapping)
    for key, value in mapping.items():
        if isinstance(value, str) and len(value) < 100:
            mapping[key] = sys.intern(value)
    return mapping
