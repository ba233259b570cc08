# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns a kubeconfig's user into a token or a client certificate."""

from __future__ import annotations

import base64
import json
import logging
import logging.handlers
from dataclasses import dataclass, field
from datetime import datetime, timezone

from .._errors import LoginError, Refusal
from .._model.objects import Json
from .._text import one_line


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(default=None, repr=False)
    cert_file: str | None = None
    key_file: str | None = None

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


def from_user(user: Json, server: str) -> Credentials:
    if not user:
        raise Refusal(f"No credentials for {server}. Log in with kubectl, or set vks_username and vks_password.")
    if list(user) == ["token"]:
        return bearer(user["token"])  # The usual case, spared the third of a second that the import below takes.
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
