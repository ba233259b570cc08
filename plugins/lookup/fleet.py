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
  description: A host pattern, or a list of batch sizes.
  type: list
  elements: raw
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.loader import lookup_loader
from ansible.plugins.lookup import LookupBase

from ..module_utils._model.objects import Json

NOBODY = "!all"


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Json | None = None, **kwargs: Any) -> list[Any]:
        variables = variables or {}
        if terms == ["all"]:
            return [self._pattern(variables)]
        hostvars = variables.get("hostvars", {})
        hosts = [*variables.get("groups", {}).get("all", ()), "localhost"] if "hostvars" in variables else []
        review: Json = next((found for host in hosts if (found := hostvars[host].get("__vks_review"))), {})
        if terms == ["to_fix"]:
            return [list(review.get("fixes") or [NOBODY])]
        if terms == ["serial"]:
            return [list(review.get("serial") or ["100%"])]
        raise AnsibleLookupError(f"Expected all, to_fix or serial, not {terms}.")

    def _pattern(self, variables: Json) -> Any:
        groups = variables.get("groups") or {}
        if pattern := self._templar.template(variables.get("vks_hosts")):
            matcher = lookup_loader.get(
                "ansible.builtin.inventory_hostnames", loader=self._loader, templar=self._templar
            )
            if pattern != "localhost" and not matcher.run([pattern], variables):
                raise AnsibleLookupError(f"vks_hosts is {pattern!r}, which matches no host in the inventory.")
            return pattern
        if groups.get("supervisors"):
            return "supervisors"
        # Ansible would skip every play and report success.
        if set(groups.get("all", ())) - {"localhost"}:
            raise AnsibleLookupError("The inventory has no hosts in the group supervisors. Add them, or set vks_hosts.")
        return "localhost"
