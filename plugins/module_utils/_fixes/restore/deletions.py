# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Creates a deleted object again, from its backup."""

from __future__ import annotations

import copy
from collections.abc import Iterator

from ..._judging.check import Reversal, halted
from ..._model.diagnosis import Diagnosis, Obstacle, Undo
from ..._model.objects import OUR_PREFIX, Json, Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import RecordedWrite, Write
from ..._util.text import digest
from .subject import cluster_halted, finding_for, kind_of

_SET_BY_THE_SERVER = (
    "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
    "deletionGracePeriodSeconds", "managedFields", "finalizers",
)  # fmt: skip


def recreation(snapshot: Snapshot, entry: RecordedWrite, reversal: Reversal) -> Diagnosis | None:
    if entry.backup is None:
        return None
    old = Obj(kind_of(entry.backup), entry.backup)
    found = snapshot.get(old.kind, old.namespace, old.name)
    if found and not found.terminating:
        return None
    finding = finding_for(entry.intent, f"Run {entry.intent['run_id']} deleted {old}.", old.kind.name, old.name)
    if old.kind in reversal.never_again:
        finding.severity, finding.next_steps = "info", [reversal.never_again[old.kind]]
        return finding
    obstacles = halted(found) if found else [*cluster_halted(snapshot, entry.intent), *_owners(snapshot, old)]
    if obstacles:
        return finding.stand_back(obstacles, "It cannot be created again now. Its backup stays.")
    finding.summary += " Creating it again brings the fault back."
    finding.evidence = ["It gets a new UID. Nodes that went with it stay gone."]
    finding.at_stake = [[old.uid, digest(old.raw.get("spec"))]]
    denied = ("VKS lets only its own controllers create some kinds. The backup stays.",)
    finding.steps = [Write("create", Obj(old.kind, _as_new(old.raw)), f"Create {old} again", if_denied=denied)]
    finding.undo = Undo(False, "Run the fix again to delete it.")
    return finding


def _owners(snapshot: Snapshot, obj: Obj) -> Iterator[Obstacle]:
    for reference in obj.owners:
        owner = snapshot.get(kind_of(reference), obj.namespace, reference["name"])
        if owner is None or not owner.is_target_of(reference):
            fact = (
                f"Its owner {reference['kind']} {reference['name']} is gone, so the garbage collector would delete it."
            )
            yield Obstacle(fact, f"Do without {obj}: what it belonged to no longer exists.")
        else:
            yield from halted(owner)


def _as_new(raw: Json) -> Json:
    body = {key: value for key, value in copy.deepcopy(raw).items() if key != "status"}
    meta = body["metadata"] = {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER}
    meta["annotations"] = {
        key: value for key, value in meta.get("annotations", {}).items() if not key.startswith(OUR_PREFIX)
    }
    return body
