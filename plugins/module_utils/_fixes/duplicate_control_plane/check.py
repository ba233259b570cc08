# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A Cluster that loses its references gets a second control plane and VSphereCluster, and stops reconciling."""

from __future__ import annotations

from collections.abc import Iterator

from ..._facts.gitops import MANAGER
from ..._facts.stages import BEFORE_A_MACHINE
from ..._judging.check import Check, for_each_cluster, halted
from ..._model import kinds
from ..._model.diagnosis import Blocked, Diagnosis, Obstacle, Undo, about
from ..._model.fields import same_version, templates_of, topology_failure
from ..._model.objects import LAST_APPLIED, Obj, dig
from ..._model.snapshot import Snapshot
from ..._model.steps import NEVER_STRIP, Step, still_terminating
from ..._options.settings import Settings
from ..._util.errors import Unknown
from ..._util.text import count, listed
from ..node_replacement import node_label
from . import deadlock, gates, workers
from . import steps as procedure
from .originals import control_plane_machines
from .preview import differences
from .situation import REFERENCES, SECRET_SUFFIXES, Situation, establish, referenced_name
from .undo import REVERSAL

ID = "duplicate_control_plane"
NO_TOPOLOGY = Obstacle(
    "The Cluster has no spec.topology.",
    "Find out who made the second control plane or VSphereCluster, and have them remove it: no topology did.",
)
CAUSE = (
    "From now on, edit or patch this Cluster. Replacing it from the YAML that created it removes controlPlaneRef and "
    "infrastructureRef, which is how a duplicate arises."
)


def _judge_cluster(snapshot: Snapshot, _settings: Settings, cluster: Obj) -> Iterator[Diagnosis | Unknown]:
    candidates = {field: _candidates(snapshot, cluster, field) for field in REFERENCES}
    dangling = [
        field
        for field, kind in REFERENCES.items()
        if candidates[field]
        and cluster.at("spec", field, "kind") in (None, kind.name)
        and referenced_name(cluster, field) not in [obj.name for obj in candidates[field]]
    ]
    doubled = any(len(objects) > 1 for objects in candidates.values())
    # A Cluster that is being made or deleted has loose references for a while.
    if not doubled and (not dangling or cluster.terminating or not snapshot.of_cluster(kinds.MACHINE, cluster)):
        yield from _deadlock_alone(snapshot, cluster, candidates["controlPlaneRef"])
        return

    control_planes, vsphere_clusters = candidates.values()
    summary = (
        f"Cluster {cluster.path} has {count(len(control_planes), 'KubeadmControlPlane')} and "
        f"{count(len(vsphere_clusters), 'VSphereCluster')}"
        + (f"; its {' and '.join(dangling)} names none of them." if dangling else ".")
    )
    finding = about(cluster, ID, "blocker", summary)
    finding.evidence = [
        f"{field} names {referenced_name(cluster, field) or 'nothing'}; there is {listed(obj.name for obj in objects) or 'none'}."
        for field, objects in candidates.items()
    ]
    if control_planes and control_plane_machines(snapshot, cluster):
        finding.next_steps, finding.explains = list(_causes(cluster)), BEFORE_A_MACHINE | {"bootstrap", "etcd"}
    elif failure := topology_failure(cluster):
        # Each try of a topology that cannot make the control plane leaves one more VSphereCluster.
        finding.evidence.append(cluster.quote(failure))
        finding.next_steps = [
            "Correct what the topology's error names. The spare objects do no harm until then. Delete nothing by hand."
        ]
        yield finding
        return
    try:
        if reasons := halted(cluster) + ([] if cluster.at("spec", "topology") else [NO_TOPOLOGY]):
            raise Blocked(*reasons)
        _plan(finding, establish(snapshot, cluster, control_planes, vsphere_clusters))
    except Blocked as blocked:
        finding.stand_back(blocked.obstacles, "It is not safe to fix.", "Delete nothing by hand.")
    except Unknown as unknown:
        yield unknown
    if finding.steps or dangling:
        finding.rests_on_absence = (*REFERENCES.values(), *(gates.DEPENDENT_KINDS if finding.steps else ()))
    yield finding


def _deadlock_alone(snapshot: Snapshot, cluster: Obj, control_planes: list[Obj]) -> Iterator[Diagnosis]:
    """What duplicates leave behind when they are removed by hand. It has their finding's id, so that a fix resumes."""
    ahead = deadlock.pools_ahead(snapshot, cluster, control_planes[0]) if control_planes else []
    if not ahead or cluster.terminating:
        return
    finding = about(cluster, ID, "blocker", f"Cluster {cluster.path} is deadlocked: {_waiting(ahead)}")
    finding.rests_on_absence, finding.explains = (kinds.MACHINE,), BEFORE_A_MACHINE
    finding.next_steps = ["Going ahead takes the pool back, so that the upgrade starts over in the right order."]
    if reasons := halted(cluster, control_planes[0]):
        finding.evidence, finding.next_steps = list(ahead[0].evidence), []
        finding.stand_back(reasons)
    elif steps := deadlock.resolve(finding, cluster, control_planes[0], ahead):
        finding.steps, finding.undo = steps, Undo(False, "An upgrade that has started cannot be undone.")
    yield finding


def _waiting(ahead: list[deadlock.PoolAhead]) -> str:
    return f"{listed(each.pool for each in ahead)} took the new version first, and it and the control plane wait for each other."


def _candidates(snapshot: Snapshot, cluster: Obj, field: str) -> list[Obj]:
    kind = REFERENCES[field]
    referenced = snapshot.find(kind, cluster.namespace, referenced_name(cluster, field))
    found = {*snapshot.of_cluster(kind, cluster), *([referenced] if referenced else [])}
    return sorted(found, key=lambda obj: obj.name)


def _plan(finding: Diagnosis, situation: Situation) -> None:
    control_plane, infrastructure = situation.pairs
    finding.evidence += [
        f"The original is {control_plane.original}: it controls all {count(len(situation.machines), 'control plane Machine')}.",
        f"The original is {infrastructure.original}: it owns {situation.balancer}.",
    ]
    if reasons := list(gates.against_any_change(situation)):
        raise Blocked(*reasons)
    stranded, immovable = workers.find_stranded(situation)
    obstacles = list(dict.fromkeys([*gates.against_deletion(situation), *immovable]))
    changes, tied_to = differences(situation)
    wrong = control_plane.wrong or infrastructure.wrong
    finding.next_steps += _leftovers(situation)

    if changes:
        finding.summary += " Pointing it back would resize or roll the real control plane."
        finding.evidence += changes
        finding.at_stake.append([tied_to, changes])
        finding.nodes_lost += len(situation.machines)
        finding.next_steps.insert(0, "If that is not intended, correct spec.topology first: no consent is then needed.")
    finding.steps = [*procedure.repoint(situation), *(() if obstacles else procedure.remove_control_planes(situation))]
    if ahead := deadlock.pools_ahead(situation.snapshot, situation.cluster, control_plane.original):
        finding.summary += f" It would stay deadlocked: {_waiting(ahead)}"
        finding.steps += deadlock.resolve(finding, situation.cluster, control_plane.original, ahead)
    if not obstacles:
        finding.steps += [
            *_replace_workers(finding, situation, stranded),
            *procedure.remove_vsphere_clusters(situation),
        ]
    else:
        finding.stand_back(obstacles, "The duplicates are not safe to delete.", "Do not delete them by hand.")
    if not finding.writes:
        finding.steps, finding.at_stake = [], []
        if held := [still_terminating(duplicate) for duplicate in situation.duplicates if duplicate.terminating]:
            finding.evidence += held
            finding.next_steps.insert(0, NEVER_STRIP)
        return

    deletes = any(write.verb == "delete" for write in finding.writes) or not wrong
    finding.undo = (
        Undo(False, "A deleted duplicate is never created again, and the references cannot go back to it.")
        if deletes
        else Undo(bool(situation.duplicates), "Restore points the references back, as long as the duplicates exist.")
    )
    finding.must_survive = [
        situation.balancer,
        control_plane.original,
        infrastructure.original,
        *(situation.secrets or ()),
    ]
    if not changes and _at_rest(situation):
        finding.must_survive += situation.machines
    if situation.secrets is None:
        names = listed(f"{situation.cluster.name}-{suffix}" for suffix in SECRET_SUFFIXES)
        finding.unchecked = [
            f"Who owns the Secrets {names}: this needs get on secrets in {situation.cluster.namespace}."
        ]


def _replace_workers(finding: Diagnosis, situation: Situation, stranded: list[workers.Stranded]) -> list[Step]:
    if live := [each.machine for each in stranded if not each.machine.terminating]:
        nodes = listed(map(node_label, live), len(live))
        finding.summary += f" {count(len(live), 'worker')} on the duplicate's network would be replaced, one at a time."
        finding.evidence.append(f"These nodes are on the duplicate's network: {nodes}.")
        finding.next_steps.insert(
            0, "Replace no node yourself: until the Cluster is pointed back, its successor lands there too."
        )
        # The newest goes last, so the consent holds to the end, and lapses if another joins them.
        finding.at_stake.append([situation.cluster.uid, live[-1].uid])
        finding.nodes_lost += len(live)
    return list(workers.replacement(situation.cluster, stranded))


def _at_rest(situation: Situation) -> bool:
    """A rollout or resize that is already due, as after an earlier run's repoint, may remove Machines while we work."""
    topology = situation.cluster.at("spec", "topology")
    replicas = dig(topology, "controlPlane", "replicas") or situation.control_plane.original.at("spec", "replicas")
    return len(situation.machines) == replicas and all(
        not machine.terminating and same_version(machine.at("spec", "version"), topology["version"])
        for machine in situation.machines
    )


def _causes(cluster: Obj) -> Iterator[str]:
    yield CAUSE
    if any(field in cluster.annotations.get(LAST_APPLIED, "") for field in REFERENCES):
        yield "The last kubectl apply listed the references, so applying a file without them removes them again."
    managers = sorted({str(entry.get("manager")) for entry in cluster.meta.get("managedFields") or ()})
    if gitops := list(filter(MANAGER.search, managers)):
        yield f"{listed(gitops)} also writes this Cluster. Make sure that it patches, and leaves both references alone."


def _leftovers(situation: Situation) -> Iterator[str]:
    in_use = templates_of(situation.control_plane.original)
    removable = set(procedure.removable_health_checks(situation))
    for duplicate in situation.control_plane.duplicates:
        for kind, name in templates_of(duplicate):
            if (kind, name) not in in_use:
                yield f"The duplicate's {kind.name} {name} is harmless, and stays."
        health_check = procedure.health_check_of(situation, duplicate)
        if health_check and health_check not in removable:
            yield f"The duplicate's {health_check} stays. Delete it once the original has a check of its own."
    if situation.infrastructure.duplicates:
        yield "Afterwards, see that the guest's CSI and cloud provider still work: their accounts may have moved."


CHECK = Check(
    ID, for_each_cluster(_judge_cluster), (kinds.CLUSTER, kinds.CONTROL_PLANE, kinds.VSPHERE_CLUSTER), reversal=REVERSAL
)
