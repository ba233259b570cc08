# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns a kubeconfig's user into a token or a client certificate."""

from __future__ import annotations

import base64
import json
import logging
import logging.handlers
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone

from .._model.objects import Json
from .._util.errors import LoginError, Refusal
from .._util.text import one_line

_PEM_KEYS = ("client-certificate-data", "client-key-data")
_PIPE_BUFFER = 16384


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(default=None, repr=False)
    cert_file: str | None = None
    key_file: str | None = None
    # A certificate and its key, as PEM.
    pem: bytes | None = field(default=None, repr=False)

    @property
    def expires(self) -> datetime | None:
        """Known only for a JWT."""
        try:
            claims = json.loads(base64.urlsafe_b64decode((self.token or "").split(".")[1] + "=="))
            return datetime.fromtimestamp(claims["exp"], timezone.utc)
        except (LookupError, OverflowError, TypeError, ValueError):
            return None


def bearer(token: object) -> Credentials:
    text = str(token).strip().removeprefix("Bearer ").strip()
    if not (text.isascii() and text.isprintable()):
        raise Refusal("The token holds a line break or another character that no token has. Paste it again.")
    return Credentials(token=text)


def _in_memory(user: Json) -> Credentials:
    try:
        return Credentials(pem=b"\n".join(base64.b64decode(user[key]) for key in _PEM_KEYS))
    except (TypeError, ValueError):
        raise Refusal("The kubeconfig's client certificate or key is not valid base64.") from None


@contextmanager
def as_pipe(content: bytes) -> Iterator[str]:
    """OpenSSL takes a key only by a path. A pipe has one, and puts nothing on a disk."""
    if len(content) > _PIPE_BUFFER:
        raise Refusal(f"The client certificate and its key are larger than {_PIPE_BUFFER} bytes.")
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(content)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)


def from_user(user: Json, server: str) -> Credentials:
    if not user:
        raise Refusal(f"No credentials for {server}. Log in with kubectl, or set vks_username and vks_password.")
    if list(user) == ["token"]:
        return bearer(user["token"])  # The usual case, spared the third of a second that the import below takes.
    if set(user) == set(_PEM_KEYS):
        return _in_memory(user)  # The loader below would write them to files.
    try:
        from kubernetes.client import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader
    except ImportError:
        raise Refusal("Client certificates and exec plugins need the Python package kubernetes.") from None

    document = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": server}}],
        "users": [{"name": "it", "user": user}],
    }
    configuration = Configuration()
    # The loader only logs a failed exec plugin, and would then let us go on as nobody.
    logged = logging.handlers.BufferingHandler(capacity=100)
    logging.getLogger().addHandler(logged)
    try:
        KubeConfigLoader(document).load_and_set(configuration)
    except Exception as error:
        raise LoginError(f"Cannot load the credentials for {server}: {one_line(error)}") from None
    finally:
        logging.getLogger().removeHandler(logged)

    # The key's name differs between releases of the client.
    header = next(iter(configuration.api_key.values()), None)
    if not header and not configuration.cert_file:
        cause = "; ".join(one_line(record.getMessage()) for record in logged.buffer) or "it has none"
        raise LoginError(f"The kubeconfig's user gave no credentials for {server}: {cause}")
    return Credentials(bearer(header).token if header else None, configuration.cert_file, configuration.key_file)
