# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Upgrades in the controller's own process, which can print while it waits and can see all Supervisors at once."""

from __future__ import annotations

import copy
import math
import multiprocessing
import os
import threading

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._fixes.cluster_upgrade import UPGRADE
from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import INTERNAL, spec_of
from ..module_utils._tasks.upgrade.task import upgrade_task
from ..module_utils._util.errors import Refusal
from ..module_utils._util.polling import poll
from ..module_utils._util.text import one_line
from ..plugin_utils._actions.forked import let_ansible_remove_temporary_files
from ..plugin_utils._actions.run import RunAction, show
from ..plugin_utils._ansible import environment_of
from ..plugin_utils._awx.job import slice_id
from ..plugin_utils._input.module_options import known_to_the_controller, options_for
from ..plugin_utils._input.variables import Variables


def _end_with_the_playbook() -> None:
    """Ansible's worker outlives a killed ansible-playbook, and would go on starting waves."""
    parent = multiprocessing.parent_process()

    def watch(pid: int | None) -> None:
        poll(lambda: "alive" if os.getppid() == pid else None, math.inf, (0.1, 0.1))
        os._exit(1)

    if parent:
        threading.Thread(target=watch, args=(parent.pid,), daemon=True).start()


class ActionModule(RunAction):
    OPTIONS = spec_of(UPGRADE)

    def work(self, options: Json, task_vars: Json) -> Json:
        if slice_id(task_vars):
            raise Refusal(
                "This job is one slice of the fleet, and an upgrade's waves span the whole fleet. Set the template's job slicing to 1."
            )
        _end_with_the_playbook()
        let_ansible_remove_temporary_files()
        # As a module would have it. This process ends with the task.
        os.environ.update(environment_of(self))

        fleet = [self._options_of(host, options, task_vars) for host in options["supervisors"] or ()] or [options]
        variables = Variables(task_vars, self._templar)
        for each in fleet:
            each |= known_to_the_controller({name: each[name] for name in (*self._task.args, INTERNAL)}, variables)
        is_dry = self._task.check_mode or options["dry_run"] or variables.is_dry_run
        result = upgrade_task(fleet, bool(is_dry), lambda line: show(one_line(line)))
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
        checked = ArgumentSpecValidator(copy.deepcopy(self.OPTIONS)).validate(variables | own | {"name": host})
        if checked.error_messages:
            raise Refusal(f"{host}: {' '.join(checked.error_messages)}")
        options: Json = checked.validated_parameters
        return options
