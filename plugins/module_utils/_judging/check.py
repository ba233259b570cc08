# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a check is. All that generic code has to know about a particular one is declared here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from .._model.diagnosis import Diagnosis, Obstacle, Outlook
from .._model.kinds import CLUSTER, Kind
from .._model.objects import Json, Obj
from .._model.snapshot import Snapshot, Source
from .._model.steps import Change, Path, Step
from .._options.settings import Settings
from .._util.errors import Unknown, reading

# A judge yields an Unknown, where it could raise one, to go on with what it can still see.
Judge = Callable[[Snapshot, Settings], Iterable[Diagnosis | Unknown]]


@dataclass(frozen=True)
class Prospect:
    """An upgrade that is being considered."""

    snapshot: Snapshot
    cluster: Obj
    # The release's version. None where none fits.
    release: str | None


def blockers_stall(diagnosis: Diagnosis, _prospect: Prospect) -> Outlook:
    return "stalls" if diagnosis.severity == "blocker" else None


@dataclass(frozen=True)
class Underway:
    """A fix that is being carried out."""

    diagnosis: Diagnosis
    # The ids of the check's earlier findings in this task that did not get fixed.
    left_alone: frozenset[str]


@dataclass(frozen=True)
class Revert:
    """Fields of one object that a restore is about to write back."""

    target: Obj
    changes: list[Change]
    written: datetime | None
    # References to all the objects that the fix wrote to.
    touched: list[Json]


@dataclass(frozen=True)
class Reversal:
    """What restore has to know to undo this check's fixes."""

    # Said of every patch that goes back.
    brings_back: str = "This brings the fault back."
    obstacles: Callable[[Snapshot, Settings, Revert], Iterable[Obstacle]] = lambda _snapshot, _settings, _revert: ()
    # In place of the one patch. It is asked also when no field is left to change, and may raise Blocked.
    steps: Callable[[Snapshot, Obj, list[Change]], list[Step]] | None = None
    # Fields that the fix writes only to keep its own place.
    bookkeeping: tuple[Path, ...] = ()
    # Kinds that are never created again, each with the reason.
    never_again: Mapping[Kind, str] = field(default_factory=dict)
    # Kinds whose patches cannot be undone, each with the reason.
    impossible: Mapping[Kind, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Saving:
    """What a snapshot has to keep for this check, of all that it would leave out or mask."""

    # Asked for the kinds that are saved only on demand.
    wants: Callable[[Obj], bool] = lambda _obj: False
    data_keys: Callable[[Obj], tuple[str, ...]] = lambda _obj: ()
    annotation_prefixes: tuple[str, ...] = ()
    # Annotations that hold a label selector.
    selector_annotations: tuple[str, ...] = ()
    # Matches that stay readable inside a masked value.
    visible: re.Pattern[str] | None = None
    # Reads that an offline run makes only with certain options.
    also_read: Callable[[Snapshot], object] = lambda _snapshot: None


@dataclass(frozen=True)
class Check:
    id: str
    judge: Judge
    # Read ahead, in parallel. The check does not apply where the first is not served. It may ask for more.
    kinds: tuple[Kind, ...]
    applies: Callable[[Snapshot], bool] | None = None
    # Where this is false, the check is left out of the report altogether.
    is_wanted: Callable[[Source, Settings], bool] = lambda _source, _settings: True
    # Reading that other checks gain from, done before any of them judges.
    read_ahead: Callable[[Snapshot, Settings], object] | None = None
    # Checks whose blocker on the same cluster is the likelier cause of what this one sees.
    symptom_of: tuple[str, ...] = ()
    # Yields what has become of one finding. Without it, the judge is asked about the finding's cluster.
    revisit: Callable[[Snapshot, Settings, Underway], Iterable[Diagnosis | Unknown]] | None = None
    # Its evidence about a cluster carries no other cluster's label, except what it reads with within() or all().
    needs_one_cluster: bool = False
    outlook: Callable[[Diagnosis, Prospect], Outlook] = blockers_stall
    reversal: Reversal = Reversal()
    saving: Saving = Saving()
    # The clusters, as namespace/cluster, that its options name, each with the pool that they name, if any.
    named: Callable[[Settings], Iterable[tuple[str, str | None]]] = lambda _settings: ()


def for_each_cluster(judge: Callable[[Snapshot, Settings, Obj], Iterable[Diagnosis | Unknown]]) -> Judge:
    def judge_all(snapshot: Snapshot, settings: Settings) -> Iterator[Diagnosis | Unknown]:
        for cluster in clusters_in_scope(snapshot, settings):
            try:
                with reading(cluster):
                    yield from judge(snapshot, settings, cluster)
            except Unknown as unknown:
                yield unknown.within(cluster.path)

    return judge_all


def clusters_in_scope(snapshot: Snapshot, settings: Settings) -> list[Obj]:
    return [cluster for cluster in snapshot.in_view(CLUSTER) if settings.covers(cluster.namespace, cluster.name)]


def halted(*objects: Obj) -> list[Obstacle]:
    """Reasons to keep our hands off these objects."""
    return [
        Obstacle(f"{obj} is paused.", f"Ask whoever paused {obj} to resume it.")
        if obj.paused
        else Obstacle(
            f"{obj} is terminating.", f"Wait until {obj} is gone. If it stays, its controller's log says why."
        )
        for obj in objects
        if obj.terminating or obj.paused
    ]
