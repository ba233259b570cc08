# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns a kubeconfig's contexts into the group supervisors."""

from __future__ import annotations

DOCUMENTATION = r"""
name: kubeconfig
author: The vks.remediation authors (!UNKNOWN)
version_added: 1.0.0
short_description: One host for each Supervisor in a kubeconfig
description:
  - Reads a file whose name ends in C(vks.yml) or C(vks.yaml), and contacts no server.
  - Contexts that lead to one server become one host in the group C(supervisors), named after the server,
    with C(vks_context) and C(vks_kubeconfig) set.
  - Guest clusters are left out, as C(kubectl vsphere login) and C(vcf cluster kubeconfig get) write them. So are the second
    address of one login, and VCF Automation's context for an organisation. Each of its namespaces is a host.
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [vks.remediation.kubeconfig]
  kubeconfig:
    description: A path, or paths as in E(KUBECONFIG), relative to the inventory file. By default, what kubectl uses.
    type: str
  exclude:
    description: Globs of context names to leave out, for clusters that are no Supervisors.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
# fleet.vks.yml
plugin: vks.remediation.kubeconfig
kubeconfig: ~/.kube/config
exclude: ["kind-*"]
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin

from ..module_utils._clients.kubeconfig import Kubeconfig
from ..module_utils._util.errors import VksError
from ..plugin_utils._ansible import never_templated
from ..plugin_utils._input.kubeconfig_contexts import one_for_each_supervisor


class InventoryModule(BaseInventoryPlugin):  # type: ignore[misc]
    NAME = "vks.remediation.kubeconfig"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("vks.yml", "vks.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        parts = filter(None, (self.get_option("kubeconfig") or "").split(os.pathsep))
        files = os.pathsep.join(str(Path(path).absolute().parent / Path(part).expanduser()) for part in parts)
        try:
            contexts = (Kubeconfig.load(files) if files else Kubeconfig.ambient()).contexts()
            excluded = {
                each.name for each in contexts for glob in self.get_option("exclude") if fnmatchcase(each.name, glob)
            }
            chosen = one_for_each_supervisor(contexts, excluded)
        except VksError as error:
            raise AnsibleParserError(str(error)) from None
        inventory.add_group("supervisors")
        for server, context in chosen.items():
            name = re.sub(r"[^A-Za-z0-9.-]+", "_", server.partition("://")[2]).strip("_")
            inventory.add_host(name, group="supervisors")
            inventory.set_variable(name, "vks_context", never_templated(context.name))
            if files:
                inventory.set_variable(name, "vks_kubeconfig", never_templated(files))
