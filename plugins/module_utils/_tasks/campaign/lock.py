# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The lock in a campaign's state. It only spares work: what keeps passes apart is the resourceVersion."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ..._model.objects import Json
from ..._util.text import digest

LEASE_SECONDS, LONGEST_LEASE_SECONDS = 600, 4 * 3600
# For the difference between two machines' clocks.
MARGIN_SECONDS = 60


def _birth(pid: int) -> str | None:
    """Tells a living process from any other, on any machine. None where the system does not show that."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return None if fields[0] == "Z" else fields[19]
    return None


def _machine() -> str | None:
    with suppress(OSError):
        return digest([Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())])
    return None


def is_held(lock: Json | None, now: int) -> bool:
    """One whose playbook has died on this machine is free at once."""
    if not lock or lock["until"] <= now:
        return False
    return not (
        lock["machine"] and lock["machine"] == _machine() and _birth(lock["pid"]) != (lock["birth"] or "unborn")
    )


def taken(earlier: Json | None, run_id: str, pid: int, now: int) -> Json:
    """A lease that has run out may have been too short for the hooks, so the next is twice as long."""
    seconds = earlier["seconds"] if earlier else LEASE_SECONDS
    if earlier and earlier["run"] != run_id and earlier["until"] <= now:
        seconds = min(2 * seconds, LONGEST_LEASE_SECONDS)
    return {
        "run": run_id,
        "until": now + seconds,
        "seconds": seconds,
        "machine": _machine(),
        "pid": pid,
        "birth": _birth(pid),
    }
