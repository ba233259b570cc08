# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The base of the actions that work on the run's folder, in the controller's own process."""

from __future__ import annotations

import copy
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._model.objects import Json
from ...module_utils._util.errors import VksError
from .._ansible import setting, variables_on
from .._input.variables import Variables


class RunAction(ActionBase):  # type: ignore[misc]
    _requires_connection = False
    OPTIONS: Json

    def work(self, options: Json, task_vars: Json) -> Json:
        raise NotImplementedError

    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        _result, options = self.validate_argument_spec(copy.deepcopy(self.OPTIONS))
        try:
            return {"changed": False} | self.work(options, task_vars or {})
        except VksError as error:
            return {"changed": False, "failed": True, "msg": str(error)}

    def variables_of(self, name: str, task_vars: Json) -> Variables:
        return Variables(*variables_on(self, task_vars["hostvars"], name))


def can_show() -> bool:
    """Plain lines for a person would only break the output of a JSON callback."""
    return "json" not in setting("DEFAULT_STDOUT_CALLBACK")


def show(text: str) -> None:
    if can_show():
        Display().display(text)
