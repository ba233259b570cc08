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
  - A guest cluster's context is left out. It is told by its user, C(wcp:SERVER:NAME), where that names another server,
    or where the context is on port 6443 and has neither a namespace nor the server's name.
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
from urllib.parse import urlsplit

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.utils.unsafe_proxy import wrap_var

from ..module_utils._api.kubeconfig import Context, Kubeconfig
from ..module_utils._errors import VksError

GUEST_PORT = 6443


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
            chosen = _one_for_each_supervisor(contexts, self.get_option("exclude"))
        except VksError as error:
            raise AnsibleParserError(str(error)) from None
        inventory.add_group("supervisors")
        for server, context in chosen.items():
            name = re.sub(r"[^A-Za-z0-9.-]+", "_", server.partition("://")[2]).strip("_")
            inventory.add_host(name, group="supervisors")
            inventory.set_variable(name, "vks_context", wrap_var(context.name))
            if files:
                inventory.set_variable(name, "vks_kubeconfig", wrap_var(files))


def _one_for_each_supervisor(contexts: list[Context], exclude: list[str]) -> dict[str, Context]:
    chosen: dict[str, Context] = {}
    # The context without a namespace is the one for the Supervisor as a whole.
    for context in sorted(contexts, key=lambda context: (bool(context.namespace), context.name)):
        if not _is_guest(context) and not any(fnmatchcase(context.name, pattern) for pattern in exclude):
            chosen.setdefault(context.server, context)
    return dict(sorted(chosen.items()))


def _is_guest(context: Context) -> bool:
    login = re.fullmatch(r"wcp:(.+):[^:]+", context.user_name)
    if not login:
        return False
    url = urlsplit(context.server)
    issuer_is_elsewhere = login[1].lower() not in (url.hostname, url.netloc)
    return issuer_is_elsewhere or (url.port == GUEST_PORT and not context.namespace and context.name != url.hostname)
