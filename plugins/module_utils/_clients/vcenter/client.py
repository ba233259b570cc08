# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""vCenter's REST API, under one login."""

from __future__ import annotations

import json
import time
from typing import Any
from urllib.parse import quote

from ..._model.objects import dig
from ..._util.errors import ApiError, Unreachable
from ..credentials import Credentials, bearer
from ..deadline import Deadline
from ..login_turns import LoginRefused
from ..target import Target
from ..transport import Transport, json_of

SESSION = "/api/session"
# vCenter ends a login that has been idle, as one is while a wave of an upgrade rolls.
MAY_EXPIRE_AFTER = 60
LONGEST_REQUEST = 60


def management(*parts: str) -> str:
    return "/api/vcenter/namespace-management/" + "/".join(quote(part, safe="") for part in parts)


def namespace_path(name: str, version: str = "") -> str:
    return "/".join(filter(None, ["/api/vcenter/namespaces/instances", version, quote(name, safe="")]))


class VCenterClient(Transport):
    IF_NAME_DIFFERS = "Give the vCenter by the name that its certificate has."
    IF_NOT_SIGNED = (
        "Set vks_vcenter_ca_cert, and ca_cert in an inventory's file, to its root certificate. "
        "vCenter offers that at /certs/download.zip."
    )

    def __init__(self, target: Target, connect_timeout: float) -> None:
        super().__init__(target, connect_timeout)
        self._use(Credentials())
        self._last_used = 0.0

    @property
    def is_logged_in(self) -> bool:
        return self.credentials.token is not None

    def log_in(self) -> None:
        response = self._exchange("POST", SESSION, None, self._basic_auth(), None)
        token = json_of(response)
        if response.status in (401, 403):
            raise LoginRefused(
                f"The vCenter {self.server} refused the login of {self.target.user['username']} (HTTP {response.status}). "
                "It was not tried again. Check the user name, with its domain, and the password."
            )
        if not 200 <= response.status < 300:
            raise ApiError(response.status, self._message(response))
        if not (token and isinstance(token, str)):
            raise ApiError(502, "the answer to the login is not a vCenter's")
        self.credentials, self._last_used = bearer(token), time.monotonic()

    def log_out(self) -> None:
        if self.is_logged_in:
            try:
                # Ending a login twice does no harm, so this may be repeated.
                self._exchange("DELETE", SESSION, None, self._session(), True)
            finally:
                self.credentials = Credentials()

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """Keys come back in lower case, since vCenter's releases spell them differently."""
        was_idle = time.monotonic() - self._last_used > MAY_EXPIRE_AFTER
        response = self._exchange(method, path, body, self._session(), method == "GET")
        if response.status == 401 and was_idle:
            self.credentials = Credentials()
            raise LoginExpired
        self._last_used = time.monotonic()
        if not 200 <= response.status < 300:
            raise ApiError(response.status, self._message(response))
        if method != "GET":
            return None
        try:
            return json.loads(response.data, object_hook=lambda item: {key.lower(): item[key] for key in item})
        except ValueError:
            raise ApiError(502, "the answer is not a vCenter's JSON") from None

    def _exchange(self, *request: Any) -> Any:
        limit = Deadline(LONGEST_REQUEST, f"No whole answer from {self.server} within {LONGEST_REQUEST} s.")
        return limit.bound(lambda: self._send(*request))

    def _session(self) -> list[tuple[str, str]]:
        return [("vmware-api-session-id", str(self.credentials.token))]

    def _message(self, response: Any) -> str:
        answer = json_of(response)
        messages = dig(answer, "messages")
        parts = [dig(each, "default_message") for each in messages] if isinstance(messages, list) else []
        text = ": ".join(map(str, filter(None, [dig(answer, "error_type"), *parts]))) or str(response.reason)
        for secret in (self._basic_auth()[0][1].split()[1], str(self.target.user["password"])):
            text = text.replace(secret, "********")
        return self._scrubbed(text)


class LoginExpired(Unreachable):
    """The request did not run."""
