"""What the modules that talk to a Supervisor return."""

from typing import Any

_STARTED = "when the run could start"
_OUTSIDE = "outside the collection's playbooks, which leave it to the report"


def _value(type_: str, description: str, sample: Any = None, **more: Any) -> dict[str, Any]:
    outer, _of, elements = type_.partition(" of ")
    entries = {"description": description, "type": outer, "elements": elements or None, "sample": sample, **more}
    return {key: value for key, value in entries.items() if value is not None}


_ALWAYS = {
    "run_dir": _value("str", "The run's folder.", "/srv/vks-runs/20270109-061500-3fa9c1", returned=_STARTED),
    "status": _value(
        "str", "V(ok), V(unreachable), V(failed), or V(skipped) outside an approved plan.", "ok", returned=_STARTED
    ),
    "problems": _value(
        "list of str",
        "What made the task fail, or will make the playbook fail once the report is written.",
        returned=_STARTED,
    ),
}
_STEP = {
    "verb": _value("str", "V(patch), V(delete), V(create) or V(wait).", "delete"),
    "object": _value("dict", "Its apiVersion, kind, namespace, name and uid."),
    "description": _value("str", "The step in words.", "Delete MachineSet team-a/shop-np0-old"),
    "done": _value("bool", "Whether the write took effect.", returned="for a write"),
}
_FINDING = {
    "id": _value("str", "The same on every run.", "stale_machinesets/team-a/shop-np0-old"),
    "severity": _value("str", "V(blocker), V(warning) or V(info).", "blocker"),
    "outcome": _value("str", "V(planned), V(fixed), V(needs_consent), V(manual), V(failed) or V(ignored).", "fixed"),
    "summary": _value("str", "What is wrong."),
    "evidence": _value("list of str", "What shows it."),
    "next_steps": _value("list of str", "What a person should do, the most useful first."),
    "consent": _value("str", "The token for O(accept), or null."),
    "steps": _value("list of dict", "The fix.", contains=_STEP),
}
_CLUSTER = {
    "namespace": _value("str", "Its namespace.", "team-a"),
    "name": _value("str", "Its name.", "shop"),
    "state": _value("str", "V(healthy), V(degraded), V(upgrading), V(stuck), V(deleting) or V(unknown).", "stuck"),
    "current_version": _value("str", "The version of its oldest node.", "v1.34.1+vmware.1"),
    "target_version": _value("str", "The version that it is to have.", "v1.35.2+vmware.1"),
    "nodes_by_version": _value("dict", "How many Machines have each version.", {"v1.34.1+vmware.1": 2}),
    "link": _value("str", "The stage at which its rollout is blocked, or null.", "drain"),
    "readiness": _value(
        "dict",
        "Its C(verdict), C(target), C(reasons) with their C(next_steps), C(unchecked) and C(notes).",
        returned="with a target version",
    ),
}
_JUDGED = {
    "checks": _value(
        "dict",
        "For each check, V(found), V(clear), V(not_applicable) or V(unknown).",
        {"stale_machinesets": "found"},
        returned=_OUTSIDE,
    ),
    "findings": _value(
        "list of dict",
        "The findings, with all the fields that C(report.json) has.",
        returned=_OUTSIDE,
        contains=_FINDING,
    ),
}
_CLUSTERS = {
    "clusters": _value(
        "list of dict",
        "Each cluster's progress, with all the fields that C(report.json) has.",
        returned=_OUTSIDE,
        contains=_CLUSTER,
    )
}
_BEYOND_ALWAYS = {
    "supervisor_info": _JUDGED | _CLUSTERS,
    "supervisor_snapshot": {"snapshot": _value("str", "The snapshot's path.", returned=_OUTSIDE)},
    "upgrade_wait": _CLUSTERS,
    "cluster_upgrade": _JUDGED
    | _CLUSTERS
    | {"by_host": _value("dict", "For each Supervisor, its own C(changed), C(failed) and C(msg).", returned=_STARTED)},
}


def returns_of(module: str) -> dict[str, Any]:
    own = _BEYOND_ALWAYS.get(module, _JUDGED)
    return _ALWAYS | (
        own if module == "supervisor_info" else {name: _by_reference(value) for name, value in own.items()}
    )


def _by_reference(value: dict[str, Any]) -> dict[str, Any]:
    """The fields are described once."""
    rest = {key: item for key, item in value.items() if key != "contains"}
    return (
        rest | {"description": f"{value['description']} See M(vks.remediation.supervisor_info)."}
        if "contains" in value
        else value
    )
