# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Waits for upgrades in the controller's own process, because a module cannot print while it runs."""

from __future__ import annotations

from functools import partial

from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import spec_of
from ..module_utils._tasks.result import run_task
from ..module_utils._tasks.upgrade_wait import wait_for_upgrades
from ..module_utils._util.text import one_line
from ..plugin_utils._actions.run import RunAction, show
from ..plugin_utils._input.module_options import known_to_the_controller


class ActionModule(RunAction):
    OPTIONS = spec_of("upgrade_wait")

    def work(self, options: Json, task_vars: Json) -> Json:
        options = {name: value for name, value in options.items() if value is not None}
        options |= known_to_the_controller(options)
        wait = partial(
            wait_for_upgrades, show=lambda line: show(one_line(f"[{task_vars['inventory_hostname']}] {line}"))
        )
        result = run_task("upgrade_wait", options, bool(self._task.check_mode), wait)
        for warning in result.pop("warnings", ()):
            self._display.warning(warning)
        return result
