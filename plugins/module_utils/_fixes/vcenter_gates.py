# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a write in vCenter needs beforehand, and the wait that follows it."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.vcenter.state import LOOK_THERE, match_obstacle, messages_of, status_text
from .._model import vcenter
from .._model.diagnosis import Obstacle
from .._model.snapshot import Snapshot
from .._model.steps import Wait, Write
from .._util.errors import Refusal
from .._util.text import listed, one_line

NO_DRY_RUN = "vCenter has no dry run, so --check tries neither this write nor the privilege Namespaces.Manage."


def against_writing(snapshot: Snapshot) -> list[Obstacle]:
    supervisor = vcenter.supervisor(snapshot)
    if supervisor is None:
        return [match_obstacle(snapshot)]
    return [] if vcenter.is_running(supervisor) else [Obstacle(f"{status_text(supervisor)}.", LOOK_THERE)]


def until_applied(write: Write) -> Wait:
    """Also compares all that the write was not meant to change."""
    before, (change,) = write.target, write.changes

    def pending(snapshot: Snapshot) -> str | None:
        supervisor = vcenter.supervisor(snapshot)
        now = supervisor if before.kind == vcenter.SUPERVISOR else snapshot.get(before.kind, "", before.name)
        if supervisor is None or now is None:
            raise Refusal(f"vCenter no longer shows {before}.")
        if others := list(_differences(before.raw["spec"], now.raw["spec"], ("spec",), change.path)):
            raise Refusal(f"More has changed in vCenter than was sent. Set it back there: {listed(others)}.")
        if supervisor.at("status", "config_status") == "ERROR":
            raise Refusal(f"{status_text(supervisor)} after the change. {' '.join(messages_of(supervisor)[:3])}")
        return None if vcenter.is_running(supervisor) else f"{status_text(supervisor)}."

    return Wait(before, "Wait until vCenter has applied it, and compare the rest", pending, if_timed_out=(LOOK_THERE,))


def _differences(old: object, new: object, path: tuple[str, ...], meant: tuple[str, ...]) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), (*path, key), meant)
    elif path != meant and (old or new) and old != new:
        yield one_line(f"{'.'.join(path[1:])} was {old} and is {new}", 500)
