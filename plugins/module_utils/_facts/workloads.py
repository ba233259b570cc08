# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of a guest's workloads are not ready. All nodes can be ready while an application is down."""

from __future__ import annotations

from .._model import guest_kinds
from .._model.objects import Obj
from .._model.snapshot import Snapshot
from .._util.text import digest


def unready_workloads(guest: Snapshot) -> dict[str, Obj]:
    """By a short digest, since a campaign remembers them."""
    return {
        digest(str(obj))[:6]: obj for kind in guest_kinds.WORKLOADS for obj in guest.all(kind) if not _is_ready(obj)
    }


def _is_ready(obj: Obj) -> bool:
    if obj.kind == guest_kinds.DAEMON_SET:
        wanted, ready = obj.at("status", "desiredNumberScheduled"), obj.at("status", "numberAvailable")
    else:
        wanted, ready = obj.at("spec", "replicas"), obj.at("status", "readyReplicas")
    return obj.terminating or bool((ready or 0) >= (wanted or 0))
