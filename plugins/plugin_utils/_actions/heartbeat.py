# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Shows that a long task is alive. A module cannot print, so the controller reads its lines in the run's log."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...module_utils._model.objects import Json
from ...module_utils._util.text import one_line
from .run import show

FIRST_AFTER = 10
THEN_EVERY = 30


@contextmanager
def heartbeat(options: Json, task_vars: Json, doing: str) -> Iterator[None]:
    host, run_dir = str(options.get("name") or task_vars.get("inventory_hostname")), options.get("run_dir")
    log = Path(run_dir or "") / "run.log"
    start, started, ended = (
        log.stat().st_size if run_dir and log.exists() else None,
        time.monotonic(),
        threading.Event(),
    )

    def beat() -> None:
        pause = FIRST_AFTER
        while not ended.wait(pause):
            latest = _latest(log, start, host) if start is not None else None
            show(one_line(f"[{host}] {time.monotonic() - started:.0f} s: {latest or f'still {doing}'}", 300))
            pause = THEN_EVERY

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _latest(log: Path, start: int, host: str) -> str | None:
    with suppress(OSError), log.open("rb") as file:
        file.seek(start)
        entries = (line.partition(" ")[2] for line in reversed(file.read().decode(errors="replace").splitlines()))
        return next((entry[len(host) + 1 :] for entry in entries if entry.startswith(f"{host} ")), None)
    return None
