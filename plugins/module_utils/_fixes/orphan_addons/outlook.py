# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the upgrade to one release could select an orphan."""

from __future__ import annotations

from ..._facts.addon_usage import CNIS, PUBLIC_NAMESPACE, release_suffix, shipped_with
from ..._judging.check import Prospect
from ..._model import kinds
from ..._model.diagnosis import Diagnosis, Outlook
from ..._model.fields import version_numbers


def outlook(diagnosis: Diagnosis, prospect: Prospect) -> Outlook:
    snapshot, cluster = prospect.snapshot, prospect.cluster
    if diagnosis.cluster:
        return "stalls"
    orphan = snapshot.find(kinds.ADDON_RELEASE, PUBLIC_NAMESPACE, diagnosis.key[-1])
    if diagnosis.severity == "info" or orphan is None or prospect.release is None:
        return None
    cni = orphan.at("spec", "addonRef", "name")
    in_use = [name for name in CNIS if snapshot.find(kinds.CLUSTER_ADDON, cluster.namespace, f"{cluster.name}-{name}")]
    if in_use and cni not in in_use:
        return None
    version = orphan.at("spec", "version")
    rivals = [
        each.at("spec", "version")
        for each in shipped_with(snapshot, prospect.release)
        if each.at("spec", "addonRef", "name") == cni
    ]
    # The newest version that fits the minor wins, and two of one version tie.
    fits_the_minor = version_numbers(release_suffix(orphan.name))[:2] == version_numbers(prospect.release)[:2]
    wins = fits_the_minor and all(version_numbers(version) >= version_numbers(rival) for rival in rivals)
    return "stalls" if version in rivals or wins else None
