# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The ConfigMap that holds a campaign's state. Each write names the resourceVersion that it replaces."""

from __future__ import annotations

from .._clients.kubernetes.discovery import Endpoint
from .._model import kinds
from .._model.objects import OUR_PREFIX, dig
from .._sources.live import LiveSource
from .._util.errors import ApiError, Refusal, Unreachable

ENDPOINT = Endpoint("", "v1", "configmaps")
KEY = "state.json.gz"
_MERGE = {"Content-Type": "application/merge-patch+json"}
# A ConfigMap holds 1 MiB.
MOST_BYTES = 1_000_000


class Conflict(Refusal):
    """Someone else has written it since it was read."""


class CampaignStore:
    def __init__(self, source: LiveSource, namespace: str, campaign: str, dry_run: bool) -> None:
        self._source, self._namespace, self._campaign, self._dry_run = source, namespace, campaign, dry_run
        self._name = f"vks-campaign-{campaign}"

    def __str__(self) -> str:
        return f"ConfigMap {self._namespace}/{self._name}"

    def load(self) -> tuple[str, str | None]:
        """Its content in base64 and its resourceVersion, which is None where it does not exist."""
        raw = self._source.get_raw(kinds.CONFIG_MAP, self._namespace, self._name)
        return str(dig(raw, "binaryData", KEY) or ""), dig(raw, "metadata", "resourceVersion")

    def save(self, content: str, summary: str, version: str | None) -> str | None:
        """Returns the new resourceVersion."""
        if len(content) * 3 // 4 > MOST_BYTES:
            raise Refusal(f"The campaign's state no longer fits {self}. Take a stage out of the file, and replan.")
        meta = {"name": self._name, "labels": {f"{OUR_PREFIX}campaign": self._campaign}, "resourceVersion": version}
        body = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": meta,
            "data": {"summary": summary},
            "binaryData": {KEY: content},
        }
        method, path = (
            ("PATCH", ENDPOINT.path(self._namespace, self._name))
            if version
            else ("POST", ENDPOINT.path(self._namespace))
        )
        query = {"fieldManager": "vks.remediation"} | ({"dryRun": "All"} if self._dry_run else {})
        try:
            answer = self._source.client.request(method, path, query, body, _MERGE if version else None)
        except (ApiError, Unreachable) as error:
            status = getattr(error, "status", 500)
            if status == 409:
                raise Conflict(f"{self} has been changed by another pass.") from None
            # The reply may have been lost.
            if status >= 500 and (stored := self.load())[0] == content:
                return stored[1]
            advice = (
                " The namespace must exist, and this user needs create, get and patch on its ConfigMaps, as in rbac/remediate.yml."
                * (status < 500)
            )
            raise Refusal(f"Cannot write {self}: {error}.{advice}") from None
        return version if self._dry_run else str(answer["metadata"]["resourceVersion"])
