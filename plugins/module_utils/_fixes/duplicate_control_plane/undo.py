# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When a Cluster's references may go back to the duplicates."""

from __future__ import annotations

from collections.abc import Iterator

from ..._judging.check import Reversal, Revert
from ..._model import kinds
from ..._model.diagnosis import Obstacle
from ..._model.snapshot import Snapshot
from ..._options.settings import Settings
from ..node_replacement import NEVER_AGAIN
from .situation import REFERENCES


def _obstacles(snapshot: Snapshot, _settings: Settings, revert: Revert) -> Iterator[Obstacle]:
    for change in revert.changes if revert.target.kind == kinds.CLUSTER else ():
        field = change.path[1]
        old = snapshot.get(REFERENCES[field], revert.target.namespace, change.value)
        replaced = old and any(
            (known["kind"], known["name"]) == (old.kind.name, old.name) and known["uid"] != old.uid
            for known in revert.touched
        )
        if old is None or old.terminating or replaced:
            fact = f"{field} stays: {REFERENCES[field].name} {change.value} is gone or terminating."
            yield Obstacle(fact, "Leave the references as they are: they name the originals.")


REVERSAL = Reversal(
    "This brings the fault back: the Cluster refers to the duplicates again, and stops reconciling.",
    _obstacles,
    never_again=NEVER_AGAIN
    | dict.fromkeys(
        REFERENCES.values(), "A duplicate is never created again: it could take the cluster's CA or network."
    ),
)
