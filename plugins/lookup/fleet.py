# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Chooses the hosts and batches of the collection's plays."""

from __future__ import annotations

DOCUMENTATION = r"""
name: fleet
author: The vks.remediation authors (!UNKNOWN)
version_added: 1.0.0
short_description: The hosts and batch sizes for this collection's playbooks
description:
  - Gives a play's C(hosts) or C(serial). The playbooks use this.
options:
  _terms:
    description:
      - V(all) is the pattern in C(vks_hosts), else the group C(supervisors), else C(localhost) where the inventory has no other host.
      - V(to_fix) is the hosts on which the scan found something to fix, and V(serial) the sizes of their batches.
      - V(upgrading) is the hosts that run the role C(cluster_upgrade) just now.
      - V(due), followed by a check's id, says whether that fix has to run on the current host.
      - V(is_set), followed by a variable's name without C(vks_), says whether it, or a survey's answer for it, is set and not false.
      - V(too_old) is a message if this Ansible or its Python cannot run the collection, and otherwise empty.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Scan the fleet
  hosts: "{{ lookup('vks.remediation.fleet', 'all') }}"
  gather_facts: false
  roles:
    - vks.remediation.diagnose
"""

RETURN = r"""
_raw:
  description: A host pattern, a list of batch sizes, or a truth value.
  type: list
  elements: raw
"""

import gc
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase
from ansible.release import __version__ as ansible_version

# This runs before the first task, so it imports only what an old Python can load.
from ..module_utils._util.errors import Refusal, VksError
from ..plugin_utils._input.inventory import fleet_pattern, host_pattern, require_all_tasks

if TYPE_CHECKING:
    from ..module_utils._model.objects import Json

NOBODY = "!all"
OLDEST_ANSIBLE = (2, 16)
OLDEST_PYTHON = (3, 10)


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Json | None = None, **kwargs: Any) -> list[Any]:
        try:
            return [self._answer(terms, variables or {})]
        except VksError as error:
            raise AnsibleLookupError(str(error)) from None

    def _answer(self, terms: list[str], variables: Json) -> Any:
        if terms == ["too_old"]:
            return _too_old()
        if terms[0] == "due":
            return _is_due(terms[1], variables)
        if terms[0] == "is_set":
            from ..plugin_utils._input.variables import Variables

            return bool(Variables(variables, self._templar).value(terms[1]))
        if terms == ["all"]:
            require_all_tasks()
            # A play starts. Its tasks are forks, whose garbage collector would walk, and so copy, all that is loaded.
            gc.freeze()
            # Ansible does not flush, so through a pipe a long wait would show nothing.
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(line_buffering=True)
            return fleet_pattern(variables, self._templar.template(variables.get("vks_hosts")))
        hostvars = variables.get("hostvars", {})
        if terms == ["upgrading"]:
            return [host for host in variables["ansible_play_batch"] if hostvars[host].get("__vks_upgrading")]
        hosts = [*variables.get("groups", {}).get("all", ()), "localhost"] if "hostvars" in variables else []
        review: Json = next((found for host in hosts if (found := hostvars[host].get("__vks_review"))), {})
        if terms == ["to_fix"]:
            return [host_pattern(host) for host in review.get("fixes") or ()] or [NOBODY]
        if terms == ["serial"]:
            return list(review.get("serial") or ["100%"])
        raise AnsibleLookupError(f"Expected all, to_fix, serial, too_old, or due and a check, not {terms}.")


def _too_old() -> str:
    python = sys.version_info[:2]
    if tuple(map(int, ansible_version.split(".")[:2])) >= OLDEST_ANSIBLE and python >= OLDEST_PYTHON:
        return ""
    return (
        f"vks.remediation needs ansible-core 2.16 and Python 3.10 or later. This is ansible-core {ansible_version} on "
        f"Python {python[0]}.{python[1]}. In AWX, use the execution environment from awx/execution-environment.yml."
    )


def _is_due(check: str, variables: Json) -> bool:
    if message := _too_old():
        raise Refusal(message)
    from ..module_utils._runs.folder import Run

    fixes = variables.get("__vks_review", {}).get("fixes")
    if fixes is None or check in fixes.get(variables["inventory_hostname"], ()):
        return True
    return Run.open(Path(variables["__vks_run"]["run_dir"])).is_over
