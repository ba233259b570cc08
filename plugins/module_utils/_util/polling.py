# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one loop that waits for something on a server."""

from __future__ import annotations

import time
from collections.abc import Callable

UPGRADE_PAUSES = (1, 15)


def grace_for(stuck_after: int) -> int:
    """The seconds that a cluster gets to show that it moves, before it can count as stalled."""
    return min(stuck_after, 900)


def poll(outstanding: Callable[[], str | None], seconds: float, pauses: tuple[float, float] = (0.1, 5)) -> str | None:
    """Asks, with pauses that grow from the first length to the second. Returns what is outstanding when time is up."""
    deadline, (pause, longest) = time.monotonic() + seconds, pauses
    while (answer := outstanding()) is not None and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, longest)
    return answer
