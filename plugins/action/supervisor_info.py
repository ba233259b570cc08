# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Spares a playbook's scan the start of a module, where that makes no other difference."""

from __future__ import annotations

import json
import sys
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values

from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import options_of, spec_of
from ..module_utils._runs.policy import OWN_PLAY, POLICIES
from ..module_utils._tasks.module import run_in_this_process
from ..module_utils._tasks.scan import scan
from ..module_utils._util import deps as _deps
from ..plugin_utils._actions.forked import Forked
from ..plugin_utils._actions.heartbeat import heartbeat
from ..plugin_utils._actions.module import Reading, prepare

SCAN = "supervisor_info"


class ActionModule(Reading):
    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        prepare(self._task.args)
        forked = self._forked_scan(task_vars or {})
        if forked is None:
            return super().run(tmp, task_vars)
        with heartbeat(self._task.args, task_vars or {}, self.DOING):
            return forked.result()

    def _forked_scan(self, task_vars: Json) -> Forked | None:
        """None where the module has to run, also to say what is wrong with its options."""
        policy = POLICIES.get(task_vars.get("__vks_purpose", ""), OWN_PLAY)
        if _deps.MISSING or not policy.is_playbook or not self._would_run_like_this_process(task_vars):
            return None
        # As a module gets them: plain, and decrypted.
        checked = ArgumentSpecValidator(spec_of(SCAN)).validate(json.loads(json.dumps(self._task.args, default=str)))
        if checked.error_messages:
            return None
        return Forked(lambda: self._scan(checked.validated_parameters))

    def _would_run_like_this_process(self, task_vars: Json) -> bool:
        # On macOS, looking up a name or a proxy can crash a forked process.
        return (
            sys.platform == "linux"
            and self._connection.transport == "local"
            and self._templar.template(task_vars.get("ansible_python_interpreter")) == sys.executable
            and not (self._connection.become or any(self._task.environment or ()))
        )

    def _scan(self, options: Json) -> Json:
        result = run_in_this_process(SCAN, options, bool(self._task.check_mode), scan)
        if not self._task.diff:
            result.pop("diff", None)
        secrets = {options[name] for name, option in options_of(SCAN).items() if option.no_log and options[name]}
        scrubbed: Json = remove_values(result, secrets)
        return scrubbed
