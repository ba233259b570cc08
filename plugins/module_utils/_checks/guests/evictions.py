# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which pods a drain evicts, and what the API server answers to each eviction."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from ..._model import guest_kinds, kinds
from ..._model.objects import Json, Obj
from ..._model.selectors import selects
from ..._util.errors import Unknown
from .guest import Guest

Refusal = Literal["overlap", "stale", "no_room"]
_NO_DRAIN = "machine.cluster.x-k8s.io/exclude-node-draining"
DRAIN_LABEL = "cluster.x-k8s.io/drain"
_BY_LABEL = {"skip": "Skip", "wait-completed": "WaitCompleted"}


def budgets_of(pod: Obj, budgets: list[Obj]) -> list[Obj]:
    selectors = ((budget, budget.at("spec", "selector")) for budget in budgets if budget.namespace == pod.namespace)
    return [budget for budget, selector in selectors if selector is not None and selects(selector, pod.labels)]


def refusal(pod: Obj, budgets: list[Obj]) -> Refusal | None:
    """budgets: those that select the pod. The tests are the API server's, in its order."""
    if pod.terminating or pod.at("status", "phase") in ("Pending", "Succeeded", "Failed") or not budgets:
        return None
    if len(budgets) > 1:
        return "overlap"
    status = budgets[0].at("status") or {}
    if pod.condition("Ready").get("status") != "True":
        is_healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
        if is_healthy or budgets[0].at("spec", "unhealthyPodEvictionPolicy") == "AlwaysAllow":
            return None
    if status.get("observedGeneration", 0) < budgets[0].meta.get("generation", 0):
        return "stale"
    return None if status.get("disruptionsAllowed", 0) > 0 else "no_room"


def in_a_drain(guest: Guest, pod: Obj) -> str:
    """Drain, Skip or WaitCompleted."""
    machine = guest.machines.get(pod.at("spec", "nodeName"))
    if (
        not pod.at("spec", "nodeName")
        or (machine and _NO_DRAIN in machine.annotations)
        or "kubernetes.io/config.mirror" in pod.annotations
    ):
        return "Skip"
    owner = pod.controller or {}
    if owner.get("kind") == "DaemonSet" and guest.inside.find(guest_kinds.DAEMON_SET, pod.namespace, owner.get("name")):
        return "Skip"
    label = pod.labels.get(DRAIN_LABEL, "").lower()
    return (heeds_labels(guest) and _BY_LABEL.get(label)) or _by_rule(guest, machine, pod)


def heeds_labels(guest: Guest) -> Literal[True] | None:
    """The label and the rules came together, in Cluster API 1.9."""
    with suppress(Unknown):
        return guest.supervisor.serves(kinds.DRAIN_RULE) or None
    return None


def waits_for_pods(guest: Guest) -> bool:
    """Whether any rule could make a drain wait for a pod without the label."""
    with suppress(Unknown):
        rules = guest.supervisor.within(kinds.DRAIN_RULE, guest.cluster.namespace)
        return any(rule.at("spec", "drain", "behavior") == "WaitCompleted" for rule in rules)
    return False


def _by_rule(guest: Guest, machine: Obj | None, pod: Obj) -> str:
    def fits_machine(entry: Json) -> bool:
        return selects(entry.get("selector") or {}, machine.labels if machine else {}) and selects(
            entry.get("clusterSelector") or {}, guest.cluster.labels
        )

    def fits_pod(entry: Json) -> bool:
        in_namespace = entry.get("namespaceSelector")
        return selects(entry.get("selector") or {}, pod.labels) and (
            not in_namespace or selects(in_namespace, namespace_labels(guest, pod.namespace))
        )

    rules: list[Obj] = []
    with suppress(Unknown):  # Without them, a pod counts as evicted, which errs towards a warning.
        rules = guest.supervisor.within(kinds.DRAIN_RULE, guest.cluster.namespace)
    for rule in rules:
        if any(map(fits_machine, rule.at("spec", "machines") or [{}])) and any(
            map(fits_pod, rule.at("spec", "pods") or [{}])
        ):
            return str(rule.at("spec", "drain", "behavior") or "Drain")
    return "Drain"


def namespace_labels(guest: Guest, name: str) -> dict[str, str]:
    namespace = guest.inside.find(kinds.NAMESPACE, "", name)
    return namespace.labels if namespace else {"kubernetes.io/metadata.name": name}
