# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One Kubernetes API server: its login, its answers and its errors."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

from ..._model.objects import Json, dig
from ..._util.errors import ApiError, LoginError, Unreachable
from ..._util.text import lasting, one_line, stamp, utc_now
from ..credentials import Credentials, bearer, from_user
from ..deadline import Deadline
from ..login_turns import LoginRefused, LoginTurns
from ..target import Target
from ..transport import Headers, Transport, json_of

# Sent with POST, and change nothing.
_QUESTIONS = ("/selfsubjectaccessreviews", "/selfsubjectreviews")
_LOG_IN_AGAIN = "Log in again, or set vks_username and vks_password."


def only_metadata(shape: str) -> Json:
    # No fallback to plain JSON is offered, so a Secret's data cannot come back.
    return {"Accept": f"application/json;as={shape};g=meta.k8s.io;v=v1"}


class Client(Transport):
    def __init__(
        self, target: Target, connect_timeout: float, deadline: Deadline | None = None, turns: LoginTurns | None = None
    ) -> None:
        super().__init__(target, connect_timeout, deadline)
        self._logs_in, self._turns = "password" in target.user, turns
        self._can_renew = not {"password", "exec", "tokenFile"}.isdisjoint(target.user)
        self._renewing = threading.Lock()
        if self._logs_in:
            self._use(Credentials())
        self._authenticate()

    def _authenticate(self) -> None:
        if not self._logs_in:
            self._use(self._in_time(partial(from_user, self.target.user, self.server)))
            return
        self._require_connection()
        with self._turns.to_log_in(self.target.user) if self._turns else nullcontext():
            self.credentials = bearer(self.log_in()["session_id"])

    def _renewed(self, refused: Credentials) -> bool:
        """Several reads may meet the end of one login."""
        with self._renewing:
            if self.credentials is refused and self._can_renew:
                # If the server refuses the new login too, or the password, no other will help.
                self._can_renew = False
                self._authenticate()
            return self.credentials is not refused

    def request(
        self,
        method: str,
        path: str,
        query: Json | None = None,
        body: Any = None,
        headers: Json | None = None,
        warn: Callable[[str], None] = lambda _warning: None,
    ) -> Json:
        changes_nothing = method == "GET" or "dryRun" in (query or {}) or path.endswith(_QUESTIONS)
        url = f"{path}?{urlencode(query)}" if query else path
        extra = [*(headers or {}).items(), *self.target.impersonation]
        used = self.credentials
        response = self._send(method, url, body, [*self._authorization(), *extra], changes_nothing)
        if response.status == 401 and self._renewed(used):
            response = self._send(method, url, body, [*self._authorization(), *extra], changes_nothing)
            self._can_renew = response.status != 401
        if response.status == 401:
            expires = self.credentials.expires
            cause = f"expired at {stamp(expires)}" if expires and expires < utc_now() else "has expired or is wrong"
            raise LoginError(f"{self.server} refused the credentials (HTTP 401): the login {cause}. {_LOG_IN_AGAIN}")
        for header in response.headers.getlist("Warning"):
            for text in re.findall(r'"((?:[^"\\]|\\.)*)"', header):
                warn(self._scrubbed(re.sub(r"\\(.)", r"\1", text)))
        answer = json_of(response)
        if not 200 <= response.status < 300:
            message = dig(answer, "message") or response.reason
            raise ApiError(response.status, self._scrubbed(message), dig(answer, "details", "name"))
        if not isinstance(answer, dict):
            raise ApiError(502, "the answer is not a Kubernetes API server's JSON")
        return answer

    def require_login_for(self, seconds: int) -> None:
        """A fix or an upgrade should not lose its login halfway."""
        expires = self.credentials.expires
        if expires and not self._can_renew and (expires - utc_now()).total_seconds() < seconds:
            raise LoginError(
                f"The login expires at {stamp(expires)}, and this may take {lasting(seconds)}. {_LOG_IN_AGAIN}"
            )

    def identity(self) -> str | None:
        """Who the server takes us for. One before Kubernetes 1.27 does not say."""
        for version in ("v1", "v1beta1"):
            with suppress(ApiError, Unreachable):
                review = self.request("POST", f"/apis/authentication.k8s.io/{version}/selfsubjectreviews", body={})
                return one_line(dig(review, "status", "userInfo", "username") or "") or None
        return None

    def uid(self) -> str | None:
        """The same under every address of this server."""
        with suppress(ApiError, Unreachable):
            return str(self.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"])
        return None

    def own_namespaces(self) -> list[str]:
        """The namespaces that this user was given, for users who may not list them."""
        names = set(self.target.namespaces)
        if self._logs_in:
            workloads = json_of(self._send("GET", "/wcp/workloads", None, self._basic_auth(), None))
            if isinstance(workloads, list):
                names.update(filter(None, (dig(entry, "namespace") for entry in workloads)))
        return sorted(names)

    def lines(self, path: str, prefix: str) -> list[str]:
        """Of a text answer."""
        response = self._send(
            "GET", path, None, [*self._authorization(), *self.target.impersonation, ("Accept", "text/plain")], True
        )
        if response.status != 200:
            raise ApiError(response.status, self._scrubbed(dig(json_of(response), "message") or response.reason))
        return [
            one_line(line.decode(errors="replace"))
            for line in re.findall(rb"\n(%s.*)" % re.escape(prefix.encode()), b"\n" + response.data)
        ]

    def log_in(self, guest: Json | None = None) -> Json:
        # Sent once, whatever comes back: single sign-on locks an account after a few refusals.
        response = self._send("POST", "/wcp/login", guest, self._basic_auth(), None)
        reply: Json = json_of(response)
        if response.status == 200 and dig(reply, "session_id"):
            return reply
        if response.status == 429 or response.status >= 500:
            raise Unreachable(
                f"{self.server}/wcp/login is not in service (HTTP {response.status}). The password was not judged."
            )
        refusal = (
            f"{self.server}/wcp/login refused the login of {self.target.user['username']} (HTTP {response.status})."
        )
        if guest:
            raise LoginError(f"{refusal} It was not tried again. That user needs a role on the namespace.")
        if response.status in (401, 403):
            raise LoginRefused(
                f"{refusal} It was not tried again, on any Supervisor. Check the user name and the password."
            )
        raise LoginError(f"{refusal} It was not tried again. Check that the address is a Supervisor's, on port 443.")

    def _authorization(self) -> Headers:
        return [("Authorization", f"Bearer {self.credentials.token}")] if self.credentials.token else []
