# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a cluster still lacks to be at a release, beyond its nodes."""

from __future__ import annotations

from contextlib import suppress

from .._facts.addon_usage import names_in, shipped_with
from .._model import kinds
from .._model.objects import Obj
from .._model.snapshot import Snapshot
from .._model.versions import fits, release_of
from .._util.errors import Unknown


def version_lags(cluster: Obj, release: str) -> str | None:
    return None if fits(release, release_of(cluster)) else f"{cluster} still asks for {release_of(cluster)}"


def addons_lag(snapshot: Snapshot, cluster: Obj, release: str) -> str | None:
    """The Cluster's own condition can still speak of the old add-ons."""
    with suppress(Unknown):  # Older permissions do not cover it, and since VKS 3.5 the ClusterAddons say more.
        bootstrap = snapshot.find(kinds.CLUSTER_BOOTSTRAP, cluster.namespace, cluster.name)
        if bootstrap and (resolved := bootstrap.at("status", "resolvedTKR")) and not fits(resolved, release):
            return f"{bootstrap} is still at {resolved}"
    for addon in snapshot.of_cluster(kinds.CLUSTER_ADDON, cluster):
        if addon.condition("Ready").get("status", "True") != "True":
            return addon.quote(addon.condition("Ready"))
        due = {
            each.name
            for each in shipped_with(snapshot, release)
            if addon.name == f"{cluster.name}-{each.at('spec', 'addonRef', 'name')}"
        }
        if due and not due & names_in(addon.raw):
            return f"{addon} has not moved to {min(due)}"
    return None
