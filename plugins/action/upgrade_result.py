# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives each host its own part of an upgrade, so that Ansible counts changes and failures where they were."""

from __future__ import annotations

from ..module_utils._model.objects import Json
from ..plugin_utils._actions.run import RunAction


class ActionModule(RunAction):
    OPTIONS = {"result": {"type": "dict", "required": True}}

    def work(self, options: Json, task_vars: Json) -> Json:
        result = {key: value for key, value in options["result"].items() if key not in ("invocation", "exception")}
        # An upgrade that was refused at its start has no parts.
        own: Json = result.pop("by_host", {}).get(task_vars["inventory_hostname"], {"failed": True})
        result.pop("failed_when_result", None)
        return result | own
