# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything known about one cluster's originals and duplicates."""

from __future__ import annotations

from dataclasses import dataclass

from ..._checks.lost_ca import KEY_PAIRS
from ..._model import kinds
from ..._model.diagnosis import Blocked, Obstacle
from ..._model.objects import OUR_PREFIX, Obj
from ..._model.snapshot import Snapshot
from ..._util.errors import Unknown
from . import originals

REFERENCES = {"controlPlaneRef": kinds.CONTROL_PLANE, "infrastructureRef": kinds.VSPHERE_CLUSTER}
PAUSED_BY_US = OUR_PREFIX + "paused"
SECRET_SUFFIXES = (*KEY_PAIRS, "kubeconfig")


@dataclass(frozen=True)
class Pair:
    """The objects of one kind that claim the cluster, and the name in the Cluster's reference."""

    field: str
    referenced: str | None
    original: Obj
    duplicates: list[Obj]

    @property
    def wrong(self) -> bool:
        return self.referenced != self.original.name


@dataclass(frozen=True)
class Situation:
    snapshot: Snapshot
    cluster: Obj
    control_plane: Pair
    infrastructure: Pair
    machines: list[Obj]
    balancer: Obj
    # None where this user may not read their metadata.
    secrets: list[Obj] | None

    @property
    def pairs(self) -> tuple[Pair, Pair]:
        return self.control_plane, self.infrastructure

    @property
    def duplicates(self) -> list[Obj]:
        return self.control_plane.duplicates + self.infrastructure.duplicates

    def original_takes_back(self, secret: Obj, owner: Obj) -> bool:
        """Each pass of a control plane makes it the controller of the key pairs. It leaves the kubeconfig's alone."""
        is_key_pair = secret.name.rpartition("-")[2] in KEY_PAIRS
        return (
            is_key_pair
            and owner in self.control_plane.duplicates
            and not owner.terminating
            and secret.controlled_by(owner)
        )


def referenced_name(cluster: Obj, field: str) -> str | None:
    name: str | None = cluster.at("spec", field, "name")
    return name


def establish(snapshot: Snapshot, cluster: Obj, control_planes: list[Obj], vsphere_clusters: list[Obj]) -> Situation:
    """Raises Blocked where the evidence is missing or conflicts."""

    def pair(field: str, original: Obj, candidates: list[Obj]) -> Pair:
        return Pair(
            field, referenced_name(cluster, field), original, [obj for obj in candidates if obj is not original]
        )

    machines = originals.control_plane_machines(snapshot, cluster)
    control_plane = originals.original_control_plane(control_planes, machines)
    host = originals.endpoint(cluster, vsphere_clusters)
    balancer = originals.load_balancer(snapshot, cluster, host)
    vsphere_cluster = originals.original_vsphere_cluster(snapshot, host, vsphere_clusters, balancer, machines)
    return Situation(
        snapshot,
        cluster,
        pair("controlPlaneRef", control_plane, control_planes),
        pair("infrastructureRef", vsphere_cluster, vsphere_clusters),
        machines,
        balancer,
        read_secrets(snapshot, cluster),
    )


def read_secrets(snapshot: Snapshot, cluster: Obj) -> list[Obj] | None:
    secrets = []
    for suffix in SECRET_SUFFIXES:
        name = f"{cluster.name}-{suffix}"
        try:
            secret = snapshot.get(kinds.SECRET, cluster.namespace, name)
        except Unknown as unknown:
            if unknown.forbidden:
                return None
            raise
        if secret is None or secret.terminating:
            fact = f"Secret {name} is {'terminating' if secret else 'missing'}. A new one would not match the nodes."
            remedy = (
                f"Put Secret {name} back, as the finding of the check lost_ca describes."
                if suffix in KEY_PAIRS
                else f"Wait until the control plane has made Secret {name} again, which it does on its next pass."
            )
            raise Blocked(Obstacle(fact, remedy))
        secrets.append(secret)
    return secrets
