# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A stale set, and what the controllers are doing to it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from ..._model import kinds
from ..._model.fields import rollout_strategy, templates_of
from ..._model.objects import Obj
from ..._model.snapshot import Snapshot
from ..._util.text import parse_time

TOPOLOGY_FINALIZER = "machineset.topology.cluster.x-k8s.io"
# What a working controller may take to catch up with a change of the set.
REACTION_TIME = timedelta(minutes=2)


@dataclass(frozen=True)
class StaleSet:
    snapshot: Snapshot
    cluster: Obj
    pool: Obj
    machine_set: Obj
    # The pool's set that takes over.
    current: Obj
    machines: list[Obj]
    tended: bool

    @property
    def rolls_by_itself(self) -> bool:
        return rollout_strategy(self.pool.raw["spec"]).get("type") != "OnDelete"


def is_tended(snapshot: Snapshot, cluster: Obj, machine_set: Obj) -> bool:
    """Whether its controller still counts and removes its Machines. One that stops at the template does neither."""
    # Recent releases report the missing template as an error, and then note the generation in the conditions alone.
    noted = machine_set.condition("ScalingDown").get("observedGeneration")
    observed = noted or machine_set.at("status", "observedGeneration")
    if observed is None or machine_set.terminating:
        return False
    machines = snapshot.pointing_at(kinds.MACHINE, machine_set)
    # A Machine that has just gone leaves no time behind, and the count follows a moment later.
    overcounts = (0, 1) if goes_past_templates(machine_set) else (0,)
    if (
        observed >= machine_set.meta.get("generation", 0)
        and (machine_set.at("status", "replicas") or 0) - len(machines) in overcounts
        and sum(not machine.terminating for machine in machines) <= (machine_set.at("spec", "replicas") or 0)
    ):
        return True
    return goes_past_templates(machine_set) and _nodes_changed_just_now(snapshot, cluster)


def goes_past_templates(machine_set: Obj) -> bool:
    """The releases that write this condition do not stop at a missing template, so a short lag is only a lag."""
    return bool(machine_set.condition("Paused"))


def _nodes_changed_just_now(snapshot: Snapshot, cluster: Obj) -> bool:
    times = (
        parse_time(time)
        for machine in snapshot.of_cluster(kinds.MACHINE, cluster)
        for time in (
            machine.meta.get("creationTimestamp"),
            machine.meta.get("deletionTimestamp"),
            machine.condition("NodeHealthy").get("lastTransitionTime"),
        )
    )
    return any(time and snapshot.now - time < REACTION_TIME for time in times)


def finalizer_hangs(snapshot: Snapshot, machine_set: Obj) -> bool:
    """The topology's finalizer deletes the set's templates, and fails for good on a kind that is not served."""
    return TOPOLOGY_FINALIZER in (machine_set.meta.get("finalizers") or ()) and not all(
        snapshot.serves(kind) for kind, _name in templates_of(machine_set)
    )
