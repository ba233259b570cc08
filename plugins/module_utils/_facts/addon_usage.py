# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who still needs a CNI AddonRelease, or its definition."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .._model import kinds
from .._model.fields import flat_version, machine_version, same_version
from .._model.objects import Obj, strings_in
from .._model.snapshot import Snapshot, grouped

PUBLIC_NAMESPACE = "vmware-system-vks-public"
CNIS = ("antrea", "calico")
_SUFFIX = re.compile(r"---(v\d+\.\d+\.\d+(?:(?!---).)*)$")
# The look-behind keeps the search linear in a long value.
RELEASE_NAME = re.compile(r"(?<![a-z0-9.-])[a-z0-9][a-z0-9.-]*---v\d[a-z0-9.-]*")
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

    def __init__(self, snapshot: Snapshot, every_machine: bool = True) -> None:
        """Without every_machine, Machines are read only where a MachineSet or control plane has the version in question."""
        self.snapshot = snapshot
        self._every_machine = every_machine
        self.releases = snapshot.all(kinds.ADDON_RELEASE)
        self.kubernetes_releases = snapshot.all(kinds.RELEASE) + snapshot.all(kinds.TANZU_RELEASE)
        self.live_suffixes = {
            flat_version(text)
            for release in self.kubernetes_releases
            for text in (release.name, release.at("spec", "version") or release.name)
        }

    @cached_property
    def _addon_names(self) -> dict[Obj, set[str]]:
        # Which field names the release is not documented, so every string counts.
        return {addon: names_in(addon.raw) for addon in self.snapshot.all(kinds.CLUSTER_ADDON)}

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

    @cached_property
    def _cni_addons_by_cluster(self) -> dict[tuple[str, str], list[Obj]]:
        return grouped(self._cni_releases, lambda addon: [(addon.namespace, cluster_of(addon))])

    def opaque_addons(self) -> list[Obj]:
        return [addon for addon, releases in self._cni_releases.items() if not releases]

    def pins(self, release: Obj) -> list[Obj]:
        return [
            install
            for install in self.snapshot.all(kinds.ADDON_INSTALL)
            if release.name in names_in(install.raw.get("spec"))
        ]

    def is_leftover(self, install: Obj, suffix: str) -> bool:
        """The install that came with the same deleted release, and that no cluster uses."""
        named_for_it = any(install.name.replace("---", "-") == f"cni-addon-{cni}-{suffix}" for cni in CNIS)
        return named_for_it and not self.addons_naming(install)

    def clusters_on(self, suffix: str) -> Iterator[tuple[Obj, str]]:
        """Clusters that run, target or are on their way from or to that release, each with what shows it."""
        for cluster in self.snapshot.all(kinds.CLUSTER):
            for obj, version in [*_own_versions(cluster), *self._node_versions(cluster, suffix)]:
                if not same_version(version, suffix):
                    continue
                if (flat := flat_version(version)) == suffix or not self._on_another_build(cluster, flat, suffix):
                    yield cluster, f"{obj} is at {version}."
                    break

    def _node_versions(self, cluster: Obj, suffix: str) -> list[tuple[Obj, str]]:
        machine_owners = self._of_cluster(kinds.CONTROL_PLANE, cluster)
        found = [(obj, obj.at(part, "version")) for obj in machine_owners for part in ("spec", "status")]
        if self._every_machine:
            machines = self._of_cluster(kinds.MACHINE, cluster)
        else:
            # A Machine gets its version from its set, and a control plane's status has that of its oldest.
            versions = [
                *map(machine_version, self._of_cluster(kinds.MACHINE_SET, cluster)),
                *(text for _obj, text in found),
            ]
            may_have_it = any(same_version(version, suffix) for version in versions)
            machines = self.snapshot.of_cluster(kinds.MACHINE, cluster) if may_have_it else []
        found += [(machine, machine.at("spec", "version")) for machine in machines]
        return [(obj, version) for obj, version in found if version]

    def _of_cluster(self, kind: kinds.Kind, cluster: Obj) -> list[Obj]:
        self.snapshot.all(kind)  # One list for the Supervisor, not one for each namespace.
        return self.snapshot.of_cluster(kind, cluster)

    def _on_another_build(self, cluster: Obj, version: str, suffix: str) -> bool:
        """A version without its vkr suffix fits several releases. Only a live one, named in full, rules ours out."""
        builds = {flat_version(text) for _obj, text in _own_versions(cluster)}
        for addon in self._cni_addons_by_cluster.get((cluster.namespace, cluster.name), ()):
            builds.update(filter(None, map(release_suffix, self._cni_releases[addon])))
        return any(build != suffix and same_version(build, version) for build in builds & self.live_suffixes)

    def definition_needs(self, definition: Obj, packages: set[str], leaving: set[str]) -> Iterator[str]:
        """Why the definition must stay once the releases named in leaving are gone."""
        for user in [*self.releases, *self.snapshot.all(kinds.ADDON_CONFIG)]:
            leaves = user.kind == kinds.ADDON_RELEASE and user.namespace == PUBLIC_NAMESPACE and user.name in leaving
            if not leaves and definition_of(user)[1] == definition.name:
                yield f"{user} refers to it"
        if definition.owners or definition.terminating:
            yield "it is terminating" if definition.terminating else "it has an owner"
        spellings = {_plain(name) for name in (definition.name, *packages)}
        for release in self.kubernetes_releases:
            if any(_plain(entry.get("name")) in spellings for entry in release.at("spec", "bootstrapPackages") or ()):
                yield f"{release} ships its package"


def _own_versions(cluster: Obj) -> list[tuple[Obj, str]]:
    versions = (cluster.labels.get("run.tanzu.vmware.com/tkr"), cluster.at("spec", "topology", "version"))
    return [(cluster, version) for version in versions if version]


def cluster_of(addon: Obj) -> str:
    """A ClusterAddon is named <cluster>-<addon>."""
    return next(iter(addon.cluster_names), addon.name.rpartition("-")[0] or addon.name)


def package_of(release: Obj) -> str:
    return f"{release.at('spec', 'package', 'refName')}.{release.at('spec', 'package', 'version')}"


def _plain(name: object) -> str:
    """Packages and definitions spell one version with different separators."""
    return re.sub(r"[^a-z0-9]+", "-", str(name).lower())


def shipped_with(snapshot: Snapshot, release: str) -> list[Obj]:
    """The AddonReleases that came with that Kubernetes release."""
    return snapshot.lookup(kinds.ADDON_RELEASE, PUBLIC_NAMESPACE, _suffix, flat_version(release))


def _suffix(addon_release: Obj) -> list[str | None]:
    return [release_suffix(addon_release.name)]
