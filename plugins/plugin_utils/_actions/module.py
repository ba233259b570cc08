# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the controller does around a module that reads a Supervisor, or writes to one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action.normal import ActionModule as Normal

from ...module_utils._model.objects import Json
from ...module_utils._options.catalog import OPTIONS, empty_inputs
from ...module_utils._runs.folder import Run
from ...module_utils._tasks.result import brief_result
from ...module_utils._util.errors import VksError
from .._input.errors import retyped
from .._input.variables import PREFIX, Variables
from .heartbeat import heartbeat


def prepare(arguments: Json, variables: Variables | None = None) -> None:
    """Adds what only the controller knows, also where a play calls the module itself and passes it no variable."""
    arguments["scratch_dir"] = constants.DEFAULT_LOCAL_TMP
    # A module cannot tell null from an option that was left out.
    empty = {name: value for name, value in arguments.items() if name in OPTIONS and value is None}
    if variables and variables.value("dry_run"):
        arguments["dry_run"] = True
    elif variables and f"{PREFIX}dry_run" in variables.raw and variables.value("dry_run") is None:
        empty["dry_run"] = None
    arguments["slips"] = [
        *(arguments.get("slips") or ()),
        *empty_inputs(empty).values(),
        *retyped(arguments.get("ticket")),
    ]


class Reading(Normal):  # type: ignore[misc]
    DOING = "reading the Supervisor"

    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        prepare(self._task.args)
        with heartbeat(self._task.args, task_vars or {}, self.DOING):
            result: Json = super().run(tmp, task_vars)
        return result


class Writing(Normal):  # type: ignore[misc]
    def run(self, tmp: Any = None, task_vars: Json | None = None) -> Json:
        try:
            prepare(self._task.args, Variables(task_vars or {}, self._templar))
            with heartbeat(self._task.args, task_vars or {}, "at work"):
                result: Json = self._rehearsed() or super().run(tmp, task_vars)
        except VksError as error:
            return {"changed": False, "failed": True, "msg": str(error)}
        return result

    def _rehearsed(self) -> Json | None:
        """The result of dry runs that the scan has already sent."""
        options, check = self._task.args, self._task.action.rpartition(".")[2]
        if not (options.get("run_dir") and options.get("name")):
            return None
        run = Run.open(Path(options["run_dir"]))
        record = run.record(options["name"]) if run.policy.rehearses_in_scan and not run.is_over else None
        if record is None or check not in record.rehearsed:
            return None
        changed = any(finding.outcome == "planned" for finding in record.findings_of(check))
        return brief_result(run, record, check, changed, [])
