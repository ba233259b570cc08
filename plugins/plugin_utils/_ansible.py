# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The only file that uses ansible-core's internals. Each function says why no public way serves.

It is loaded before the versions are checked, so it imports only what Python 3.9 can load.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ansible import constants, context
from ansible.inventory.manager import InventoryManager, split_host_pattern
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.splitter import parse_kv
from ansible.utils.unsafe_proxy import wrap_var
from ansible.utils.vars import load_extra_vars


def command_line() -> Mapping[str, Any]:
    """No variable has the playbook's name as it was typed, the vault's options or --start-at-task."""
    arguments: Mapping[str, Any] = context.CLIARGS
    return arguments


def extra_arguments() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each -e with the variables that it sets itself. Once merged, a cut or repeated one cannot be seen."""
    for text in filter(None, command_line().get("extra_vars") or ()):
        yield text, {} if text[0] == "@" else DataLoader().load(text) if text[0] in "[{" else parse_kv(text)


def extra_variable_names() -> list[str]:
    """A variable does not say where it came from."""
    return [str(name) for name in load_extra_vars(DataLoader())]


def setting(name: str) -> Any:
    """The lookup config needs a templar, and cannot be reached from all our plugins."""
    return getattr(constants, name)


def is_default(name: str) -> bool:
    """As setting, for its origin."""
    return bool(constants.config.get_config_value_and_origin(name)[1] == "default")


def pattern_terms(pattern: str) -> list[str]:
    """Ansible only warns of a term that matches no host, and a pattern's grammar has no public parser."""
    return list(split_host_pattern(pattern))


def hosts_matching(groups: Mapping[str, list[str]], pattern: Any, limit: str | None = None) -> list[str]:
    """The lookup inventory_hostnames knows nothing of --limit."""
    inventory = InventoryManager(None, parse=False)
    for group, hosts in groups.items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group=group)
    inventory.subset(limit)
    return [host.name for host in inventory.get_hosts(pattern)]


def loaded_inventories(hostvars: Any) -> list[str]:
    """ansible_inventory_sources also has those that failed to load."""
    return list(map(str, hostvars._inventory._inventory.processed_sources))


def variables_on(action: Any, hostvars: Any, name: str) -> tuple[dict[str, Any], Any]:
    """As the action's task would have them on that host, and a templar for them. hostvars lacks the play's and the role's."""
    task, host = action._task, hostvars._inventory.get_host(name)
    variables = task.get_variable_manager().get_vars(play=task.get_play(), host=host, task=task)
    return variables, action._templar.copy_with_new_env(available_variables=variables)


def environment_of(action: Any) -> dict[str, str]:
    """Ansible applies the keyword environment to modules alone."""
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)
    return {name: str(value) for name, value in environment.items()}


def never_templated(value: Any) -> Any:
    """Before ansible-core 2.19, an inventory plugin's text counts as a template, and nothing public marks it as data."""
    return wrap_var(value)
