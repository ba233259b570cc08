# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One cluster that an upgrade run is concerned with."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from ..._judging.case import Case
from ..._options.settings import Settings
from ..._readiness.capacity import Claim


@dataclass
class ClusterUpgrade:
    supervisor: str
    case: Case
    release: str | None
    claims: list[Claim]
    # It has been given the release, by this run or before it.
    is_underway: bool
    # When a run with the target next last took it a minor.
    marked: datetime | None = None

    @property
    def path(self) -> str:
        return str(self.case.diagnosis.cluster_path)

    @property
    def is_due(self) -> bool:
        return self.case.outcome == "planned" and not self.is_underway

    @property
    def is_awaited(self) -> bool:
        return self.case.outcome == "planned" and self.is_underway

    def turn(self, settings: Settings) -> int:
        """Its place in the scope as that was given."""
        diagnosis = self.case.diagnosis
        given, own = settings.clusters or settings.namespaces, (self.path, diagnosis.cluster)
        return next(
            (
                place
                for place, name in enumerate(given)
                if name in (own if settings.clusters else [diagnosis.namespace])
            ),
            0,
        )
