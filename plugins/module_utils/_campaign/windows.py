# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When upgrades may start: a stage's windows, less the freezes."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .spec import Spec, Window

NEVER = 2**40
# An estimate that is longer than a window must not keep a cluster out for ever.
MOST_OF_A_WINDOW = 0.75
_DAY = 86400
_LOOK_AHEAD_DAYS = 21


class Opening(NamedTuple):
    """The time in which one upgrade may be started."""

    first: int
    last: int


class Calendar:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._spans = functools.cache(self._open_spans)

    def opening(self, stage: int, supervisor: str, after: int, needs: int) -> Opening:
        """The next one that leaves that many seconds before its window closes."""
        while after < NEVER:
            for start, end, length in self._spans(stage, supervisor, after // _DAY):
                last = end - max(1, min(needs, int(length * MOST_OF_A_WINDOW)))
                if after <= last:
                    return Opening(max(start, after), last)
            # All that was looked at is frozen.
            after = after + _LOOK_AHEAD_DAYS * _DAY if self.windows(stage, supervisor) else NEVER
        return Opening(NEVER, NEVER)

    def is_frozen(self, now: int) -> bool:
        return any(start <= now < end for start, end in self._spec.freezes)

    def windows(self, stage: int, supervisor: str) -> list[Window]:
        return [window for window in self._spec.stages[stage].windows if window.covers(supervisor)]

    def _open_spans(self, stage: int, supervisor: str, day: int) -> list[tuple[int, int, int]]:
        """Each with the length that it has without freezes."""
        spans: list[tuple[int, int]] = [] if self._spec.stages[stage].windows else [(0, NEVER)]
        for start, end in sorted(span for window in self.windows(stage, supervisor) for span in _spans_of(window, day)):
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        whole = [(start, end, end - start) for start, end in spans]
        for begins, ends in self._spec.freezes:
            parts = (
                part
                for start, end, length in whole
                for part in ((start, min(end, begins), length), (max(start, ends), end, length))
            )
            whole = [part for part in parts if part[0] < part[1]]
        return whole


def _spans_of(window: Window, day: int) -> Iterator[tuple[int, int]]:
    """By the clock on the wall, so a night is an hour shorter or longer when daylight saving time changes."""
    today = datetime.fromtimestamp(day * _DAY, ZoneInfo(window.zone)).replace(hour=0, minute=0, second=0)
    for midnight in (today + timedelta(days=offset) for offset in range(-2, _LOOK_AHEAD_DAYS + 2)):
        if midnight.weekday() in window.days:
            yield (
                int((midnight + timedelta(minutes=window.start)).timestamp()),
                int((midnight + timedelta(minutes=window.closes)).timestamp()),
            )
