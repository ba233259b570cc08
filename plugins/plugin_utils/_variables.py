# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the vks_* variables of one host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._model.objects import Json
from ..module_utils._model.parsing import flag, is_empty
from ..module_utils._options import OPTIONS, empty_inputs

PREFIX = "vks_"
VARIABLES = tuple(name for name, option in OPTIONS.items() if option.is_variable)


class Variables:
    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self.raw = variables
        self._templar = templar

    def _given(self, name: str) -> Any:
        found = self.raw.get(PREFIX + name)
        return self._templar.template(found) if found is not None else None

    def value(self, name: str) -> Any:
        """None where it is empty."""
        found = self._given(name)
        if is_empty(found):
            return None
        return flag(name, found) if name in ("dry_run", "strict") and found is not None else found

    @property
    def is_dry_run(self) -> bool:
        return bool(self.raw.get("ansible_check_mode") or self.value("dry_run"))

    @property
    def plan(self) -> Any:
        return self.value("plan") or self.value("planned")

    def secrets(self) -> list[str]:
        return [str(found) for name in VARIABLES if OPTIONS[name].no_log and (found := self.value(name))]

    def empty_inputs(self) -> list[str]:
        names = (name for name in VARIABLES if OPTIONS[name].if_unset and PREFIX + name in self.raw)
        return list(empty_inputs({name: self._given(name) for name in names}).values())

    def options(self, names: Any) -> Json:
        values = {
            name: self.plan if name == "plan" else self.value(name) for name in names if OPTIONS[name].is_variable
        }
        return {name: value for name, value in values.items() if value is not None}
