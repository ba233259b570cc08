# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The writes and waits that fix a cluster with duplicates. Any prefix of them is a safe place to stop."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model import kinds
from ..._model.fields import endpoint_host, reference_to, topology_failure
from ..._model.objects import OUR_PREFIX, PAUSED, Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Change, Step, Wait, Write, annotation, until_gone
from ..._util.errors import Refusal
from ..._util.text import listed
from .situation import PAUSED_BY_US, Pair, Situation, read_secrets, referenced_name
from .workers import until_network_is_empty

WOKEN = OUR_PREFIX + "woken"


def repoint(situation: Situation) -> Iterator[Step]:
    wrong = [pair for pair in situation.pairs if pair.wrong]
    if wrong:
        changes = tuple(_reference(situation.cluster, pair) for pair in wrong)
        originals = " and ".join(f"{pair.original.kind.name} {pair.original.name}" for pair in wrong)
        yield Write("patch", situation.cluster, f"Point {situation.cluster} back at {originals}", changes)
    yield _until_references_hold(situation)
    if not endpoint_host(situation.cluster):
        yield _until_endpoint_is_back(situation.cluster)


def _reference(cluster: Obj, pair: Pair) -> Change:
    if pair.referenced is None:
        # Taking it away again is what makes duplicates.
        return Change(("spec", pair.field), reference_to(pair.original, cluster), final=True)
    return Change(("spec", pair.field, "name"), pair.original.name)


def _until_endpoint_is_back(known: Obj) -> Wait:
    """Without it, a control plane sees no Machines, and nothing protects the original's."""

    def pending(snapshot: Snapshot) -> str | None:
        cluster = snapshot.get(known.kind, known.namespace, known.name)
        return None if cluster and endpoint_host(cluster) else f"{known} has no control plane endpoint."

    return Wait(known, f"Wait until {known} has its endpoint back", pending, guards=True)


def remove_control_planes(situation: Situation) -> Iterator[Step]:
    control_planes = situation.control_plane.duplicates
    live = [duplicate for duplicate in control_planes if not duplicate.terminating]
    for duplicate in live:
        if not duplicate.paused:
            yield _mark(duplicate, f"Pause {duplicate}, so that it takes nothing over", "true")
    yield from _wake_the_original(situation, live)
    for health_check in removable_health_checks(situation):
        yield Write(
            "delete", health_check, f"Delete the duplicate's {health_check}", propagation="Background", dependent=True
        )
    for duplicate in control_planes:
        if not duplicate.terminating:
            yield Write(
                "delete",
                duplicate,
                f"Delete {duplicate}, sparing all that it owns",
                propagation="Orphan",
                dependent=True,
            )
        if not duplicate.terminating or PAUSED_BY_US in duplicate.annotations:
            yield _mark(duplicate, f"Resume {duplicate}, so that its finalizer runs", None)
        yield until_gone(duplicate)


def remove_vsphere_clusters(situation: Situation) -> Iterator[Step]:
    for duplicate in situation.infrastructure.duplicates:
        if not duplicate.terminating:
            yield until_network_is_empty(duplicate)
            description = f"Delete {duplicate} with its unused network"
            yield Write("delete", duplicate, description, propagation="Background", dependent=True)
        yield until_gone(duplicate)


def _wake_the_original(situation: Situation, duplicates: list[Obj]) -> Iterator[Step]:
    """The repoint does not wake the original, and its next periodic pass can be 20 minutes away."""
    original = situation.control_plane.original
    lost_secrets = bool(duplicates) and (situation.secrets is None or bool(_taken(situation.secrets, duplicates)))
    # It saw no Machines while the Cluster had no endpoint, and the topology holds upgrades back until it counts again.
    lost_count = original.at("status", "replicas") == 0
    wakes = lost_secrets or lost_count
    if wakes:
        # Any new value will do, and this one is new each time.
        mark = Change(annotation(WOKEN), original.meta.get("resourceVersion") or "now", timestamp=True)
        yield Write("patch", original, f"Wake {original}, so that it takes charge again", (mark,))
    if lost_count:
        yield _until_it_counts(original)
    if duplicates:
        yield _until_secrets_are_free(situation, duplicates)
    if wakes or WOKEN in original.annotations:
        unmark = Change(annotation(WOKEN), None, final=True)
        yield Write("patch", original, f"Remove the mark that woke {original}", (unmark,))


def _until_it_counts(original: Obj) -> Wait:
    def pending(snapshot: Snapshot) -> str | None:
        now = snapshot.get(original.kind, original.namespace, original.name)
        return None if now and now.at("status", "replicas") else f"{original} counts none of its Machines."

    return Wait(original, f"Wait until {original} counts its Machines again", pending, on_timeout="manual")


def _taken(secrets: list[Obj], duplicates: list[Obj]) -> list[Obj]:
    return [secret for secret in secrets if any(map(secret.points_at, duplicates))]


def health_check_of(situation: Situation, control_plane: Obj) -> Obj | None:
    """A health check has the name of what it watches, so one that shares its name with a pool proves nothing."""
    found, pool = (
        situation.snapshot.find(kind, control_plane.namespace, control_plane.name)
        for kind in (kinds.HEALTH_CHECK, kinds.MACHINE_DEPLOYMENT)
    )
    if pool:
        return None
    return found if found and found.owned_by(situation.cluster) and not found.terminating else None


def removable_health_checks(situation: Situation) -> list[Obj]:
    """A duplicate's check goes on judging the real Machines. It may go once the original has its own."""
    if health_check_of(situation, situation.control_plane.original) is None:
        return []
    return [
        found for duplicate in situation.control_plane.duplicates if (found := health_check_of(situation, duplicate))
    ]


def _mark(duplicate: Obj, description: str, value: str | None) -> Write:
    changes = (Change(annotation(PAUSED), value), Change(annotation(PAUSED_BY_US), value))
    return Write("patch", duplicate, description, changes, dependent=value is None)


def _until_references_hold(situation: Situation) -> Wait:
    known = situation.cluster

    def pending(snapshot: Snapshot) -> str | None:
        cluster = snapshot.get(kinds.CLUSTER, known.namespace, known.name)
        if cluster is None or cluster.uid != known.uid:
            raise Refusal(f"{known} was deleted during the fix.")
        for pair in situation.pairs:
            if (name := referenced_name(cluster, pair.field)) != pair.original.name:
                raise Refusal(f"Something set {pair.field} to {name} again. Stop whatever applies this Cluster.")
        observed = cluster.at("status", "observedGeneration")
        if observed is not None and observed < cluster.meta["generation"]:
            return "Cluster API has not seen the change."
        failure = topology_failure(cluster)
        return cluster.quote(failure) if failure else None

    return Wait(known, f"Wait until the references of {known} hold and its topology reconciles", pending, settle=True)


def _until_secrets_are_free(situation: Situation, duplicates: list[Obj]) -> Wait:
    def pending(snapshot: Snapshot) -> str | None:
        secrets = read_secrets(snapshot, situation.cluster)
        if secrets is None:
            raise Refusal("The metadata of the cluster's Secrets can no longer be read.")
        taken = _taken(secrets, duplicates)
        return f"A duplicate owns {listed(taken)}." if taken else None

    description = "Wait until no duplicate owns one of the cluster's five Secrets"
    advice = (
        f"{situation.control_plane.original} takes them back when it reconciles. Its conditions say why it does not.",
    )
    return Wait(
        situation.cluster, description, pending, on_timeout="manual", if_timed_out=advice, settle=True, guards=True
    )
