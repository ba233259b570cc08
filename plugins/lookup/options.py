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
  - Also passes on each input error, such as an unknown name or an empty scope, so that it stops a real run.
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

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._model.objects import Json
from ..module_utils._util.errors import VksError
from ..plugin_utils._input.module_options import options_for
from ..plugin_utils._input.variables import Variables


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Json | None = None, **kwargs: Any) -> list[Json]:
        try:
            return [options_for(module, Variables(variables or {}, self._templar)) for module in terms]
        except VksError as error:
            raise AnsibleLookupError(str(error)) from None
