# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs of IPv4 addresses."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network
from typing import Any, NamedTuple

from .objects import Json


class Span(NamedTuple):
    first: IPv4Address
    last: IPv4Address

    @classmethod
    def parse(cls, text: str) -> Span:
        first, dash, last = text.partition("-")
        return cls(IPv4Address(first), IPv4Address(last if dash else first))

    @classmethod
    def of(cls, value: Any) -> Span | None:
        """An address, or a range or CIDR as vCenter has them. None for a name, and for IPv6."""
        entry: Json = value if isinstance(value, dict) else {"address": str(value).partition(":")[0], "count": 1}
        try:
            if "prefix" in entry:
                block = IPv4Network(f"{entry['address']}/{entry['prefix']}", strict=False)
                return cls(block[0], block[-1])
            return cls(IPv4Address(entry["address"]), IPv4Address(entry["address"]) + entry["count"] - 1)
        except ValueError:
            return None

    def __str__(self) -> str:
        return f"{self.first}-{self.last}" if self.size > 1 else str(self.first)

    @property
    def size(self) -> int:
        return int(self.last) - int(self.first) + 1

    def overlaps(self, other: Span) -> bool:
        return self.first <= other.last and other.first <= self.last

    def lies_in(self, others: Iterable[Span]) -> bool:
        """Also where it takes several of them."""
        uncovered = int(self.first)
        for other in sorted(others):
            if int(other.first) <= uncovered <= int(other.last):
                uncovered = int(other.last) + 1
        return uncovered > int(self.last)

    def to_json(self) -> Json:
        return {"address": str(self.first), "count": self.size}


def spans_of(values: Iterable[Any] | None) -> list[Span]:
    return list(filter(None, map(Span.of, values or ())))
