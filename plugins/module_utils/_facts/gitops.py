# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tools that keep an object as it is in Git, and so put an edit back."""

from __future__ import annotations

import re

from .._model.objects import Obj

MANAGER = re.compile("argo|flux|kustomize|helm|kapp|terraform|fleet|tmc", re.IGNORECASE)
_MARKS = {
    "argocd.argoproj.io/instance": "Argo CD",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "meta.helm.sh/release-name": "Helm",
    "kapp.k14s.io/app": "kapp",
}


def tools_of(obj: Obj) -> list[str]:
    """Those that have marked it, or else those that write its topology."""
    marked = [tool for mark, tool in _MARKS.items() if mark in obj.labels or mark in obj.annotations]
    writers = (str(entry.get("manager")) for entry in obj.meta.get("managedFields") or () if entry.get("fieldsV1"))
    return list(dict.fromkeys(marked or filter(MANAGER.search, writers)))
