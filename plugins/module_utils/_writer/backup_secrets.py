# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The form of backups that are kept in Secrets on the Supervisor, where they outlive an AWX job."""

from __future__ import annotations

import base64
import gzip
import json
import zlib

from .._clients.kubernetes.client import Client, only_metadata
from .._clients.kubernetes.discovery import Endpoint
from .._model.objects import OUR_PREFIX, Json, dig
from .._model.steps import RecordedWrite
from .._util.documents import check_version
from .._util.errors import ApiError, Refusal, Unknown
from .._util.text import digest
from .journal import SCHEMA_VERSION

ENDPOINT = Endpoint("", "v1", "secrets")
RUN_LABEL = OUR_PREFIX + "run"
CHECK_LABEL = OUR_PREFIX + "check"
TYPE = OUR_PREFIX + "backup"
KEY = "backup.json.gz"


def secret_for(intent: Json, raw: Json) -> Json:
    content = gzip.compress(json.dumps(intent | {"object": raw}).encode())
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": TYPE,
        "immutable": True,
        "metadata": {
            "name": f"backup-{intent['run_id']}-{digest(intent)}",
            "labels": {RUN_LABEL: intent["run_id"], CHECK_LABEL: intent["check"]},
        },
        "data": {KEY: base64.b64encode(content).decode()},
    }


def read_backups(client: Client, namespace: str, label: str, value: str) -> list[RecordedWrite]:
    """Selects by our label and type, so that no other Secret's data is asked for."""
    query = {"labelSelector": f"{label}={value}", "fieldSelector": f"type={TYPE}"}
    try:
        secrets = client.request("GET", ENDPOINT.path(namespace), query).get("items") or ()
    except ApiError as error:
        raise Unknown(f"Cannot list the backup Secrets in {namespace}: {error}", error.status == 403) from None
    return sorted(map(_unpack, secrets), key=lambda recorded: str(recorded.intent["time"]))


def run_ids(client: Client, namespace: str) -> set[str]:
    query = {"labelSelector": RUN_LABEL, "fieldSelector": f"type={TYPE}"}
    try:
        found = client.request(
            "GET", ENDPOINT.path(namespace), query, headers=only_metadata("PartialObjectMetadataList")
        )
    except ApiError:
        return set()
    return {secret["metadata"]["labels"][RUN_LABEL] for secret in found.get("items") or ()}


def _unpack(secret: Json) -> RecordedWrite:
    origin = f"The backup Secret {secret['metadata']['name']}"
    try:
        intent = json.loads(gzip.decompress(base64.b64decode(dig(secret, "data", KEY) or "")))
    except (EOFError, OSError, ValueError, zlib.error):
        raise Refusal(f"{origin} is damaged: it does not hold compressed JSON.") from None
    check_version(intent, SCHEMA_VERSION, origin)
    raw = intent.pop("object", None)
    if not secret["metadata"]["name"].endswith(digest(intent)):
        raise Refusal(f"{origin} is damaged: its content does not fit its name.")
    return RecordedWrite(intent, raw)
