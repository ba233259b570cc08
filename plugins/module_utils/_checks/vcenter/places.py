# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where in vCenter a VM class, library or quota is set, and to what. Each is empty without a vCenter."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ..._judging.check import Check
from ..._model import vcenter
from ..._model.diagnosis import Diagnosis, Obstacle
from ..._model.objects import Obj
from ..._model.snapshot import Snapshot
from ..._options.settings import Settings
from ..._util.errors import Unknown, reading
from ..._util.text import listed

Place = Callable[[Snapshot, str], str]


def vm_classes(snapshot: Snapshot, namespace: str) -> str:
    found = vcenter.namespace(snapshot, namespace)
    if found is None:
        return ""
    bound = listed(sorted(found.at("spec", "vm_service_spec", "vm_classes") or ()), 30) or "none"
    return f"vCenter binds VM classes under namespace {namespace}, VM Service (vm_service_spec.vm_classes). It has: {bound}."


def libraries(snapshot: Snapshot, _namespace: str) -> str:
    found = vcenter.supervisor(snapshot)
    if found is None:
        return ""
    default = found.at("spec", "default_kubernetes_service_content_library")
    names = dict.fromkeys(filter(None, [default, *(found.search("spec.content_libraries[].content_library") or ())]))
    return (
        f"Node images come from the content library of the Supervisor {found.at('status', 'name')} in vCenter "
        f"(default_kubernetes_service_content_library, content_libraries), not from a namespace's. It has: {listed(names) or 'none'}."
    )


def quota(snapshot: Snapshot, namespace: str) -> str:
    found = vcenter.namespace(snapshot, namespace)
    if found is None:
        return ""
    policies = (f"policy {each.get('policy')} {_limit(each.get('limit'))}" for each in _storage(found))
    total = _limit(found.at("spec", "resource_spec", "storage_request_limit"))
    return (
        f"vCenter sets storage limits under namespace {namespace}, Capacity and Usage (storage_specs, "
        f"resource_spec.storage_request_limit). It has: {listed(policies) or 'no policy'}; in all {total}."
    )


def _storage(namespace: Obj) -> list[dict[str, object]]:
    return list(namespace.at("spec", "storage_specs") or ())


def _limit(mebibytes: object) -> str:
    return "unlimited" if mebibytes is None else f"{mebibytes} MiB"


def said(place: Place, snapshot: Snapshot, namespace: str) -> str:
    """The check vcenter reports a read that fails. What this would add to is known without it."""
    with suppress(Unknown), reading("vCenter's answer"):
        return place(snapshot, namespace)
    return ""


def placed(obstacles: Iterable[Obstacle], place: Place, snapshot: Snapshot, namespace: str) -> list[Obstacle]:
    return [
        Obstacle(each.fact, f"{each.remedy} {said(place, snapshot, namespace)}".rstrip())
        if "vCenter" in each.remedy
        else each
        for each in obstacles
    ]


_OF_A_CHECK = {"vm_class_or_image": (vm_classes, libraries), "quota_or_placement": (quota,)}


def with_places(check: Check) -> Check:
    def judge(snapshot: Snapshot, settings: Settings) -> Iterator[Diagnosis | Unknown]:
        for result in check.judge(snapshot, settings):
            if isinstance(result, Diagnosis) and result.namespace:
                places = (said(place, snapshot, result.namespace) for place in _OF_A_CHECK[check.id])
                result.next_steps = [*result.next_steps[:1], *filter(None, places), *result.next_steps[1:]]
            yield result

    return replace(check, judge=judge) if check.id in _OF_A_CHECK else check
