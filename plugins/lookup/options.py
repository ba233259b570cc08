# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Maps the vks_* variables to a module's options."""

from __future__ import annotations

DOCUMENTATION = r"""
name: options
author: The vks.remediation authors (!UNKNOWN)
version_added: 1.0.0
short_description: The options of one of this collection's modules, from the current host's variables
description:
  - Takes each option C(x) of the module from the variable C(vks_x). The roles use this.
  - An empty variable, such as an unanswered survey question, counts as not set.
options:
  _terms:
    description: The module's short name.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Scan with the host's variables
  vks.remediation.supervisor_info:
  module_defaults:
    vks.remediation.supervisor_info: "{{ lookup('vks.remediation.options', 'supervisor_info') }}"
"""

RETURN = r"""
_raw:
  description: The options.
  type: list
  elements: dict
"""

from pathlib import Path
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..module_utils._model.objects import Json
from ..module_utils._options import SPECS


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Json | None = None, **kwargs: Any) -> list[Json]:
        variables = variables or {}

        def value(name: str) -> Any:
            found = self._templar.template(variables[name]) if name in variables else None
            return None if isinstance(found, str) and not found.strip() else found

        host, run = variables.get("inventory_hostname"), variables.get("__vks_run") or {}
        from_the_play = {
            "name": host,
            "dry_run": variables.get("ansible_check_mode"),
            "run_dir": run.get("run_dir") if host in run.get("hosts", ()) else None,
            "batch": variables.get("ansible_play_batch"),
            # Relative paths mean what they meant in the shell. A module would start in the playbook's folder.
            "working_dir": str(Path.cwd()),
            "plan": value("vks_plan") or value("vks_planned"),
        }
        options = (
            {name: from_the_play[name] if name in from_the_play else value(f"vks_{name}") for name in SPECS[module]}
            for module in terms
        )
        return [{name: found for name, found in each.items() if found is not None} for each in options]
