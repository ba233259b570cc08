# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the tasks of one pass hand to each other, through the run's folder."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Literal

from .._campaign.observation import Order
from .._campaign.spec import Spec
from .._campaign.state import CampaignState
from .._campaign.view import view_of
from .._model.objects import Json
from .._util.documents import check_version, read_document
from .._util.files import append_line, replace_json
from .folder import Run

SCHEMA_VERSION = 1
FILE_NAME = "campaign.json"


@dataclass
class Pass:
    # plan: for start and replan. idle: there is nothing more to do but the report.
    mode: Literal["plan", "pass", "idle"] = "idle"
    command: str | None = None
    # As the file has it now, and each hook's path.
    spec: Spec | None = None
    hooks: dict[str, str] = field(default_factory=dict)
    # As it was last read or saved, and that resourceVersion.
    state: CampaignState | None = None
    version: str | None = None
    # From vks_plan.
    approved: CampaignState | None = None
    is_plan: bool = False
    has_saved: bool = False
    orders: list[Order] = field(default_factory=list)
    # What a person is to know of this pass.
    notes: list[str] = field(default_factory=list)

    @property
    def has_changed(self) -> bool:
        return bool(self.state and self.spec and self.state.spec != self.spec)

    @classmethod
    def of(cls, run: Run) -> Pass:
        if not (run.path / FILE_NAME).exists():
            return cls()
        stored = read_document(run.path / FILE_NAME, "pass")
        check_version(stored, SCHEMA_VERSION, f"The pass in {run.path}")
        del stored["schema_version"]
        states = {key: CampaignState.decoded(stored[key], "The pass") for key in ("state", "approved") if stored[key]}
        return cls(
            **stored
            | states
            | {
                "spec": stored["spec"] and Spec.from_json(stored["spec"]),
                "orders": [Order(**each) for each in stored["orders"]],
            }
        )

    def keep(self, run: Run) -> None:
        states = {key: state.encoded() for key in ("state", "approved") if (state := getattr(self, key))}
        parts = {
            "schema_version": SCHEMA_VERSION,
            "spec": self.spec and asdict(self.spec),
            "orders": list(map(vars, self.orders)),
        }
        replace_json(run.path / FILE_NAME, vars(self) | states | parts, indent=None)

    def report(self) -> Json | None:
        if self.state is None:
            return None
        view = view_of(self.state, int(time.time()), self.is_plan, self.has_changed and not self.is_plan)
        view["notes"] = [*self.notes, *view["notes"]]
        return view | {"command": self.command} | ({"frozen": self.state.encoded()} if self.is_plan else {})


def hand_on(run: Run, host: str, name: str, document: Json) -> None:
    """Each host has a file of its own, since they work side by side."""
    append_line(run.folder_of(host) / f"{name}.jsonl", json.dumps(document))


def handed_on(run: Run, name: str) -> Iterator[tuple[str, Json]]:
    for host in run.hosts:
        path = run.folder_of(host) / f"{name}.jsonl"
        lines = path.read_text().splitlines(keepends=True) if path.exists() else ()
        # A task that died may have left half a line.
        yield from ((host, json.loads(line)) for line in lines if line.endswith("\n"))
