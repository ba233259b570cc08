# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Workers that were built on a duplicate's network, and their replacement on the original's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._facts.nodes import ask_for_remediation, nodes_of
from ..._judging.check import halted
from ..._model import kinds
from ..._model.diagnosis import Obstacle
from ..._model.fields import CONTROL_PLANE_LABEL, has_healthy_node, ports_on, templates_of, vms_of, vms_on
from ..._model.objects import Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Step, Wait
from ..._util.text import listed
from ..node_replacement import node_label, oldest_first, removal, unrest_in, until_removed
from .originals import network_names, networks_of
from .situation import Situation


@dataclass(frozen=True)
class Stranded:
    machine: Obj
    vm: Obj
    pool: Obj


def vms_on_network_of(snapshot: Snapshot, duplicate: Obj) -> list[Obj]:
    names = network_names(duplicate.name) | {network.name for network in networks_of(snapshot, duplicate)}
    return list(dict.fromkeys(vm for name in sorted(names) for vm in vms_on(snapshot, duplicate.namespace, name)))


def find_stranded(situation: Situation) -> tuple[list[Stranded], list[Obstacle]]:
    """The workers that their pools can replace, oldest first, and why any other VM there must stay."""
    snapshot = situation.snapshot
    stranded: dict[Obj, Stranded] = {}
    obstacles = []
    machines = snapshot.of_cluster(kinds.MACHINE, situation.cluster)
    machine_of = {vm: machine for machine in machines for vm in vms_of(snapshot, machine)}
    for duplicate in situation.infrastructure.duplicates:
        for vm in vms_on_network_of(snapshot, duplicate):
            machine = machine_of.get(vm)
            pool = _pool_that_replaces(snapshot, machine) if machine else None
            if machine and pool:
                stranded[machine] = Stranded(machine, vm, pool)
            else:
                fact = f"{vm} is on the duplicate's network, and no running pool would replace it."
                obstacles.append(
                    Obstacle(fact, f"Resume the pool of {vm} or give it its templates, or else remove that VM.")
                )
    return [stranded[machine] for machine in oldest_first(list(stranded))], obstacles


def _pool_that_replaces(snapshot: Snapshot, machine: Obj) -> Obj | None:
    lineage = [machine]
    for kind in (kinds.MACHINE_SET, kinds.MACHINE_DEPLOYMENT):
        owner = snapshot.find(kind, machine.namespace, (lineage[-1].controller or {}).get("name"))
        if owner is None or not lineage[-1].controlled_by(owner) or halted(owner):
            return None
        if not all(snapshot.find(template, owner.namespace, name) for template, name in templates_of(owner)):
            return None
        lineage.append(owner)
    return None if machine.paused or CONTROL_PLANE_LABEL in machine.labels else lineage[-1]


def replacement(cluster: Obj, stranded: list[Stranded]) -> Iterator[Step]:
    yield from (until_removed(each.machine, each.vm) for each in stranded if each.machine.terminating)
    doomed = {each.machine.uid for each in stranded}
    for each in stranded:
        if not each.machine.terminating:
            denied = (
                f"Have each of these nodes replaced, one at a time, then run again: {ask_for_remediation(each.machine)}"
            )
            yield _until_at_rest(cluster, each.pool, doomed, f"before node {node_label(each.machine)} goes")
            yield removal(each.machine, denied)
            yield until_removed(each.machine, each.vm)
    if stranded:
        yield _until_at_rest(cluster, stranded[-1].pool, doomed, "again")


def _until_at_rest(cluster: Obj, pool: Obj, doomed: set[str], when: str) -> Wait:
    """Every pool, so that the last node has been replaced wherever it was."""

    def pending(snapshot: Snapshot) -> str | None:
        if unrest := unrest_in(snapshot, cluster):
            return unrest
        for group in nodes_of(snapshot, cluster).pools:
            healthy = sum(has_healthy_node(machine) or machine.uid in doomed for machine in group.machines)
            if group.outdated or not healthy == len(group.machines) == group.desired:
                return f"Pool {group.name} does not have exactly {group.desired} healthy nodes at {group.target}."
        return None

    advice = ("If that does not pass by itself, preflight.yml says what holds the cluster up.",)
    description = f"Wait until {cluster} has all its nodes and none is rolling, {when}"
    return Wait(pool, description, pending, on_timeout="manual", if_timed_out=advice, guards=True)


def until_network_is_empty(duplicate: Obj) -> Wait:
    def pending(snapshot: Snapshot) -> str | None:
        ports = [port for network in networks_of(snapshot, duplicate) for port in ports_on(snapshot, network)]
        users = [*vms_on_network_of(snapshot, duplicate), *ports]
        return f"The network of {duplicate} still has {listed(users)}." if users else None

    return Wait(duplicate, f"Wait until the network of {duplicate} is empty", pending, on_timeout="manual", guards=True)
