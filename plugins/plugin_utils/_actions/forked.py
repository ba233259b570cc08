# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A module's work in a copy of the controller, which has the code loaded. Packing and compiling it takes seconds."""

from __future__ import annotations

import multiprocessing
import signal
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection

from ...module_utils._model.objects import Json
from .._ansible import setting


def let_ansible_remove_temporary_files() -> None:
    """The kubernetes package removes an exec plugin's key in atexit, which a forked process never runs."""
    tempfile.tempdir = setting("DEFAULT_LOCAL_TMP")


def _as_child(work: Callable[[], Json], receiver: Connection, sender: Connection) -> None:
    receiver.close()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    let_ansible_remove_temporary_files()
    sender.send(work())


class Forked:
    """A process of its own, so that its death fails one task and not the playbook."""

    def __init__(self, work: Callable[[], Json]) -> None:
        context = multiprocessing.get_context("fork")
        self._receiver, sender = context.Pipe(duplex=False)
        self._child = context.Process(target=_as_child, args=(work, self._receiver, sender))
        self._child.start()
        sender.close()

    def result(self) -> Json:
        try:
            result: Json = self._receiver.recv()
        except EOFError:
            self._child.join()
            return {"changed": False, "failed": True, "msg": f"The task died with exit code {self._child.exitcode}."}
        return result
