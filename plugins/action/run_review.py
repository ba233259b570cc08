# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Looks at the whole fleet's scans before any fix starts."""

from __future__ import annotations

import re
from pathlib import Path

from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import OPTIONS
from ..module_utils._options.parsing import words
from ..module_utils._runs.fleet_review import review
from ..module_utils._runs.folder import Run
from ..module_utils._util.errors import Refusal
from ..plugin_utils._actions.run import RunAction
from ..plugin_utils._input.variables import Variables


class ActionModule(RunAction):
    OPTIONS = {"run_dir": {"type": "path", "required": True}, "serial": {"type": "raw"}}

    def work(self, options: Json, task_vars: Json) -> Json:
        run = Run.open(Path(options["run_dir"]))
        variables = Variables(task_vars, self._templar)
        serial = list(words(options["serial"] or variables.value("serial"))) or OPTIONS["serial"].default
        for size in serial:
            if not re.fullmatch(r"[1-9][0-9]*%?", size):
                run.refusals.append(f"vks_serial: {size!r} is not a batch size such as 1 or 25%.")
        if run.slice_id and run.will_write and not (variables.plan and serial == ["100%"]):
            run.refusals.append(
                "This job is one slice of the fleet, and slices cannot wait for each other's batches. Set the template's job "
                "slicing to 1. Or, to apply a plan everywhere at once, set vks_serial to 100%."
            )
        fixes = review(run)
        if run.refusals and not run.is_playbook:
            raise Refusal(" ".join(run.refusals))
        # Dry runs change nothing, so they need no batches.
        return {"fixes": fixes, "serial": ["100%"] if run.check_mode or run.refusals else serial}
