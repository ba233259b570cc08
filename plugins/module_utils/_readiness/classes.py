# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cluster's ClusterClass, and whether it, or one that VKS would move the cluster to, takes a minor."""

from __future__ import annotations

from collections.abc import Iterator

from .._facts.addon_usage import PUBLIC_NAMESPACE
from .._model import kinds
from .._model.diagnosis import Obstacle
from .._model.fields import class_of, version_numbers
from .._model.objects import Obj
from .._model.snapshot import Snapshot
from .._model.versions import minor_of
from .._util.commands import kubectl

NO_REBASE = "kubernetes.vmware.com/skip-auto-cc-rebase"
_BOUNDS = ("kubernetes.vmware.com/min-version-supported", "kubernetes.vmware.com/max-version-supported")
_BUILT_IN = ("builtin", "tanzukubernetescluster")


def own_class(snapshot: Snapshot, cluster: Obj) -> Obj | None:
    namespace, name = class_of(cluster)
    return snapshot.find(kinds.CLUSTER_CLASS, namespace, name) or snapshot.find(
        kinds.CLUSTER_CLASS, PUBLIC_NAMESPACE, name
    )


def _takes(cluster_class: Obj, minor: int) -> bool:
    lowest, highest = (minor_of(cluster_class.labels.get(label) or f"v1.{minor}") for label in _BOUNDS)
    return lowest <= minor <= highest


def against_class(snapshot: Snapshot, cluster: Obj, cluster_class: Obj, minor: int) -> Iterator[Obstacle]:
    if _takes(cluster_class, minor):
        return
    bounds = " to ".join(cluster_class.labels.get(label, "any") for label in _BOUNDS)
    fact = f"{cluster_class} takes {bounds}, and not v1.{minor}"
    if not cluster_class.name.startswith(_BUILT_IN):
        yield Obstacle(f"{fact}.", f"Move the cluster to a version of its own class that takes v1.{minor}.")
        return
    newer = [
        other
        for other in snapshot.within(kinds.CLUSTER_CLASS, PUBLIC_NAMESPACE)
        if other.name.startswith(_BUILT_IN) and _BOUNDS[1] in other.labels and _takes(other, minor)
    ]
    if not newer:
        yield Obstacle(f"{fact}. No other built-in class does.", f"Upgrade VKS to a version that has v1.{minor}.")
    elif NO_REBASE in cluster.annotations:
        newest = max(newer, key=lambda other: version_numbers(other.name.rpartition("-")[2]))
        remove = kubectl("annotate", "-n", cluster.namespace, kinds.CLUSTER.resource, cluster.name, f"{NO_REBASE}-")
        yield Obstacle(
            f"{fact}. The annotation {NO_REBASE} keeps the cluster from moving to {newest.name}.",
            f"If the cluster may change its class, remove the annotation: {remove}",
        )
