# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a journal's entry is about, and the gate that all undoing shares."""

from __future__ import annotations

from ..._judging.check import halted
from ..._model import kinds
from ..._model.diagnosis import Diagnosis, Obstacle
from ..._model.objects import Json
from ..._model.snapshot import Snapshot

ID = "restore"


def finding_for(intent: Json, summary: str, *key: str) -> Diagnosis:
    return Diagnosis(
        check=ID,
        key=(*intent["finding"].split("/"), *key),
        severity="warning",
        summary=summary,
        namespace=intent["namespace"],
        cluster=intent["cluster"],
        aliases=(intent["finding"],),
    )


def kind_of(reference: Json) -> kinds.Kind:
    return kinds.kind_for(kinds.group_of(reference["apiVersion"]), reference["kind"])


def cluster_halted(snapshot: Snapshot, intent: Json) -> list[Obstacle]:
    cluster = snapshot.get(kinds.CLUSTER, intent["namespace"], intent["cluster"]) if intent["cluster"] else None
    return halted(cluster) if cluster else []
