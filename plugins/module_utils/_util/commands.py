# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The commands in our advice. Each is remembered, so that no text from a server can pass for one."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Iterator
from typing import Any

# Advice ends in its command, or goes on with a new sentence.
_COMMAND = re.compile(r"(?:^|(?<=: )|(?<=; )|(?<=with )|(?<=add ))((?:kubectl|-e) .+?)(?=\. [A-Z]|; |\.?$)")
_OURS: set[str] = set()


def _remembered(command: str) -> str:
    _OURS.add(command)
    return command


def kubectl(*arguments: str) -> str:
    return _remembered(shlex.join(["kubectl", *arguments]))


def extra_variable(name: str, value: Any) -> str:
    """As it is typed behind ansible-playbook."""
    is_one_word = isinstance(value, str) and re.fullmatch(r"[^\s'\"\\{}]*", value)
    return _remembered(shlex.join(["-e", f"{name}={value}" if is_one_word else json.dumps({name: value}, default=str)]))


def advice(template: str, **fields: str) -> str:
    """For a text of ours that has commands in it. The fields must be quoted for a shell."""
    for command in _COMMAND.findall(template):
        _remembered(command.format(**fields))
    return template.format(**fields)


def our_commands_in(text: str) -> list[str]:
    return [command for command in _COMMAND.findall(text) if command in _OURS]


def split_at_commands(text: str, ours: Collection[str]) -> Iterator[tuple[bool, str]]:
    """Each part, and whether it is a command."""
    return ((bool(index % 2) and part in ours, part) for index, part in enumerate(_COMMAND.split(text)) if part)
