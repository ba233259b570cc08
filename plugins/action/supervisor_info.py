# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Spares a playbook's scan the start of a module, where that makes no other difference."""

from __future__ import annotations

import json
import sys

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values

from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import options_of, spec_of
from ..module_utils._tasks.module import run_in_this_process
from ..module_utils._tasks.scan import scan
from ..module_utils._util import deps
from ..plugin_utils._actions.forked import Forked
from ..plugin_utils._actions.heartbeat import heartbeat
from ..plugin_utils._actions.module import ReadAction

SCAN = "supervisor_info"


class ActionModule(ReadAction):
    def call(self, arguments: Json, task_vars: Json) -> Json:
        # As a module gets them: plain, and decrypted.
        checked = ArgumentSpecValidator(spec_of(SCAN)).validate(json.loads(json.dumps(arguments, default=str)))
        # The module says what is wrong with its options.
        if checked.error_messages or deps.MISSING or not self._would_run_like_this_process(task_vars):
            return super().call(arguments, task_vars)
        forked = Forked(lambda: self._scan(checked.validated_parameters))
        with heartbeat(arguments, task_vars, self.DOING):
            return forked.result()

    def _would_run_like_this_process(self, task_vars: Json) -> bool:
        # On macOS, looking up a name or a proxy can crash a forked process.
        return (
            sys.platform == "linux"
            and "__vks_purpose" in task_vars
            and self._connection.transport == "local"
            and self._templar.template(task_vars.get("ansible_python_interpreter")) == sys.executable
            and not (self._connection.become or any(self._task.environment or ()))
        )

    def _scan(self, options: Json) -> Json:
        result = run_in_this_process(SCAN, options, bool(self._task.check_mode), scan)
        secrets = {options[name] for name, option in options_of(SCAN).items() if option.no_log and options[name]}
        scrubbed: Json = remove_values(result, secrets)
        return scrubbed
