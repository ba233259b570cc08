# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""While a VKS or VM Operator controller is down, no cluster on the Supervisor moves."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from .._facts.stages import BEFORE_A_MACHINE, JOINING
from .._judging.check import Check, Saving
from .._model import kinds
from .._model.diagnosis import Diagnosis
from .._model.objects import Obj
from .._model.snapshot import Snapshot
from .._options.settings import Settings
from .._util.commands import kubectl
from .._util.errors import Unknown
from .._util.text import listed, one_line
from .stalls.clues import failing

ID = "supervisor_controllers"
SERVICE = ("vmware-system-supervisor-services", "svc-tkg.vsphere.vmware.com")
VM_OPERATOR = "vmware-system-vmop"
_BEFORE_THE_SERVICE = ("vmware-system-tkg", "vmware-system-capw")


def hosts_controllers(namespace: str) -> bool:
    return namespace.startswith("svc-tkg-") or namespace in (VM_OPERATOR, *_BEFORE_THE_SERVICE)


def _deployments(snapshot: Snapshot) -> list[Obj]:
    try:
        return [deployment for deployment in snapshot.all(kinds.DEPLOYMENT) if hosts_controllers(deployment.namespace)]
    except Unknown as unknown:
        namespaces = list(filter(hosts_controllers, snapshot.namespace_names())) if unknown.forbidden else []
        if not namespaces:
            raise
        return [deployment for namespace in namespaces for deployment in snapshot.within(kinds.DEPLOYMENT, namespace)]


def _judge(snapshot: Snapshot, _settings: Settings) -> Iterator[Diagnosis]:
    yield from _judge_service(snapshot)
    for deployment in _deployments(snapshot):
        wanted, available = deployment.at("spec", "replicas") or 0, deployment.at("status", "availableReplicas") or 0
        unmet = [
            found
            for name in ("Available", "Progressing")
            if (found := deployment.condition(name)).get("status") == "False"
        ]
        if unmet or not available:
            yield Diagnosis(
                check=ID,
                key=(deployment.namespace, deployment.name),
                severity="blocker" if wanted and not available else "warning",
                summary=f"The Supervisor's controller {deployment.path} has {available} of {wanted} pods available.",
                evidence=[deployment.quote(condition) for condition in unmet]
                or [f"{deployment} has no pod that is ready."],
                next_steps=[f"Look at its pods and their logs: {kubectl('get', 'pods', '-n', deployment.namespace)}"],
                explains=JOINING | {"removal"} if deployment.namespace == VM_OPERATOR else BEFORE_A_MACHINE,
            )


def _judge_service(snapshot: Snapshot) -> Iterator[Diagnosis]:
    """Its update can fail for good while the old Deployments stay available."""
    packages = _failing_packages(snapshot)
    if not packages:
        return
    errors = [
        f'{each}: "{one_line(each.at("status", "usefulErrorMessage") or failing(each)[0].get("message"), 8000)}"'
        for each in packages
    ]
    deepest = packages[-1]
    advice = [
        f"Read the whole error: {kubectl('describe', '-n', deepest.namespace, kinds.PACKAGE_INSTALL.resource, deepest.name)}"
    ]
    if re.search("imgpkg|Fetching image|ImagePull|registry", " ".join(errors), re.IGNORECASE):
        advice[:0] = [
            "See that the Supervisor can reach and trust the registry in the error. Without internet access, "
            "mirror the service's bundle in full, with its nested bundles.",
            "If a child package still names the old registry, pause the parent package, touch the child so that it is evaluated again, and resume the parent.",
        ]
    yield Diagnosis(
        check=ID,
        key=SERVICE,
        severity="blocker",
        summary=f"The VKS service does not reconcile: {listed(packages, 3)}.",
        evidence=errors[::-1],
        next_steps=[*advice, "Start no upgrade until the service has reconciled."],
        explains=frozenset({"service", "class", "topology", "upgrade_hook", "addons"}),
    )


def _failing_packages(snapshot: Snapshot) -> list[Obj]:
    """The service's own first. Older permissions do not cover these, and the report's lacks then says so."""
    found: list[Obj] = []
    with suppress(Unknown):
        found += filter(None, [snapshot.get(kinds.PACKAGE_INSTALL, *SERVICE)])
    if any(failing(each, "ReconcileFailed") for each in found) or not found:
        with suppress(Unknown):
            found += [each for each in snapshot.all(kinds.PACKAGE_INSTALL) if each.namespace.startswith("svc-tkg-")]
    return [each for each in found if failing(each, "ReconcileFailed", "DeleteFailed")]


CHECK = Check(
    ID,
    _judge,
    (kinds.DEPLOYMENT,),
    saving=Saving(wants=lambda obj: obj.kind == kinds.DEPLOYMENT and hosts_controllers(obj.namespace)),
)
