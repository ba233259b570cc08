# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The command that started this run, as the base of the next one. Credentials are left out."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._clients.kubeconfig import is_inline
from ...module_utils._model.objects import Json
from ...module_utils._options.catalog import OPTIONS
from ...module_utils._util.commands import extra_variable
from ...module_utils._util.masking import masked
from .._ansible import command_line, extra_arguments, setting
from .._input.inventory import PLAYBOOKS
from .._input.variables import PREFIX

# A template that only says where a credential is.
_REFERENCE = re.compile(r"\{\{\s*([\w.]+|lookup\(['\"](ansible\.builtin\.)?(env|file)['\"],[^(){}]*\))\s*\}\}")
_IN_THE_ENVIRONMENT = {
    "vks_password": "K8S_AUTH_PASSWORD",
    "vks_api_key": "K8S_AUTH_API_KEY",
    "vks_vcenter_password": "VMWARE_PASSWORD",
}


@dataclass(frozen=True)
class CommandLine:
    arguments: Mapping[str, Any]
    purpose: str
    # The values of the hosts' credentials, whichever variables they came through.
    secrets: Collection[str] = ()
    # Each -e, and the variables that it sets.
    extra: Collection[tuple[str, Json]] = ()

    @classmethod
    def of_this_run(cls, purpose: str, secrets: Collection[str]) -> CommandLine:
        return cls(command_line(), purpose, secrets, list(extra_arguments()))

    def playbook(self, name: str) -> str:
        """Written as the one of this run was, where that is ours."""
        typed = str(next(iter(self.arguments.get("args") or ()), ""))
        if typed == f"vks.remediation.{self.purpose}":
            return f"vks.remediation.{name}"
        sibling = Path(typed or ".").parent / f"{name}.yml"
        is_ours = sibling.is_file() and sibling.read_bytes() == (PLAYBOOKS / sibling.name).read_bytes()
        return str(sibling if is_ours else PLAYBOOKS / sibling.name)

    def build(self, playbook: str | None, *flags: str, without: Collection[str] = (), **variables: Any) -> str:
        """Without a playbook, it is that of this run. Variables are named without their prefix."""
        playbooks = [self.playbook(playbook)] if playbook else [*self.arguments.get("args", ()), *self._tags()]
        dropped = {PREFIX + name for name in (*without, *variables)}
        parts = [shlex.join(["ansible-playbook", *playbooks, *self._where()])]
        for name, value in self._extra_variables():
            if name is None:
                parts.append(shlex.join(["-e", value]))
            elif name not in dropped and not self._is_secret(name, value):
                parts.append(extra_variable(name, value))
        parts += [extra_variable(PREFIX + name, value) for name, value in variables.items()]
        return " ".join([*parts, *flags])

    def is_inline(self, name: str) -> bool:
        return any(each == PREFIX + name for each, _value in self._extra_variables())

    @property
    def left_out(self) -> list[str]:
        names = dict.fromkeys(name for name, value in self._extra_variables() if name and self._is_secret(name, value))
        return [
            f"{name} (or export {_IN_THE_ENVIRONMENT[name]})" if name in _IN_THE_ENVIRONMENT else name for name in names
        ]

    def _where(self) -> Iterator[str]:
        given = self.arguments
        if list(given.get("inventory") or ()) != list(setting("DEFAULT_HOST_LIST")):
            for source in given.get("inventory") or ():
                yield from ("-i", _shortened(source))
        if given.get("subset"):
            yield from ("--limit", given["subset"])
        if given.get("forks", setting("DEFAULT_FORKS")) != setting("DEFAULT_FORKS"):
            yield from ("-f", str(given["forks"]))
        for key, flag in (("vault_password_files", "--vault-password-file"), ("vault_ids", "--vault-id")):
            for value in given.get(key) or ():
                yield from (flag, _shortened(value))
        if given.get("ask_vault_pass"):
            yield "--ask-vault-pass"

    def _tags(self) -> Iterator[str]:
        for key, flag in (("tags", "--tags"), ("skip_tags", "--skip-tags")):
            if (tags := sorted(self.arguments.get(key) or ())) not in ([], ["all"]):
                yield from (flag, ",".join(tags))

    def _extra_variables(self) -> Iterator[tuple[str | None, Any]]:
        """A file has no name."""
        for text, pairs in self.extra:
            if text.startswith("@"):
                yield None, text
            yield from ((str(name), value) for name, value in pairs.items() if name != "_raw_params")

    def _is_secret(self, name: str, value: Any) -> bool:
        text = str(value)
        if not text or _REFERENCE.fullmatch(text):
            return False
        if name == "vks_kubeconfig" and is_inline(value):
            return True
        if name.removeprefix(PREFIX) in OPTIONS and not name.endswith("proxy"):
            return bool(OPTIONS[name.removeprefix(PREFIX)].no_log)
        is_known = any(secret in text for secret in self.secrets)
        return is_known or masked(f"{name}={text}") != f"{name}={text}"


def _shortened(path: str) -> str:
    """Ansible has made it absolute."""
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path
