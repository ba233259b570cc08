# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Chooses the hosts of the collection's plays. Where there are none, Ansible would skip every play and report success."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.inventory.manager import InventoryManager

from ..module_utils._errors import Refusal
from ..module_utils._text import did_you_mean, listed

GROUP = "supervisors"


def hosts_matching(variables: Mapping[str, Any], pattern: Any, limit: str | None = None) -> list[str]:
    """Before the first play, only the variable groups shows the inventory."""
    inventory = InventoryManager(None, parse=False)
    for group, hosts in variables["groups"].items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group=group)
    inventory.subset(limit)
    return [host.name for host in inventory.get_hosts(pattern)]


def fleet_pattern(variables: Mapping[str, Any], chosen: Any) -> Any:
    groups, limit = variables["groups"], variables.get("ansible_limit")
    if chosen and not hosts_matching(variables, chosen):
        raise Refusal(f"vks_hosts is {chosen!r}, which matches no host in the inventory.")
    if not (chosen or groups.get(GROUP)) and set(groups["all"]) - {"localhost"}:
        raise Refusal(f"The inventory has no hosts in the group {GROUP}. Add them, or set vks_hosts.")
    pattern = chosen or (GROUP if groups.get(GROUP) else "localhost")
    if limit and not hosts_matching(variables, pattern, limit):
        hint = did_you_mean(limit, groups["all"]) if groups["all"] else " Name the inventory with -i."
        raise Refusal(f"--limit {limit} leaves no host of {pattern}.{hint}")
    return pattern


def inventory_sources(variables: Mapping[str, Any]) -> list[str]:
    """Those that the user gave."""
    default, origin = constants.config.get_config_value_and_origin("DEFAULT_HOST_LIST")
    return [source for source in variables["ansible_inventory_sources"] if origin != "default" or source not in default]


def require_loaded_inventory(variables: Mapping[str, Any]) -> None:
    """Ansible only warns of one that did not load, and goes on with localhost."""
    sources = inventory_sources(variables)
    # No variable says which sources were parsed.
    loaded = list(map(str, variables["hostvars"]._inventory._inventory.processed_sources))
    for source in sources:
        if not any(done == source or Path(done).is_relative_to(Path(source).absolute()) for done in loaded):
            raise Refusal(
                f"The inventory {source} did not load: it does not exist, or Ansible's warnings say what is wrong with it."
            )
    if sources and not variables["groups"]["all"] and not variables.get("vks_hosts"):
        raise Refusal(f"The inventory {listed(sources)} has no hosts. Add the Supervisors to the group {GROUP}.")
