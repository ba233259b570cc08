# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How many nodes a cluster has at the peak of an upgrade."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._model.fields import rollout_strategy, topology_pools
from .._model.objects import Json, Obj
from .._model.snapshot import Snapshot
from .._util.errors import reading
from .._util.text import count
from .nodes import NodeGroup, Nodes, nodes_of

CONCURRENCY = "topology.cluster.x-k8s.io/upgrade-concurrency"


@dataclass(frozen=True)
class Demand:
    control_plane: int
    workers: int
    control_plane_surge: int
    worker_surge: int
    machines_now: int

    @property
    def nodes(self) -> int:
        return self.control_plane + self.workers

    @property
    def surge(self) -> int:
        """The control plane rolls first and alone."""
        return max(self.control_plane_surge, self.worker_surge)

    @property
    def peak(self) -> int:
        # Machines that are being deleted still hold addresses, and count against the surge.
        return max(self.nodes + self.surge, self.machines_now)

    def describe(self) -> str:
        total = f"{self.control_plane} control plane + {count(self.workers, 'worker')} + {self.surge} surge = {self.nodes + self.surge}"
        return total + (f", and {self.machines_now} Machines exist now" if self.peak > self.nodes + self.surge else "")


def demand_of(snapshot: Snapshot, cluster: Obj, resized: Mapping[str, int] | None = None) -> Demand:
    """resized: other sizes to assume for some pools."""
    nodes = nodes_of(snapshot, cluster)
    # A pool that waits for its turn does not show the topology's latest values yet.
    entries = {pool.get("name"): pool for pool in topology_pools(cluster)}
    sizes, surges = [], []
    for pool in nodes.pools:
        entry = entries.pop(pool.name, {})
        sizes.append((resized or {}).get(pool.name, max(pool.desired, entry.get("replicas") or 0)))
        with reading(f"The rollout strategy of {pool.machine_owner}"):
            surges.append(_surge(sizes[-1], rollout_strategy(entry), strategy_of(pool)))
    for entry in entries.values():
        sizes.append(entry.get("replicas") or 0)
        surges.append(_surge(sizes[-1], rollout_strategy(entry)))

    concurrency = cluster.annotations.get(CONCURRENCY, "1").strip()
    at_once = max(1, int(concurrency)) if concurrency.isdecimal() else 1
    strays = len(nodes.machines) - sum(len(group.machines) for group in nodes.groups)
    control_plane_size = max(
        nodes.control_plane.desired, cluster.at("spec", "topology", "controlPlane", "replicas") or 0
    )
    return Demand(
        control_plane=control_plane_size,
        workers=sum(sizes) + strays,
        control_plane_surge=0
        if _control_plane_is_through(nodes)
        else _surge(control_plane_size, strategy_of(nodes.control_plane)),
        worker_surge=sum(sorted(surges, reverse=True)[:at_once]),
        machines_now=len(nodes.machines),
    )


def strategy_of(group: NodeGroup) -> Json:
    return rollout_strategy(group.machine_owner.raw["spec"]) if group.machine_owner else {}


def _control_plane_is_through(nodes: Nodes) -> bool:
    return nodes.control_plane.settled and any(pool.outdated for pool in nodes.pools)


def _surge(replicas: int, *strategies: Json) -> int:
    """The first strategy to say something decides."""
    if next((strategy["type"] for strategy in strategies if strategy.get("type")), None) == "OnDelete":
        return 0
    values = [(strategy.get("rollingUpdate") or {}).get("maxSurge") for strategy in strategies]
    surge: Any = next((value for value in values if value is not None), 1)
    if str(surge).endswith("%"):
        surge = math.ceil(int(surge[:-1]) * replicas / 100)
    return min(int(surge), replicas)
