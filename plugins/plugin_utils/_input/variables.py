# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the vks_* variables of one host."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...module_utils._engine.approval import joined_plan
from ...module_utils._model.objects import Json
from ...module_utils._options.catalog import OPTIONS, empty_inputs
from ...module_utils._options.parsing import as_word, flag, is_empty, words
from ...module_utils._util.text import listed
from .._awx.artifacts import PLANNED, names_of_slices, received
from .._awx.surveys import ANSWER, QUESTIONS, SCOPES, outside

PREFIX = "vks_"
VARIABLES = (
    *(name for name, option in OPTIONS.items() if option.is_variable),
    *(ANSWER + name for name in QUESTIONS),
)


class Variables:
    def __init__(self, variables: Mapping[str, Any], templar: Any) -> None:
        self.raw = variables
        self._templar = templar

    def _given(self, name: str) -> Any:
        found = self.raw.get(PREFIX + name)
        return self._templar.template(found) if found is not None else None

    def value(self, name: str) -> Any:
        """None where it is empty."""
        found, answer = self._given(name), self._given(ANSWER + name) if name in QUESTIONS else None
        if not is_empty(answer) and not self._outside(name):
            found = answer if is_empty(found) else QUESTIONS[name](found, answer)
        if is_empty(found):
            return None
        return flag(name, found) if name in ("dry_run", "strict", "wait_for_upgrade") else found

    def _outside(self, name: str) -> list[str]:
        if name not in SCOPES or is_empty(given := self._given(name)):
            return []
        return outside(given, self._given(ANSWER + name), as_word(self.raw.get("inventory_hostname", "")))

    def answers_outside_the_scope(self) -> list[str]:
        return [
            f"The survey's answer has {listed(entries)}, and vks_{name} is {listed(words(self._given(name)))} for "
            f"{self.raw.get('inventory_hostname')}. An answer can only narrow that: take its entries as they are written there."
            for name in SCOPES
            if (entries := self._outside(name))
        ]

    @property
    def is_dry_run(self) -> bool:
        return bool(self.raw.get("ansible_check_mode") or self.value("dry_run"))

    @property
    def plan(self) -> Any:
        slices = [self._given(name.removeprefix(PREFIX)) for name in names_of_slices(PLANNED, self.raw)]
        return self.value("plan") or received(self.value("planned")) or joined_plan(list(map(received, slices))) or None

    def secrets(self) -> list[str]:
        return [str(found) for name, option in OPTIONS.items() if option.no_log and (found := self.value(name))]

    def empty_inputs(self) -> list[str]:
        names = (name for name, option in OPTIONS.items() if option.if_unset and PREFIX + name in self.raw)
        # A question that was not answered is blank. Commas or brackets alone are a list that came out empty.
        answers = {name: answer for name in QUESTIONS if str(answer := self._given(ANSWER + name) or "").strip()}
        return [*empty_inputs({name: self._given(name) for name in names}).values(), *empty_inputs(answers).values()]

    def options(self, names: Any) -> Json:
        values = {
            name: self.plan if name == "plan" else self.value(name) for name in names if OPTIONS[name].is_variable
        }
        # Before ansible-core 2.19, a template's result stays a string if it has a date anywhere in it.
        plain: Json = json.loads(
            json.dumps({name: value for name, value in values.items() if value is not None}, default=str)
        )
        return plain
