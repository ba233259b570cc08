# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Opens the folder of a new run."""

from __future__ import annotations

import difflib

from ansible.utils.vars import load_extra_vars

from ..module_utils._errors import Refusal
from ..module_utils._model.objects import Json
from ..module_utils._options import SPECS
from ..module_utils._run.folder import Run
from ..module_utils._run.session import under_awx
from ..plugin_utils._action import RunAction

_VARIABLES = {name for spec in SPECS.values() for name in spec} | {"hosts", "serial", "wait_for_upgrade", "planned"}


def _refuse_misspelt(extra_vars: Json) -> None:
    """vks_cluster for vks_clusters would quietly widen a run to every cluster."""
    given = {name.removeprefix("vks_") for name in map(str, extra_vars) if name.startswith("vks_")}
    for name in sorted(given - _VARIABLES):
        for close in difflib.get_close_matches(name, _VARIABLES - given, n=1, cutoff=0.85):
            raise Refusal(f"There is no variable vks_{name}. Did you mean vks_{close}?")


class ActionModule(RunAction):
    OPTIONS = {
        "output_dir": {"type": "path"},
        "ticket": {"type": "str"},
        "purpose": {
            "type": "str",
            "default": "roles",
            "choices": ["roles", "remediate", "preflight", "restore", "collect"],
        },
    }

    def work(self, options: Json, task_vars: Json) -> Json:
        if options["purpose"] != "roles":
            _refuse_misspelt(load_extra_vars(self._loader))
        run = Run.start(
            options["output_dir"],
            purpose=options["purpose"],
            # Either can be set without the other: the first by the keyword, the second by --check.
            check_mode=bool(self._task.check_mode or task_vars.get("ansible_check_mode")),
            hosts=[str(host) for host in task_vars["ansible_play_batch"]],
            ticket=options["ticket"] or None,
            under_awx=under_awx() or "awx_job_id" in task_vars or "tower_job_id" in task_vars,
        )
        return {"run_dir": str(run.path), "run_id": run.run_id, "hosts": run.hosts}
