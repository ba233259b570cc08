# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When a MachineHealthCheck will replace a node that does not come up."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from .._model import kinds
from .._model.fields import node_name
from .._model.objects import Obj
from .._model.snapshot import Snapshot

DEFAULT_STARTUP_SECONDS = 600
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


def replaced_at(snapshot: Snapshot, cluster: Obj, machine: Obj) -> datetime | None:
    """None where none is about to."""
    if machine.kind != kinds.MACHINE or machine.terminating or not machine.created:
        return None
    if machine.condition("OwnerRemediated").get("reason") == "WaitingForRemediation":
        return snapshot.now
    for check in snapshot.of_cluster(kinds.HEALTH_CHECK, cluster) if not node_name(machine) else ():
        may_act = not check.paused and check.condition("RemediationAllowed").get("status") != "False"
        if may_act and machine.name in (check.at("status", "targets") or ()):
            due = machine.created + timedelta(seconds=_startup_seconds(check))
            return due if due > snapshot.now else None
    return None


def _startup_seconds(check: Obj) -> float:
    seconds, text = check.at("spec", "checks", "nodeStartupTimeoutSeconds"), check.at("spec", "nodeStartupTimeout")
    if text is not None:
        return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(r"([\d.]+)([hms])", str(text)))
    return DEFAULT_STARTUP_SECONDS if seconds is None else float(seconds)
