# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How an option is declared. Argument specs, documentation, role specs and plans all come from this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._model.objects import Json


@dataclass(frozen=True)
class Option:
    # Which modules take it: one of catalog.GROUPS, or the id of the one fix that it is for. No module takes those of "plan".
    group: str
    # As in an argument spec. A list holds text unless elements says otherwise.
    type: str
    description: str
    default: Any = None
    elements: str = "str"
    no_log: bool | None = None
    aliases: tuple[str, ...] = ()
    # False where the roles work the value out, and no variable vks_NAME sets it.
    is_variable: bool = True
    # A plan carries it along.
    in_plan: bool = False
    # What a run would do without it. Where this is set, an empty value is an input error.
    if_unset: str | None = None
    # From the option's name and its value as typed to the checked value.
    parse: Callable[[str, Any], Any] = lambda _name, value: value

    def spec(self) -> Json:
        entries = {
            "type": self.type,
            "elements": self.elements if self.type == "list" else None,
            # Beside a plan, a value that equals the default must still count as given.
            "default": None if self.in_plan else self.default,
            "no_log": self.no_log,
            "aliases": list(self.aliases) or None,
        }
        return {key: value for key, value in entries.items() if value is not None}
