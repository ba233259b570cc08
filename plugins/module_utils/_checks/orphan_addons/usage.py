# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who still needs a CNI AddonRelease, or its definition."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..._model import kinds
from ..._model.fields import flat_version, same_version
from ..._model.objects import Obj, strings_in
from ..._model.snapshot import Snapshot, grouped

PUBLIC_NAMESPACE = "vmware-system-vks-public"
CNIS = ("antrea", "calico")
_SUFFIX = re.compile(r"---(v\d+\.\d+\.\d+(?:(?!---).)*)$")
_NAME_CHARACTERS = re.compile(r"[a-z0-9][a-z0-9.-]*[a-z0-9]")


def release_suffix(name: str) -> str | None:
    match = _SUFFIX.search(name)
    return match[1] if match else None


def definition_of(obj: Obj) -> tuple[str, str]:
    ref = obj.at("spec", "addonConfigDefinitionRef") or {}
    return ref.get("namespace") or PUBLIC_NAMESPACE, ref.get("name") or ""


def names_in(value: Any) -> set[str]:
    """Whole names only, so that vkr.1 is not found in vkr.10."""
    return {name for text in strings_in(value) for name in _NAME_CHARACTERS.findall(text)}


class Usage:
    """Reads every list whole and Supervisor-wide: a namespace left out could hold the one user."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.releases = snapshot.all(kinds.ADDON_RELEASE)
        self.kubernetes_releases = snapshot.all(kinds.RELEASE) + snapshot.all(kinds.TANZU_RELEASE)
        self.live_suffixes = {
            flat_version(text)
            for release in self.kubernetes_releases
            for text in (release.name, release.at("spec", "version") or release.name)
        }
        self.cluster_addons = snapshot.all(kinds.CLUSTER_ADDON)
        self.configs = snapshot.all(kinds.ADDON_CONFIG)
        self.installs = snapshot.all(kinds.ADDON_INSTALL)
        self.clusters = snapshot.all(kinds.CLUSTER)

    @cached_property
    def _addon_names(self) -> dict[Obj, set[str]]:
        # Which field names the release is not documented, so every string counts.
        return {addon: names_in(addon.raw) for addon in self.cluster_addons}

    def addons_naming(self, obj: Obj) -> list[Obj]:
        return [addon for addon, names in self._addon_names.items() if obj.name in names]

    @cached_property
    def _cni_releases(self) -> dict[Obj, set[str]]:
        """For each CNI ClusterAddon, the release names that it shows."""
        known = {release.name for release in self.releases}
        return {
            addon: {name for name in names if name in known or (name.startswith(CNIS) and release_suffix(name))}
            for addon, names in self._addon_names.items()
            if addon.name.endswith(CNIS) or names.intersection(CNIS)
        }

    def opaque_addons(self) -> list[Obj]:
        return [addon for addon, releases in self._cni_releases.items() if not releases]

    def pins(self, release: Obj) -> list[Obj]:
        return [install for install in self.installs if release.name in names_in(install.raw.get("spec"))]

    def is_leftover(self, install: Obj, suffix: str) -> bool:
        """The install that came with the same deleted release, and that no cluster uses."""
        named_for_it = any(install.name.replace("---", "-") == f"cni-addon-{cni}-{suffix}" for cni in CNIS)
        return named_for_it and not self.addons_naming(install)

    def clusters_on(self, suffix: str) -> Iterator[tuple[Obj, str]]:
        """Clusters that run, target or are on their way from or to that release, each with what shows it."""
        for cluster in self.clusters:
            for obj, version in self._versions(cluster):
                flat = flat_version(version)
                if flat == suffix or (same_version(flat, suffix) and not self._on_another_build(cluster, flat, suffix)):
                    yield cluster, f"{obj} is at {version}."
                    break

    def _versions(self, cluster: Obj) -> Iterator[tuple[Obj, str]]:
        candidates = [
            (cluster, cluster.labels.get("run.tanzu.vmware.com/tkr")),
            (cluster, cluster.at("spec", "topology", "version")),
        ]
        for obj in self._versioned.get((cluster.namespace, cluster.name), ()):
            candidates += [(obj, obj.at("spec", "version")), (obj, obj.at("status", "version"))]
        return ((obj, version) for obj, version in candidates if version)

    @cached_property
    def _versioned(self) -> dict[tuple[str, str], list[Obj]]:
        objects = self.snapshot.all(kinds.CONTROL_PLANE) + self.snapshot.all(kinds.MACHINE)
        return grouped(objects, lambda obj: [(obj.namespace, name) for name in obj.cluster_names])

    def _on_another_build(self, cluster: Obj, version: str, suffix: str) -> bool:
        """A version without its vkr suffix fits several releases. Only a live one, named in full, rules ours out."""
        builds = {flat_version(text) for obj, text in self._versions(cluster) if obj is cluster}
        for addon, releases in self._cni_releases.items():
            if addon.namespace == cluster.namespace and cluster_of(addon) == cluster.name:
                builds.update(filter(None, map(release_suffix, releases)))
        return any(build != suffix and same_version(build, version) for build in builds & self.live_suffixes)

    def definition_needs(self, definition: Obj, packages: set[str], leaving: set[str]) -> Iterator[str]:
        """Why the definition must stay once the releases named in leaving are gone."""
        for user in [*self.releases, *self.configs]:
            leaves = user.kind == kinds.ADDON_RELEASE and user.namespace == PUBLIC_NAMESPACE and user.name in leaving
            if not leaves and definition_of(user)[1] == definition.name:
                yield f"{user} refers to it"
        if definition.owners or definition.terminating:
            yield "it is terminating" if definition.terminating else "it has an owner"
        spellings = {_plain(name) for name in (definition.name, *packages)}
        for release in self.kubernetes_releases:
            if any(_plain(entry.get("name")) in spellings for entry in release.at("spec", "bootstrapPackages") or ()):
                yield f"{release} ships its package"


def cluster_of(addon: Obj) -> str:
    """A ClusterAddon is named <cluster>-<addon>."""
    return next(iter(addon.cluster_names), addon.name.rpartition("-")[0] or addon.name)


def package_of(release: Obj) -> str:
    return f"{release.at('spec', 'package', 'refName')}.{release.at('spec', 'package', 'version')}"


def _plain(name: object) -> str:
    """Packages and definitions spell one version with different separators."""
    return re.sub(r"[^a-z0-9]+", "-", str(name).lower())
