# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A task's logins to vCenters. The hosts of a run take turns, so that a refused one is sent only once."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Any

from ..._util.documents import read_document
from ..._util.errors import LoginError, VksError
from ..._util.files import replace_json
from ..._util.text import digest
from ..login_turns import LoginTurns
from ..target import Target
from .client import LoginExpired, VCenterClient


class Logins:
    def __init__(self) -> None:
        self._clients: dict[str, VCenterClient] = {}
        self._failures: dict[str, VksError] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Logins:
        return self

    def __exit__(self, *_exception: object) -> None:
        for client in self._clients.values():
            with suppress(VksError):
                client.log_out()

    def request(self, target: Target, connect_timeout: int, turns: LoginTurns, *request: Any) -> Any:
        try:
            return self._logged_in(target, connect_timeout, turns).request(*request)
        except LoginExpired:
            return self._logged_in(target, connect_timeout, turns).request(*request)

    def _logged_in(self, target: Target, connect_timeout: int, turns: LoginTurns) -> VCenterClient:
        key = digest(vars(target))
        with self._lock:
            if key in self._failures:
                raise self._failures[key]
            if key not in self._clients:
                self._clients[key] = VCenterClient(target, connect_timeout)
            client = self._clients[key]
            try:
                if not client.is_logged_in:
                    _log_in_in_turn(client, turns)
            except VksError as error:
                self._failures[key] = error
                raise
            return client


def _log_in_in_turn(client: VCenterClient, turns: LoginTurns) -> None:
    outage, asked = turns.folder / f"vcenter-{digest(client.server)}.json", time.time()
    with turns.to_log_in(client.target.user):
        # Hosts that queued behind a time-out need not each wait for one of their own.
        if outage.exists() and (noted := read_document(outage, "note"))["time"] >= asked:
            raise LoginError(noted["message"])
        try:
            client.log_in()
        except LoginError:
            raise  # Its password, or its certificate, which another host may have been told to trust.
        except VksError as error:
            replace_json(outage, {"schema_version": 1, "message": str(error), "time": time.time()})
            raise
