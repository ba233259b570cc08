# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One step of a campaign's pass, in the controller's own process."""

from __future__ import annotations

import getpass
import os
from functools import partial
from pathlib import Path

from ..module_utils._clients.vcenter.logins import Logins
from ..module_utils._model.objects import Json
from ..module_utils._options.catalog import spec_of
from ..module_utils._options.parsing import words
from ..module_utils._runs.campaign_pass import hand_on
from ..module_utils._runs.folder import Run
from ..module_utils._tasks.campaign.on_each_host import CAMPAIGN, act_task, observe_task
from ..module_utils._tasks.campaign.once import Steps
from ..module_utils._tasks.session import Session
from ..module_utils._util.errors import Refusal
from ..module_utils._util.text import did_you_mean, one_line
from ..plugin_utils._actions.heartbeat import heartbeat
from ..plugin_utils._actions.run import RunAction, become_the_task, checked_options
from ..plugin_utils._input.errors import input_errors_in
from ..plugin_utils._input.module_options import known_to_the_controller, options_for
from ..plugin_utils._input.variables import Variables

STEPS = ("open", "observe", "decide", "hook", "confirm", "act", "save", "close")


class ActionModule(RunAction):
    OPTIONS = {
        "step": {"type": "str", "required": True, "choices": list(STEPS)},
        "run_dir": {"type": "path", "required": True},
        "call": {"type": "dict"},
        "error": {"type": "str"},
    }

    def work(self, options: Json, task_vars: Json) -> Json:
        run, step, host = Run.open(Path(options["run_dir"])), options["step"], str(task_vars["inventory_hostname"])
        if step == "hook":
            error = None if options["error"] is None else one_line(options["error"]) or "It failed."
            hand_on(run, host, "hooks", {key: options["call"][key] for key in ("hook", "subject")} | {"error": error})
            return {}
        become_the_task(self)
        with Logins() as logins:
            if step in ("observe", "act"):
                session = self._session(run, logins, host, Variables(task_vars, self._templar))
                with heartbeat({"name": host, "run_dir": str(run.path)}, task_vars, "at work"):
                    (observe_task if step == "observe" else act_task)(session)
                return {"changed": session.changed}
            return self._once(step, run, logins, host, task_vars)

    def _once(self, step: str, run: Run, logins: Logins, host: str, task_vars: Json) -> Json:
        def session_on(name: str) -> Session:
            if name not in task_vars["hostvars"]:
                raise Refusal(
                    f"vks_campaign: state.supervisor is {name}, which the inventory lacks.{did_you_mean(name, run.hosts)}"
                )
            return self._session(run, logins, name, self.variables_of(name, task_vars))

        by = task_vars.get("awx_user_name") or (
            f"AWX job {task_vars['awx_job_id']}" if "awx_job_id" in task_vars else getpass.getuser()
        )
        by += f" in workflow job {task_vars['awx_workflow_job_id']}" if "awx_workflow_job_id" in task_vars else ""
        steps = Steps(run, session_on, str(by), os.getppid())
        steps.step(partial(self._open, steps, run, task_vars) if step == "open" else getattr(steps, step))
        hooks = steps.cluster_hooks() if step == "decide" else steps.event_hooks(host) if step == "save" else {}
        is_news = steps.current.has_saved and step == "decide" and steps.current.command is not None
        return {
            "changed": is_news,
            "goes_on": steps.current.mode != "idle",
            "hooks": hooks,
            "acting": steps.acting_hosts(),
        }

    def _open(self, steps: Steps, run: Run, task_vars: Json) -> None:
        fleet = [self.variables_of(host, task_vars) for host in run.hosts]
        given = fleet[0].options(("campaign", "command", "plan", "require_plan", "plan_max_age", "clusters"))
        if any(each.options(("campaign", "command")) != fleet[0].options(("campaign", "command")) for each in fleet):
            raise Refusal("vks_campaign or vks_command differs between hosts. Set it for the whole fleet.")
        errors = list(dict.fromkeys(error for each in fleet for error in input_errors_in(each)))
        steps.open(given, errors)

    def _session(self, run: Run, logins: Logins, host: str, variables: Variables) -> Session:
        given = {
            name: value
            for name, value in options_for(CAMPAIGN, variables).items()
            if name not in ("plan", "require_plan")
        }
        if " ".join(words(variables.value("command"))).lower() == "skip":
            given.pop("clusters", None)
        if given.get("snapshot"):
            raise Refusal("A campaign needs the Supervisors themselves. Leave vks_snapshot unset.")
        options = checked_options(spec_of(CAMPAIGN), given | {"name": host})
        return Session(options | known_to_the_controller(given), run.check_mode, logins, run)
