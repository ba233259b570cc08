# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the topology would do to the original control plane once the Cluster refers to it again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._model.fields import same_version, templates_of
from ..._model.objects import Obj
from .situation import Situation


def differences(situation: Situation) -> tuple[list[str], list[Any]]:
    """In words, and what else a consent to them must be tied to."""
    cluster, pair = situation.cluster, situation.control_plane
    if not pair.wrong:
        return [], []
    original = pair.original
    # The topology has already shaped the duplicate that the Cluster refers to, so that one is the preview.
    preview = next((obj for obj in pair.duplicates if obj.name == pair.referenced), None)
    found = []
    tied_to: list[Any] = [cluster.uid, original.uid]

    now = original.at("spec", "replicas")
    for wanted in (
        cluster.at("spec", "topology", "controlPlane", "replicas"),
        preview and preview.at("spec", "replicas"),
    ):
        if wanted is not None and wanted != now:
            found.append(f"The control plane would be resized from {now} to {wanted} replicas.")
            break
    running = original.at("spec", "version")
    for version in (cluster.at("spec", "topology", "version"), preview and preview.at("spec", "version")):
        if version and not same_version(version, running):
            found.append(f"The control plane would roll from {running} to {version}.")
            break
    if preview:
        # Bootstrap settings can hold credentials. Only their paths are shown; the generations stand for the values.
        paths = [path for path, _old, _new in _diff(_rolling_spec(original), _rolling_spec(preview), "spec")]
        found += [f"The control plane would roll: {path} differs." for path in paths]
        tied_to += [obj.meta.get("generation") for obj in (original, preview) if paths]
        found += _template_differences(situation, original, preview)
    return found, tied_to


def _rolling_spec(control_plane: Obj) -> Any:
    return control_plane.search(
        "spec.{kubeadmConfigSpec: kubeadmConfigSpec, rolloutAfter: rollout.after || rolloutAfter}"
    )


def _template_differences(situation: Situation, original: Obj, preview: Obj) -> Iterator[str]:
    """Each control plane names a template of its own, so the contents are compared."""
    templates = [
        situation.snapshot.find(kind, obj.namespace, name)
        for obj in (original, preview)
        for kind, name in templates_of(obj)
    ]
    specs = [template.at("spec", "template", "spec") for template in templates if template]
    if len(specs) != 2 or None in specs:
        yield f"The control plane may roll: the machine template of {preview} cannot be compared."
        return
    for path, old, new in _diff(specs[0], specs[1], "the machine template's spec"):
        yield f"The control plane would roll: {path} goes from {old!r} to {new!r}."


def _diff(old: Any, new: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old or {}, dict) and isinstance(new or {}, dict) and (old or new):
        for key in sorted({*(old or {}), *(new or {})}):
            yield from _diff((old or {}).get(key), (new or {}).get(key), f"{path}.{key}")
    elif old != new and not (old in (None, {}, []) and new in (None, {}, [])):
        yield path, old, new
