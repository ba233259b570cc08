# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Upgrades in the controller's own process, which can print while it waits and can see all Supervisors at once."""

from __future__ import annotations

from ..module_utils._fixes.cluster_upgrade import UPGRADE
from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import INTERNAL, spec_of
from ..module_utils._tasks.upgrade.task import upgrade_task
from ..module_utils._util.errors import Refusal
from ..module_utils._util.text import one_line
from ..plugin_utils._actions.run import RunAction, become_the_task, checked_options, show
from ..plugin_utils._awx.job import slice_id
from ..plugin_utils._input.module_options import known_to_the_controller, options_for
from ..plugin_utils._input.variables import Variables
from ..plugin_utils._report.files import write_views


class ActionModule(RunAction):
    OPTIONS = spec_of(UPGRADE)

    def work(self, options: Json, task_vars: Json) -> Json:
        if slice_id(task_vars):
            raise Refusal(
                "This job is one slice of the fleet, and an upgrade's waves span the whole fleet. Set the template's job slicing to 1."
            )
        become_the_task(self)

        fleet = [self._options_of(host, options, task_vars) for host in options["supervisors"] or ()] or [options]
        variables = Variables(task_vars, self._templar)
        for each in fleet:
            each |= known_to_the_controller({name: each[name] for name in (*self._task.args, INTERNAL)}, variables)
        is_dry = self._task.check_mode or options["dry_run"] or variables.is_dry_run
        result = upgrade_task(fleet, bool(is_dry), lambda line: show(one_line(line)), write_views)
        for warning in result.pop("warnings", ()):
            self._display.warning(warning)
        if not self._task.diff:
            for each in (result, *result["by_host"].values()):
                del each["diff"]
        return result

    def _options_of(self, host: str, given: Json, task_vars: Json) -> Json:
        """The task's own options go before the host's variables."""
        if host not in task_vars["hostvars"]:
            raise Refusal(f"supervisors: the inventory has no host {host}.")
        variables = options_for(UPGRADE, self.variables_of(host, task_vars))
        own = {name: given[name] for name in self._task.args}
        return checked_options(self.OPTIONS, variables | own | {"name": host})
