# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Says, for one blockage, what is stuck, why as far as the evidence goes, and what to do."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass

from ..._facts.stages import HELD, UNEXPLAINED
from ..._model import kinds
from ..._model.fields import node_name
from ..._model.objects import Obj
from ..._util.commands import advice, kubectl
from ..._util.text import one_line
from .clues import Blockage, Clue
from .reasons import REASONS, STALLED, Reason

MOST_QUOTES = 6
_CONTROLLERS = {kinds.CONTROL_PLANE: "capi-kubeadm-control-plane-controller-manager"}


@dataclass(frozen=True)
class Explanation:
    blockage: Blockage
    reason: Reason | None
    # The most telling first.
    clues: list[Clue]

    @property
    def check(self) -> str:
        stage = self.blockage.stage
        if self.reason is None:
            return UNEXPLAINED if self.blockage.is_guess else stage.check
        return self.reason.check or (STALLED if stage.check == UNEXPLAINED else stage.check)

    @property
    def sentence(self) -> str:
        obj = self.blockage.obj
        stuck = self.blockage.stage.stuck.format(object=f"{obj.kind.name} {obj.name}")
        if self.reason:
            return f"{stuck}: {self.reason.cause}"
        if self.blockage.stage == HELD:
            return stuck
        if self.clues and self.clues[0].weight > 1:
            telling = self.clues[0]
            return f"{stuck}. {telling.obj.kind.name} {telling.obj.name} says: {one_line(telling.message or telling.text, 200).rstrip('.')}"
        return f"{stuck}. The Supervisor does not show why"

    @property
    def evidence(self) -> list[str]:
        return [*dict.fromkeys(clue.quote for clue in self.clues[:MOST_QUOTES]), *self.blockage.facts]

    def advice(self, cluster: Obj) -> list[str]:
        obj = self.blockage.obj
        service = re.search(r"\.(svc-tkg-[a-z0-9-]+)\.svc", " ".join(clue.text for clue in self.clues))
        names = {
            "cluster": cluster.name,
            "namespace": cluster.namespace,
            "name": obj.name,
            "node": node_name(obj) or obj.name,
            "vm": next((clue.obj.name for clue in self.clues if clue.obj.kind == kinds.VM), obj.name),
            "service_namespace": service[1] if service else "svc-tkg-DOMAIN",
        }
        fields = {key: shlex.quote(value) for key, value in names.items()} | {
            "describe": kubectl("describe", "-n", obj.namespace, obj.kind.resource, obj.name),
            "controller": _CONTROLLERS.get(obj.kind, "capi-controller-manager"),
        }
        steps = [advice(step, **fields) for step in (self.reason or self.blockage.stage).advice]
        if self.reason is None and self.clues and self.clues[0].is_error:
            steps.insert(
                0,
                f"Start from the error of {self.clues[0].obj}, which is quoted first. If it does not say enough, go on as follows.",
            )
        return [*steps, *self.blockage.advice]


def explain(blockage: Blockage) -> Explanation:
    clues = sorted(blockage.clues, key=lambda clue: -clue.weight)
    fitting = ((reason, clue) for reason in REASONS for clue in clues if reason.fits(blockage.stage, clue.text))
    reason, telling = (blockage.reason, None) if blockage.reason else next(fitting, (None, None))
    return Explanation(blockage, reason, sorted(clues, key=lambda clue: clue is not telling))
