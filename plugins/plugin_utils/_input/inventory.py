# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Chooses the hosts of the collection's plays. Where there are none, Ansible would skip every play and report success."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._util.errors import Refusal
from ...module_utils._util.text import did_you_mean, listed
from .._ansible import command_line, hosts_matching, is_default, loaded_inventories, setting

GROUP = "supervisors"
PLAYBOOKS = Path(__file__).resolve().parents[3] / "playbooks"
_EVERY_TASK = {"all", "untagged"}


def fleet_pattern(variables: Mapping[str, Any], chosen: Any) -> Any:
    groups, limit = variables["groups"], variables.get("ansible_limit")
    if chosen and not hosts_matching(groups, chosen):
        raise Refusal(f"vks_hosts is {chosen!r}, which matches no host in the inventory.")
    if not (chosen or groups.get(GROUP)) and set(groups["all"]) - {"localhost"}:
        raise Refusal(f"The inventory has no hosts in the group {GROUP}. Add them, or set vks_hosts.")
    pattern = chosen or (GROUP if groups.get(GROUP) else "localhost")
    if limit and not hosts_matching(groups, pattern, limit):
        hint = did_you_mean(limit, groups["all"]) if groups["all"] else " Name the inventory with -i."
        raise Refusal(f"--limit {limit} leaves no host of {pattern}.{hint}")
    return pattern


def host_pattern(host: str) -> str:
    """Ansible splits a pattern at spaces, commas and colons, and expands wildcards."""
    if re.fullmatch(r"[\w.-]+", host):
        return host
    return "~" + "".join(each if each.isalnum() else f"\\U{ord(each):08x}" for each in host) + "$"


def require_all_tasks() -> None:
    """A playbook of the user's own may import ours under a tag."""
    given = command_line()
    typed = [str(each) for each in given.get("args") or ()]
    if not all(each.startswith("vks.remediation.") or Path(each).resolve().parent == PLAYBOOKS for each in typed):
        return
    for option, leaves_out in (
        ("--tags", not _EVERY_TASK & set(given.get("tags") or ["all"])),
        ("--skip-tags", _EVERY_TASK & set(given.get("skip_tags") or ())),
        ("--start-at-task", given.get("start_at_task")),
    ):
        if leaves_out:
            raise Refusal(f"{option} would leave out the scan or the report. To choose what runs, use vks_checks.")


def inventory_sources(variables: Mapping[str, Any]) -> list[str]:
    """Those that the user gave."""
    default = setting("DEFAULT_HOST_LIST") if is_default("DEFAULT_HOST_LIST") else ()
    return [source for source in variables["ansible_inventory_sources"] if source not in default]


def require_loaded_inventory(variables: Mapping[str, Any]) -> None:
    """Ansible only warns of one that did not load, and goes on with localhost."""
    sources = inventory_sources(variables)
    loaded = loaded_inventories(variables["hostvars"])
    for source in sources:
        if not any(done == source or Path(done).is_relative_to(Path(source).absolute()) for done in loaded):
            raise Refusal(
                f"The inventory {source} did not load: it does not exist, or Ansible's warnings say what is wrong with it."
            )
    if sources and not variables["groups"]["all"] and not variables.get("vks_hosts"):
        raise Refusal(f"The inventory {listed(sources)} has no hosts. Add the Supervisors to the group {GROUP}.")
