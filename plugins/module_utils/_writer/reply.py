# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What became of one request to write."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .._model.objects import Json

Result = Literal["done", "conflict", "denied", "forbidden", "rejected", "uncertain"]


@dataclass(frozen=True)
class Reply:
    # denied: by admission or validation. forbidden: by RBAC. rejected: for any other reason, and it did not run.
    result: Result
    detail: str | None = None
    # The object as admission left it, and what admission warned of.
    answer: Json | None = None
    warnings: tuple[str, ...] = ()
    # It has not been seen to take effect, and no later read can show that it will not.
    may_land: bool = False

    @property
    def is_refusal(self) -> bool:
        return self.result in ("denied", "forbidden")
