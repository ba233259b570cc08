# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A limit on the time that a server may take, whatever it does with the connection."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from .._util.errors import Unreachable

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float, message: str) -> None:
        self._end = time.monotonic() + seconds
        self.message = message
        self.was_missed = False

    def share(self, part: float, message: str) -> Deadline:
        """Of the time that is left."""
        return Deadline((self._end - time.monotonic()) * part, message)

    def bound(self, work: Callable[[], T]) -> T:
        """A blocked read cannot be interrupted, so it runs in a thread that is left behind."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        if (left := self._end - time.monotonic()) > 0:
            threading.Thread(target=run, daemon=True).start()
            if wait([future], left).done:
                return future.result()
        self.was_missed = True
        raise Unreachable(self.message)
