# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads and merges kubeconfigs as kubectl does: the first file to set something wins."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .._model.objects import Json
from .._util.documents import parse_document, read_document
from .._util.errors import Refusal
from .._util.text import did_you_mean, listed

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str | None
    cluster: Json
    user: Json
    user_name: str

    @property
    def server(self) -> str:
        return server_url(self.cluster["server"])


def server_url(text: str) -> str:
    """One spelling for each server, so that two can be compared."""
    text = str(text).strip()
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        port = url.port
    except ValueError:
        url = None
    if url is None or url.scheme not in ("http", "https") or not url.hostname or " " in url.netloc:
        raise Refusal(f"{text.rpartition('@')[2]!r} is not a server address such as https://supervisor.example.com.")
    if url.username:
        raise Refusal("The server address holds a user name. Give it as vks_username, with vks_password.")
    host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
    default_port = 443 if url.scheme == "https" else 80
    return f"{url.scheme}://{host}{'' if port in (None, default_port) else f':{port}'}{url.path.rstrip('/')}"


def is_inline(kubeconfig: Any) -> bool:
    return not isinstance(kubeconfig, str) or "\n" in kubeconfig.strip() or kubeconfig.lstrip().startswith("{")


class Kubeconfig:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.file_count = 0
        self.current: str | None = None
        self._entries: dict[str, dict[str, Json]] = {"cluster": {}, "user": {}, "context": {}}

    @classmethod
    def load(cls, source: Any) -> Kubeconfig:
        """From a path, a list of paths as in KUBECONFIG, or the content itself."""
        if is_inline(source):
            config = cls("the inline kubeconfig")
            document = parse_document(source, "The inline kubeconfig") if isinstance(source, str) else source
            config._add(document, Path.cwd())
            return config
        config = cls(f"the kubeconfig {source}")
        for part in filter(None, source.strip().split(os.pathsep)):
            config._add_file(Path(part).expanduser())
        return config

    @classmethod
    def ambient(cls) -> Kubeconfig:
        """What kubectl would use. Like kubectl, this passes over files that are missing."""
        paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
        config = cls(f"the kubeconfig {paths}")
        for part in filter(None, paths.split(os.pathsep)):
            path = Path(part).expanduser()
            if path.is_file() and path.stat().st_size:
                config._add_file(path)
        return config

    def contexts(self) -> list[Context]:
        """Those that lead to a server, the current one first."""
        found = []
        for name, entry in self._entries["context"].items():
            cluster = self._entries["cluster"].get(str(entry.get("cluster")), {})
            if cluster.get("server"):
                user = str(entry.get("user"))
                found.append(Context(name, entry.get("namespace"), cluster, self._entries["user"].get(user, {}), user))
        return sorted(found, key=lambda context: context.name != self.current)

    def context(self, name: str | None) -> Context:
        contexts = {context.name: context for context in self.contexts()}
        name = name or self.current
        if not name:
            raise Refusal(
                f"There is no current context in {self.origin}. Set vks_context to one of: {listed(contexts)}."
            )
        if name not in contexts:
            raise Refusal(
                f"There is no context {name!r} with a server in {self.origin}. "
                f"It has: {listed(contexts) or 'none'}.{did_you_mean(name, contexts)}"
            )
        return contexts[name]

    def _add_file(self, path: Path) -> None:
        self._add(read_document(path, "kubeconfig"), path.absolute().parent)

    def _add(self, document: Any, folder: Path) -> None:
        self.file_count += 1
        try:
            self.current = self.current or str(document.get("current-context") or "")
            for section, entries in self._entries.items():
                for entry in document.get(f"{section}s") or ():
                    entries.setdefault(str(entry["name"]), _anchored(entry.get(section) or {}, folder))
        except (AttributeError, KeyError, TypeError):
            raise Refusal(f"Cannot use {self.origin}: it lacks the lists of named clusters and contexts.") from None


def _anchored(entry: Json, folder: Path) -> Json:
    """Paths in a kubeconfig are relative to its own folder."""
    anchored = entry | {key: str(folder / entry[key]) for key in _FILE_KEYS if entry.get(key)}
    command = (entry.get("exec") or {}).get("command", "")
    if os.sep in command:
        anchored["exec"] = entry["exec"] | {"command": str(folder / command)}
    return anchored
