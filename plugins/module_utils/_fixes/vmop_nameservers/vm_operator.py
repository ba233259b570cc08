# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Changes VM Operator's nameservers and restarts it. The fix and its undo share this."""

from __future__ import annotations

from ..._checks.supervisor_controllers import VM_OPERATOR
from ..._model import kinds
from ..._model.diagnosis import Obstacle
from ..._model.objects import OUR_PREFIX, Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Change, Step, Wait, Write, annotation
from ..._options.parsing import nameserver_address
from ..._util.commands import kubectl
from ..._util.errors import Refusal
from ..._util.text import stamp

NAMESPACE = VM_OPERATOR
CONFIG_NAME = "vmoperator-network-config"
DEPLOYMENT_NAME = "vmware-system-vmop-controller-manager"
NAMESERVERS = ("data", "nameservers")
# Written with the value, and holding the restart time of that moment: the restart is due until the two differ.
RESTART_PENDING = OUR_PREFIX + "restart-pending"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_RESTART_TIME = ("spec", "template", *annotation(RESTARTED_AT))
RESTART_BY_HAND = (
    "VM Operator is not restarted, and takes the value up when it next retries each VM. To cut that wait short, run this "
    f"as root on a Supervisor control plane VM: {kubectl('rollout', 'restart', 'deployment', '-n', NAMESPACE, DEPLOYMENT_NAME)}"
)


def read_config(snapshot: Snapshot) -> Obj | None:
    return snapshot.get(kinds.CONFIG_MAP, NAMESPACE, CONFIG_NAME)


def usable_nameservers(config: Obj | None) -> list[str]:
    return list(filter(None, map(nameserver_address, str((config and config.at(*NAMESERVERS)) or "").split())))


def read_deployment(snapshot: Snapshot) -> Obj | None:
    return snapshot.get(kinds.DEPLOYMENT, NAMESPACE, DEPLOYMENT_NAME)


def against_restart(deployment: Obj | None) -> list[Obstacle]:
    if deployment is None or deployment.terminating:
        return [
            Obstacle(
                f"Deployment {NAMESPACE}/{DEPLOYMENT_NAME} is missing, so it cannot be restarted.",
                "See in vCenter whether the Supervisor is being configured or upgraded, and wait until it is running.",
            )
        ]
    if deployment.at("spec", "paused"):
        return [
            Obstacle(
                f"{deployment} is paused, so it cannot be restarted.", f"Ask whoever paused {deployment} to resume it."
            )
        ]
    return []


def write_value(config: Obj, value: str | None, *with_it: Change) -> Write:
    action = "Remove nameservers" if value is None else f"Set nameservers to {value!r}"
    return Write("patch", config, f"{action} in {config}", (Change(NAMESERVERS, value), *with_it))


def write_steps(snapshot: Snapshot, config: Obj, deployment: Obj, value: str | None) -> list[Step]:
    marker = Change(annotation(RESTART_PENDING), _last_restart(deployment), timestamp=True)
    return [write_value(config, value, marker), *_restart_steps(config, deployment, _restart(snapshot, deployment))]


def resume_steps(snapshot: Snapshot, config: Obj, deployment: Obj) -> list[Step]:
    due = config.annotations[RESTART_PENDING] == _last_restart(deployment)
    return _restart_steps(config, deployment, _restart(snapshot, deployment) if due else None)


def _last_restart(deployment: Obj) -> str:
    return deployment.at(*_RESTART_TIME) or "never"


def _restart(snapshot: Snapshot, deployment: Obj) -> Write:
    now = Change(_RESTART_TIME, stamp(snapshot.now, "microseconds"), timestamp=True)
    return Write("patch", deployment, f"Restart {deployment}", (now,), optional=True, if_denied=(RESTART_BY_HAND,))


def _restart_steps(config: Obj, deployment: Obj, restart: Write | None) -> list[Step]:
    done = Change(annotation(RESTART_PENDING), None)
    return [
        *([restart] if restart else []),
        Wait(deployment, f"Wait for the rollout of {deployment}", rollout_pending, only_after=restart),
        Write("patch", config, f"Remove the restart marker from {config}", (done,), dependent=True),
    ]


def rollout_pending(snapshot: Snapshot) -> str | None:
    """The tests of kubectl rollout status, in its order."""
    deployment = read_deployment(snapshot)
    if deployment is None:
        raise Refusal(f"Deployment {NAMESPACE}/{DEPLOYMENT_NAME} disappeared during its rollout.")
    status = deployment.raw.get("status") or {}
    if status.get("observedGeneration", 0) < deployment.meta["generation"]:
        return "The Deployment's controller has not seen the restart."
    progressing = deployment.condition("Progressing")
    if progressing.get("reason") == "ProgressDeadlineExceeded":
        raise Refusal(deployment.quote(progressing))
    wanted, updated = deployment.at("spec", "replicas") or 0, status.get("updatedReplicas", 0)
    if updated < wanted:
        return f"{updated} of {wanted} pods are new."
    if status.get("replicas", 0) > updated:
        return f"{status['replicas'] - updated} old pods are still there."
    if status.get("availableReplicas", 0) < updated:
        return f"{status.get('availableReplicas', 0)} of {updated} new pods are available."
    return None
