# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""HTTP to one server: TLS, proxies, time-outs and bounded retries."""

from __future__ import annotations

import base64
import json
import re
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from .._model.objects import Json
from .._model.snapshot import PARALLEL_READS
from .._util.deps import HTTPHeaderDict, urllib3
from .._util.errors import LoginError, Refusal, Unreachable
from .._util.text import one_line
from .credentials import Credentials, as_pipe
from .deadline import Deadline
from .target import Target

T = TypeVar("T")
Headers = list[tuple[str, str]]
RETRIES = 4
BACKOFF_SECONDS = 0.25
# The most that an API server asks for.
LONGEST_RETRY_AFTER = 32
READ_TIMEOUT = 60
LONGEST_REQUEST = 300
_USUAL_HEADERS = (
    ("Accept", "application/json"),
    ("Accept-Encoding", "gzip"),
    ("Content-Type", "application/json"),
    ("User-Agent", "vks.remediation"),
)


class Transport:
    IF_NAME_DIFFERS = "Set vks_tls_server_name to a name that the certificate has."
    IF_NOT_SIGNED = "Set vks_ca_cert to the certificate of the authority that signed it."

    def __init__(self, target: Target, connect_timeout: float, deadline: Deadline | None = None) -> None:
        self.deadline = deadline
        self.target = target
        self.server = target.server
        self._connect_timeout = connect_timeout
        self._has_answered = False
        self._pool: Any

    def _basic_auth(self) -> Headers:
        pair = f"{self.target.user['username']}:{self.target.user['password']}"
        return [("Authorization", "Basic " + base64.b64encode(pair.encode()).decode())]

    def _require_connection(self) -> None:
        """Before a login waits its turn, so that a server that is down keeps no other waiting."""
        url = urlsplit(self.target.proxy or self.server)
        address = url.hostname, url.port or (443 if url.scheme == "https" else 80)
        try:
            self._in_time(lambda: socket.create_connection(address, self._connect_timeout).close())
        except OSError as error:
            raise self._explained(error) from None

    def _in_time(self, work: Callable[[], T]) -> T:
        """Socket time-outs alone never end an answer that trickles."""
        limit = Deadline(LONGEST_REQUEST, f"No whole answer from {self.server} within {LONGEST_REQUEST} s.")
        return (self.deadline or limit).bound(work)

    def _send(self, method: str, url: str, body: Any, headers: Headers, changes_nothing: bool | None) -> Any:
        """With changes_nothing None the request is sent exactly once."""
        # Until the first answer, a server that accepts and then stays silent costs one short time-out too.
        read_timeout = READ_TIMEOUT if self._has_answered else self._connect_timeout
        given = {name for name, _value in headers}
        send = partial(
            self._pool.request_encode_url,
            method,
            self.server + url,
            body=None if body is None else json.dumps(body).encode(),
            headers=HTTPHeaderDict([*headers, *(pair for pair in _USUAL_HEADERS if pair[0] not in given)]),
            timeout=urllib3.Timeout(connect=self._connect_timeout, read=read_timeout),
            retries=False if changes_nothing is None else self._retry_policy(changes_nothing, "continue=" in url),
            redirect=False,
        )
        try:
            response = self._in_time(send)
        except urllib3.exceptions.HTTPError as error:
            raise self._explained(getattr(error, "reason", None) or error) from None
        self._has_answered = True
        return response

    def _retry_policy(self, changes_nothing: bool, later_page: bool) -> Any:
        class BoundedRetry(urllib3.Retry):
            RETRY_AFTER_STATUS_CODES = frozenset({429})

            def parse_retry_after(self, retry_after: str) -> float:
                return min(super().parse_retry_after(retry_after), LONGEST_RETRY_AFTER)

        # A write is repeated only after 429, which says that it did not run. The executor settles any other doubt.
        resends = 2 if changes_nothing and self._has_answered else 0
        # An expired page stays expired: its list has to start again.
        passing = (429, 500, 502, 503, 504, *(() if later_page else (410,)))
        return BoundedRetry(
            total=RETRIES,
            connect=resends,
            read=resends,
            other=resends,
            allowed_methods=None,
            status_forcelist=passing if changes_nothing else (429,),
            backoff_factor=BACKOFF_SECONDS,
            raise_on_status=False,
        )

    def _explained(self, cause: Any) -> Exception:
        text = self._scrubbed(cause)
        if "Fingerprints did not match" in text:
            return LoginError(
                f"The TLS certificate of {self.server} is not the one in vks_cert_fingerprint. "
                "If it was renewed, read the inventory again with --flush-cache."
            )
        if "CERTIFICATE_VERIFY_FAILED" not in text and "doesn't match" not in text:
            through = " through the proxy" if self.target.proxy else ""
            reason = "timed out" if "timed out" in text else re.split(r"[>)]: ", text)[-1]
            return Unreachable(f"No answer from {self.server}{through}: {reason}")
        advice = self.IF_NAME_DIFFERS if "match" in text else self.IF_NOT_SIGNED
        return LoginError(f"The TLS certificate of {self.server} is not trusted: {text}. {advice}")

    def _scrubbed(self, text: object) -> str:
        line = str(text)
        return one_line(line.replace(self.credentials.token, "********") if self.credentials.token else line)

    def _use(self, credentials: Credentials) -> None:
        self.credentials = credentials
        target = self.target
        arguments: Json = {"maxsize": 4 * PARALLEL_READS}
        if self.server.startswith("https:"):
            arguments |= {"ssl_context": self._tls_context(), "server_hostname": target.tls_server_name}
            if target.fingerprint:
                arguments |= {"cert_reqs": "CERT_NONE", "assert_fingerprint": target.fingerprint}
            elif not target.verify:
                arguments["cert_reqs"] = "CERT_NONE"
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if not target.proxy:
            self._pool = urllib3.PoolManager(**arguments)
            return
        proxy = urlsplit(target.proxy)
        if proxy.scheme not in ("http", "https"):
            raise Refusal(f"The proxy's scheme is {proxy.scheme}; only http and https proxies are supported.")
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}" if proxy.username else None
        self._pool = urllib3.ProxyManager(
            f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}",
            proxy_headers=urllib3.make_headers(proxy_basic_auth=login),
            **arguments,
        )

    def _tls_context(self) -> ssl.SSLContext:
        target = self.target
        try:
            context = ssl.create_default_context(cafile=target.ca_file, cadata=target.ca_data)
        except (OSError, TypeError) as error:
            raise Refusal(f"Cannot load the CA certificate {target.ca_file or 'in the kubeconfig'}: {error}") from None
        # Python 3.13 turned this on. It refuses authorities that kubectl takes, such as one without a key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if target.fingerprint or not target.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        try:
            if self.credentials.pem:
                with as_pipe(self.credentials.pem) as certificate, as_pipe(self.credentials.pem) as key:
                    context.load_cert_chain(certificate, key, password="")
            elif self.credentials.cert_file:
                context.load_cert_chain(self.credentials.cert_file, self.credentials.key_file, password="")
        except OSError as error:
            raise Refusal(f"Cannot load the client certificate and its key: {error}") from None
        return context


def json_of(response: Any) -> Any:
    try:
        return json.loads(response.data)
    except ValueError:
        return None
