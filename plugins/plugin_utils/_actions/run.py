# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The base of the actions that work on the run's folder, in the controller's own process."""

from __future__ import annotations

import copy
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._model.objects import Json
from ...module_utils._util.errors import VksError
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
        """As this task would have them on that host. hostvars lacks the play's and the role's."""
        host = task_vars["hostvars"]._inventory.get_host(name)
        variables = self._task.get_variable_manager().get_vars(play=self._task.get_play(), host=host, task=self._task)
        return Variables(variables, self._templar.copy_with_new_env(available_variables=variables))


def can_show() -> bool:
    """Plain lines for a person would only break the output of a JSON callback."""
    return "json" not in constants.DEFAULT_STDOUT_CALLBACK


def show(text: str) -> None:
    if can_show():
        Display().display(text)
