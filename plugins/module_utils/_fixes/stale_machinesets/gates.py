# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of a set's templates are gone, what would go with the set, and the reasons not to delete it."""

from __future__ import annotations

from collections.abc import Iterator

from ..._checks.misowned_machinesets import rightful_pool
from ..._model import kinds
from ..._model.diagnosis import Obstacle
from ..._model.fields import Reference, machine_shape, templates_of
from ..._model.objects import CLUSTER_LABEL, Obj
from ..._model.selectors import selects
from ..._model.snapshot import Snapshot
from ..._util.errors import Unknown

REVISION = "machinedeployment.clusters.x-k8s.io/revision"
RECREATE = "Create the pool's missing template again under its old name, from a backup or from a sibling pool's."
_NEVER_A_SETS = (kinds.VM, kinds.LOAD_BALANCER, kinds.VIRTUAL_NETWORK, kinds.SUBNET_SET)


def missing_templates(snapshot: Snapshot, machine_owner: Obj) -> list[Reference]:
    missing = []
    for kind, name in templates_of(machine_owner):
        # Where the old kind is no longer served, kubectl cannot save it. The finding is then provisional.
        unsaved = kind == kinds.LEGACY_TEMPLATE and not snapshot.source.proves_absence(kind)
        try:
            found = snapshot.find(kind, machine_owner.namespace, name)
        except Unknown:
            if not unsaved:
                raise
            found = None
        if found is None:
            missing.append((kind, name))
    return missing


def of_another_pool(snapshot: Snapshot, cluster: Obj, machine_set: Obj) -> Iterator[Obstacle]:
    if pool := rightful_pool(snapshot, cluster, machine_set):
        yield Obstacle(
            f"The MachineSet was created for {pool}, but another pool owns it.",
            "Give it back, as the finding of misowned_machinesets says.",
        )


def not_replaceable(snapshot: Snapshot, machine_set: Obj, pool: Obj, has_current: bool) -> Iterator[Obstacle]:
    revisions = [obj.annotations.get(REVISION) for obj in (machine_set, pool)]
    if machine_shape(machine_set) == machine_shape(pool):
        yield Obstacle(f"The set has the template of {pool}: it is the current set, not a stale one.", RECREATE)
    elif None in revisions or revisions[0] == revisions[1]:
        yield Obstacle(
            f"The revisions of the set ({revisions[0]}) and of {pool} ({revisions[1]}) do not show that it is old.",
            _wait_for(pool),
        )
    elif not has_current:
        yield Obstacle(f"{pool} has no current MachineSet to take over.", _wait_for(pool))
    for kind, name in missing_templates(snapshot, pool):
        yield Obstacle(f"The pool's own {kind.name} {name} is missing too, so no new node could be built.", RECREATE)


def _wait_for(pool: Obj) -> str:
    return f"Wait until {pool} has made a set for its present template. If it does not, its conditions say why."


def shared_templates(snapshot: Snapshot, machine_set: Obj, pool: Obj, missing: list[Reference]) -> Iterator[Obstacle]:
    """The set's finalizer deletes its templates, and asks only its own pool whether they are in use."""
    surviving = set(templates_of(machine_set)) - set(missing)
    for shared, name in sorted(surviving, key=lambda template: (template[0].name, template[1])):
        for kind in (kinds.MACHINE_DEPLOYMENT, kinds.MACHINE_SET, kinds.CONTROL_PLANE):
            for other in snapshot.lookup(kind, pool.namespace, templates_of, (shared, name)):
                if other.uid != pool.uid and not other.controlled_by(pool):
                    yield Obstacle(
                        f"{shared.name} {name} would go with the set, and {other} uses it.",
                        f"Copy {shared.name} {name} to a new name, and point {other} at the copy. Its nodes will roll.",
                    )


def other_dependents(snapshot: Snapshot, machine_set: Obj) -> Iterator[Obstacle]:
    """No controller gives a set these, but the garbage collector would take them."""
    for kind in _NEVER_A_SETS:
        try:
            owned = snapshot.pointing_at(kind, machine_set)
        except Unknown:
            if not snapshot.source.offline:
                raise
            continue  # Saved files apply nothing, so they may lack these.
        for obj in owned:
            yield Obstacle(
                f"The set owns {obj}, which would go with it.",
                f"Take {machine_set.name} out of the metadata.ownerReferences of {obj}.",
            )


def machines_at_stake(snapshot: Snapshot, machine_set: Obj) -> list[Obj]:
    """A terminating set adopts the ownerless Machines that it selects, and deletes them too."""
    selector = machine_set.at("spec", "selector") or {}
    stays_in_cluster = (selector.get("matchLabels") or {}).get(CLUSTER_LABEL) == machine_set.at("spec", "clusterName")
    search = snapshot.near if stays_in_cluster else snapshot.lookup
    ownerless = search(kinds.MACHINE, machine_set.namespace, _has_controller, False)
    found = {*snapshot.pointing_at(kinds.MACHINE, machine_set), *(m for m in ownerless if selects(selector, m.labels))}
    return sorted({machine.uid: machine for machine in found}.values(), key=lambda machine: machine.name)


def _has_controller(machine: Obj) -> list[bool]:
    return [machine.controller is not None]
