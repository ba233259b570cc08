# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Opens what vks_snapshot names: a snapshot, kubectl output, logs, or a folder or archive of them. Content decides."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from .._util.errors import Refusal
from .._util.text import decode, listed
from .archives import Unpacker
from .kubectl_dump import API_RESOURCES, KubectlDump, is_kubernetes
from .pasted import describe_refusal, documents_in
from .snapshot_file import FORMAT, SnapshotFile

_RECORD_LINE = re.compile(r"(fetched|taken|namespace) +(\S+)")
_RESOURCE_LINE = re.compile(r"[a-z0-9]+(\.[a-z0-9-]+)*")


def open_saved(location: str, warn: Callable[[str], None] = lambda _message: None) -> SnapshotFile | KubectlDump:
    root = Path(location.strip()).expanduser()
    dump, snapshots = KubectlDump(), []
    with_objects: list[str] = []
    saved_as: set[str] = set()
    resources: set[str] = set()
    unusable: list[Refusal] = []
    for name, origin, data in Unpacker(root).files():
        text = decode(data)
        lines = [line.strip() for line in text.splitlines() if line.strip()] if len(text) < 2**20 else []
        if lines and all(map(_RECORD_LINE.fullmatch, lines)):
            for line in lines:
                dump.note(*line.split())
        elif "namespaces" in lines and all(map(_RESOURCE_LINE.fullmatch, lines)):
            resources.update(lines)
        elif "\0" in text[:1000]:
            unusable.append(Refusal(f"{origin} is damaged, or is neither text nor a tar, zip or gzip file."))
        elif refusal := describe_refusal(text, origin):
            unusable.append(refusal)
        elif documents := documents_in(text, origin):
            saved_as.add(PurePosixPath(name).name)
            for document in documents:
                if isinstance(document, dict) and document.get("format") == FORMAT:
                    snapshots.append(SnapshotFile(document, origin))
                elif is_kubernetes(document):
                    dump.add(document, origin)
                    with_objects.append(name)
                else:
                    raise Refusal(f"{origin} holds YAML or JSON that is no Kubernetes object.")
        elif text.strip():
            dump.logs[name] = text

    if unusable and not (snapshots or with_objects):
        raise unusable[0]
    for refusal in unusable:
        warn(f"Not used: {refusal}")
    if len(snapshots) > 1:
        raise Refusal(f"{root} holds {len(snapshots)} snapshots. Name one file for each Supervisor.")
    if snapshots:
        if with_objects:
            warn(
                f"Not used, since they are of another moment than the snapshot beside them: {listed(dict.fromkeys(with_objects))}. "
                "Give them a run of their own."
            )
        snapshots[0].logs = dump.logs
        return snapshots[0]
    if dump.empty:
        raise Refusal(f"{root} holds no Kubernetes objects and no logs.")
    dump.served = resources if resources and API_RESOURCES in dump.fetched else None
    # A file that was fetched and then not handed over proves nothing.
    dump.fetched &= {name.rpartition(".")[0] for name in saved_as} | saved_as
    return dump
