# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A module's options, from one host's variables and its play."""

from __future__ import annotations

from pathlib import Path

from ...module_utils._model.objects import Json
from ...module_utils._options.catalog import INTERNAL, OPTIONS, empty_inputs, options_of
from .._ansible import setting
from .errors import input_errors_in, retyped
from .variables import PREFIX, Variables


def options_for(module: str, variables: Variables) -> Json:
    host, run = variables.raw.get("inventory_hostname"), variables.raw.get("__vks_run") or {}
    from_the_play = {
        "name": host,
        "dry_run": variables.is_dry_run,
        "run_dir": run.get("run_dir") if host in run.get("hosts", ()) else None,
        INTERNAL: {
            # A failed fix on a host outside these holds this one back.
            "batch": list(variables.raw.get("ansible_play_batch") or ()),
            # Relative paths mean what they meant in the shell. A module would start in the playbook's folder.
            "working_dir": str(Path.cwd()),
            "input_errors": input_errors_in(variables),
        },
    }
    return variables.options(options_of(module)) | {
        name: value for name, value in from_the_play.items() if value is not None
    }


def known_to_the_controller(arguments: Json, variables: Variables | None = None) -> Json:
    """What a task needs beyond its arguments, also where a play calls the module itself and passes it no variable."""
    known: Json = dict(arguments.get(INTERNAL) or {})
    # All tasks of one ansible-playbook share it, so that a refused password is sent once.
    known["scratch_dir"] = setting("DEFAULT_LOCAL_TMP")
    # A module cannot tell null from an option that was left out.
    empty = {name: value for name, value in arguments.items() if name in OPTIONS and value is None}
    if variables and variables.value("dry_run"):
        known["dry_run"] = True
    elif variables and f"{PREFIX}dry_run" in variables.raw and variables.value("dry_run") is None:
        empty["dry_run"] = None
    known["input_errors"] = [
        *known.get("input_errors", ()),
        *empty_inputs(empty).values(),
        *retyped(arguments.get("ticket")),
    ]
    return known
