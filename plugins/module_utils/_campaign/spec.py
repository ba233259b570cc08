# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a campaign's file asks for, checked. Times are seconds since the epoch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .._model.objects import Json
from .._model.selectors import parse_selector, selects
from .._model.versions import minor_of
from .._options.parsing import as_word
from .._readiness.waves import wave_size

HOOKS = ("before_cluster", "after_cluster", "on_event")


@dataclass(frozen=True)
class Selector:
    """All that is given must fit."""

    labels: str = ""
    supervisors: list[str] = field(default_factory=list)
    namespaces: list[str] = field(default_factory=list)
    clusters: list[str] = field(default_factory=list)

    def fits(self, supervisor: str, path: str, labels: Mapping[str, str]) -> bool:
        namespace, name = path.split("/")
        host = as_word(supervisor)
        asked = (
            (self.supervisors, {host}),
            (self.namespaces, {namespace}),
            (self.clusters, {name, path, f"{host}/{path}"}),
        )
        return all(not given or own.intersection(given) for given, own in asked) and selects(
            parse_selector(self.labels), labels
        )


@dataclass(frozen=True)
class Window:
    # Minutes after midnight. One that does not end after its start ends on the next day.
    start: int
    end: int
    zone: str
    # On which it opens, with Monday as 0.
    days: list[int]
    supervisors: list[str] = field(default_factory=list)

    @property
    def closes(self) -> int:
        """Minutes after the midnight before it opens."""
        return self.end + 1440 * (self.end <= self.start)

    def covers(self, supervisor: str) -> bool:
        return not self.supervisors or as_word(supervisor) in self.supervisors


@dataclass(frozen=True)
class Stage:
    name: str
    select: Selector = field(default_factory=Selector)
    waves: list[str] = field(default_factory=lambda: ["1", "25%"])
    soak: int = 0
    approval: bool = False
    tolerate: int = 0
    windows: list[Window] = field(default_factory=list)


@dataclass(frozen=True)
class Spec:
    name: str
    target: str
    stages: list[Stage]
    ticket: str | None = None
    # Where the ConfigMap is.
    supervisor: str = ""
    namespace: str = ""
    # Each from and to.
    freezes: list[list[int]] = field(default_factory=list)
    apart: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)
    # As they are written, since the file's own folder differs from machine to machine.
    hooks: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Json) -> Spec:
        stages = [
            Stage(
                **stage
                | {"select": Selector(**stage["select"]), "windows": [Window(**each) for each in stage["windows"]]}
            )
            for stage in stored["stages"]
        ]
        parts: Json = {"stages": stages}
        return cls(**stored | parts)


def loosened(old: Spec, new: Spec) -> Iterator[str]:
    """The keys in which the new one allows something that the old one did not."""
    facts = {
        "target": new.target == old.target or minor_of(new.target) < minor_of(old.target),
        "ticket": not old.ticket or new.ticket == old.ticket,
        "freezes": all(any(a <= start and end <= b for a, b in new.freezes) for start, end in old.freezes),
        "apart": set(old.apart) <= set(new.apart),
        "fixes": set(new.fixes) <= set(old.fixes),
        "hooks": old.hooks.items() <= new.hooks.items(),
        "stages": [stage.name for stage in old.stages] == [stage.name for stage in new.stages],
    }
    for was, now in zip(old.stages, new.stages, strict=True) if facts["stages"] else ():
        numbers = range(1, len(was.waves) + len(now.waves))
        own = {
            "select": was.select == now.select,
            "waves": all(
                wave_size(now.waves, each, total) <= wave_size(was.waves, each, total)
                for each in numbers
                for total in (1, 10, 10000)
            ),
            "soak": now.soak >= was.soak,
            "approval": now.approval >= was.approval,
            "tolerate": now.tolerate <= was.tolerate,
            "windows": not was.windows
            or (bool(now.windows) and all(_lies_in(each, was.windows) for each in now.windows)),
        }
        facts |= {f"{key} of the stage {now.name}": holds for key, holds in own.items()}
    return (key for key, holds in facts.items() if not holds)


def _lies_in(window: Window, others: list[Window]) -> bool:
    return any(
        window.zone == other.zone
        and set(window.days) <= set(other.days)
        and other.start <= window.start
        and window.closes <= other.closes
        and (not other.supervisors or set() < set(window.supervisors) <= set(other.supervisors))
        for other in others
    )
