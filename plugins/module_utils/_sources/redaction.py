# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes out of an object whatever could be a credential, before it goes into a snapshot."""

from __future__ import annotations

import copy
import hmac
import json
import re
import secrets
from typing import Any

from .._checks import known_errors, supervisor_controllers, vm_operator
from .._model import kinds
from .._model.objects import LAST_APPLIED, OUR_PREFIX, Json, Obj, dig

REDACTED = "<redacted>"
# Fields whose values are free-form, and so may hold anything.
_OPAQUE_KEYS = frozenset({"values", "vmMetadata", "kubeadmConfigSpec", "variables"})
_SECRET_KEY = re.compile(
    "passw|passphrase|secret(?!name)|token|credential|private.?key|api.?key|access.?key", re.IGNORECASE
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+@")
_KEPT_ANNOTATIONS = re.compile(
    rf"{re.escape(OUR_PREFIX)}|ncp/subnet-|([a-z.]+\.)?clusters?\.x-k8s\.io/(?!kubeadm-cluster-configuration)|{re.escape(LAST_APPLIED)}"
)
_RELEASE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*---v\d[a-z0-9.-]*")


class Redactor:
    def __init__(self) -> None:
        # Thrown away with this object. Equal values get equal masks, and no mask can be guessed at.
        self._key = secrets.token_bytes(32)

    def keeps(self, obj: Obj) -> bool:
        if obj.kind == kinds.EVENT:
            return any(pattern.search(str(obj.at("message"))) for pattern in known_errors.PATTERNS.values())
        return obj.kind != kinds.DEPLOYMENT or supervisor_controllers.hosts_controllers(obj.namespace)

    def redacted(self, obj: Obj) -> Json:
        raw = copy.deepcopy(obj.raw)
        if obj.kind.metadata_only:
            raw = {key: raw[key] for key in ("apiVersion", "kind", "metadata")}
        if (obj.kind, obj.namespace, obj.name) == (kinds.CONFIG_MAP, vm_operator.NAMESPACE, vm_operator.CONFIG_NAME):
            raw["data"] = {key: value for key, value in (obj.at("data") or {}).items() if key == "nameservers"}
        if obj.kind == kinds.DEPLOYMENT and dig(raw, "spec", "template"):
            raw["spec"]["template"].pop("spec", None)
        if obj.kind == kinds.VM:
            (raw.get("spec") or {}).pop("bootstrap", None)
        cleaned: Json = self._clean(raw)
        return cleaned

    def _clean(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._clean_field(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._clean(item) for item in value]
        return _URL_LOGIN.sub(f"{REDACTED}@", value) if isinstance(value, str) and "@" in value else value

    def _clean_field(self, key: str, value: Any) -> Any:
        if key in ("labels", "matchLabels", "matchExpressions"):
            return value
        if key == "annotations" and isinstance(value, dict):
            return {name: text if _is_harmless(name) else self._mask(text) for name, text in value.items()}
        return self._mask(value) if key in _OPAQUE_KEYS or _SECRET_KEY.search(key) else self._clean(value)

    def _mask(self, value: Any) -> Any:
        """Keeps the mappings, so that two control planes differ in the same paths as before."""
        if isinstance(value, dict):
            return {key: self._mask(item) for key, item in value.items()}
        if value in (None, []):
            return value
        text = json.dumps(value, sort_keys=True)
        # A ClusterAddon may name its release anywhere, and that must still show.
        releases = "".join(f" {name}" for name in _RELEASE_NAME.findall(text)) if "---v" in text else ""
        return f"{REDACTED} {hmac.new(self._key, text.encode(), 'sha256').hexdigest()[:16]}{releases}"


def _is_harmless(name: str) -> bool:
    return bool(_KEPT_ANNOTATIONS.match(name)) or name.endswith("/restartedAt")
