# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A module's options, from one host's variables and its play."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.utils.vars import load_extra_vars

from ...module_utils._model.objects import Json
from ...module_utils._options.catalog import options_of
from .errors import slips_in
from .variables import Variables


def options_for(module: str, variables: Variables, loader: Any) -> Json:
    host, run = variables.raw.get("inventory_hostname"), variables.raw.get("__vks_run") or {}
    from_the_play = {
        "name": host,
        "dry_run": variables.is_dry_run,
        "run_dir": run.get("run_dir") if host in run.get("hosts", ()) else None,
        "batch": variables.raw.get("ansible_play_batch"),
        # Relative paths mean what they meant in the shell. A module would start in the playbook's folder.
        "working_dir": str(Path.cwd()),
        "slips": slips_in(variables, load_extra_vars(loader)) or None,
    }
    taken = options_of(module)
    return variables.options(taken) | {
        name: value for name, value in from_the_play.items() if name in taken and value is not None
    }
