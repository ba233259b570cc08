# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A report as people think of it: by cluster, with each fault once. The views share this."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils._model.diagnosis import SEVERITIES
from ...module_utils._model.objects import Json
from ...module_utils._util.text import count, lasting, listed, parse_time
from . import campaign

_TITLES = {
    "campaign": "Campaign",
    "upgrade": "Upgrade",
    "preflight": "Preflight",
    "restore": "Restore",
    "collect": "Snapshot",
}
SETTLED = ("fixed", "ignored")
STATES = ("stuck", "degraded", "unknown", "upgrading", "deleting", "healthy")
VERDICTS = ("no_go", "unknown", "go", "done")
# Addresses, times and ids differ between Supervisors with one trouble. An HTTP status tells troubles apart.
_FIGURES = re.compile(r"\b(?![45]\d\d\b(?![.:]\d))\w*\d[\w.:]*")
_OF_FORMAT_1: Json = {"link": None, "since": None, "nodes_lost": 0, "new": None, "first_seen": None, "offers": {}}


def blocks(finding: Json) -> bool:
    return finding["severity"] == "blocker" and finding["outcome"] not in SETTLED


@dataclass(eq=False)
class Cluster:
    supervisor: Json
    row: Json
    # Seconds, where it is stuck or degraded.
    held_for: float | None
    items: list[Item] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"{self.row['namespace']}/{self.row['name']}"

    @property
    def standing(self) -> str:
        state = self.row["state"]
        return f"{state} for {lasting(self.held_for)}" if self.held_for is not None else str(state)

    @property
    def rank(self) -> tuple[int, float, int]:
        worst = min((SEVERITIES.index(each.finding["severity"]) for each in self.items if each.is_open), default=3)
        return STATES.index(self.row["state"]), -(self.held_for or 0), worst


@dataclass(eq=False)
class Item:
    """One finding on one Supervisor."""

    supervisor: Json
    finding: Json
    clusters: list[Cluster]
    cause: Item | None = None

    @property
    def outcome(self) -> str:
        return str(self.finding["outcome"])

    @property
    def is_open(self) -> bool:
        return self.outcome not in SETTLED

    @property
    def paths(self) -> list[str]:
        finding = self.finding
        return [f"{finding['namespace']}/{finding['cluster']}"] if finding["cluster"] else list(finding["affects"])

    @property
    def writes(self) -> list[Json]:
        return [step for step in self.finding["steps"] if step["verb"] != "wait" and not step.get("refused")]

    @property
    def made(self) -> list[Json]:
        return [step for step in self.writes if step.get("done")]

    @property
    def irreversible(self) -> list[Json]:
        """Of a fix that deletes, the deletions are what cannot be taken back."""
        undo = self.finding["undo"]
        if undo and not undo["reversible"]:
            return [step for step in self.writes if step["verb"] == "delete"] or self.writes
        return []

    @property
    def worst_held(self) -> Cluster | None:
        held = [cluster for cluster in self.clusters if cluster.held_for is not None]
        return max(held, key=lambda cluster: cluster.held_for or 0, default=None)

    @property
    def rank(self) -> tuple[object, ...]:
        """A cluster's own cause goes before a fault of the whole Supervisor that touches it."""
        held, finding = self.worst_held, self.finding
        is_blocker = finding["severity"] == "blocker"
        seconds = held.held_for or 0 if held and is_blocker else -1
        return not is_blocker, finding["new"] is False, -seconds, not finding["cluster"], self.paths[:1]

    @property
    def next_step(self) -> str | None:
        return next(iter(self.finding["next_steps"]), None)

    @property
    def quote(self) -> str | None:
        """What the Supervisor itself says about a blocked stage."""
        return next(iter(self.finding["evidence"]), None) if self.finding["link"] else None

    @cached_property
    def fault(self) -> tuple[object, ...]:
        """The same for findings that differ only in names, numbers and times."""
        finding = self.finding
        own = re.escape(finding["cluster"] or "/")
        text = " ".join(filter(None, [finding["summary"], finding["error"], self.quote]))
        words = ("" if re.search(rf"[\d/]|(?<![A-Za-z]){own}(?![A-Za-z])", word) else word for word in text.split())
        shape = " ".join(word.rstrip("s.,") for word in words if word)
        return finding["check"], self.outcome, finding["severity"], finding["new"], shape


@dataclass
class Trouble:
    """One reason for which Supervisors or checks could not be read, or a task failed."""

    text: str
    label: str
    supervisors: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    commands: Collection[str] = ()


def grouped(items: Iterable[Item]) -> list[list[Item]]:
    groups: dict[tuple[object, ...], list[Item]] = {}
    for item in items:
        groups.setdefault(item.fault, []).append(item)
    return list(groups.values())


def diff_lines(step: Json) -> Iterator[tuple[str, str]]:
    """A write, as lines with a sign."""
    target = step["object"]
    if step["verb"] != "patch":
        facts = [
            f"UID {target['uid']}" if target["uid"] else None,
            step.get("propagation") and f"propagation {step['propagation']}",
        ]
        yield (
            "-" if step["verb"] == "delete" else "+",
            ", ".join(filter(None, [f"{target['kind']} {target['name']}", *facts])),
        )
    for change in step.get("changes", ()):
        for sign, value in (("-", change["old"]), ("+", change["value"])):
            if value is not None:
                yield sign, f"{change['path']}: {json.dumps(value, ensure_ascii=False)}"


def was_read(supervisor: Json) -> bool:
    return bool(supervisor["status"] == "ok")


class FleetView:
    def __init__(self, report: Json) -> None:
        self.report, self.supervisors = report, report["supervisors"]
        self.clusters: list[Cluster] = []
        self.items: list[Item] = []
        for supervisor in self.supervisors:
            self._add(supervisor)
        self.clusters.sort(key=lambda cluster: cluster.rank)
        self.items.sort(key=lambda item: (item.outcome != "failed", not item.is_open, (item.cause or item).rank))

    def _add(self, supervisor: Json) -> None:
        now, by_path = parse_time(supervisor.get("taken") or self.report["finished"]), {}
        for row in supervisor["clusters"]:
            since = parse_time(row["since"]) if row["state"] in ("stuck", "degraded") else None
            cluster = Cluster(supervisor, row, max(0, (now - since).total_seconds()) if now and since else None)
            by_path[cluster.path] = cluster
        by_id: dict[str, Item] = {}
        for finding in supervisor["findings"]:
            item = Item(supervisor, _OF_FORMAT_1 | finding, [], by_id.get(finding["caused_by"]))
            item.clusters = [by_path[path] for path in item.paths if path in by_path]
            for cluster in item.clusters:
                cluster.items.append(item)
            by_id[finding["id"]] = item
            self.items.append(item)
        self.clusters += by_path.values()

    @property
    def is_offline(self) -> bool:
        return all(supervisor["source"] == "snapshot" for supervisor in self.supervisors)

    @property
    def is_plan(self) -> bool:
        return bool(self.report.get("planned_at", self.report["check_mode"])) and not self.is_offline

    @property
    def title(self) -> str:
        if self.is_offline:
            times = sorted({each["taken"] for each in self.supervisors if each.get("taken")})
            span = " to ".join(dict.fromkeys([*times[:1], *times[-1:]])) or "at an unknown time"
            return f"Diagnosis of files saved {span}"
        if self.report.get("campaign"):
            is_plan = self.report["campaign"]["state"] == "planned"
            return f"Campaign {self.report['campaign']['name']}{' (plan)' if is_plan else ' (dry run)' * self.report['check_mode']}"
        return _TITLES.get(self.report["purpose"], "Remediation") + (" (dry run)" if self.report["check_mode"] else "")

    @cached_property
    def changed(self) -> list[Item]:
        """A failed fix is among these too, if it made a write."""
        return [item for item in self.items if item.outcome == "fixed" or item.made]

    @cached_property
    def planned(self) -> list[Item]:
        live = (item for item in self.items if item.supervisor["source"] == "live")
        return [item for item in live if item.outcome == "planned" and self.is_plan]

    @cached_property
    def failed(self) -> list[Item]:
        return [item for item in self.items if item.outcome == "failed"]

    @cached_property
    def for_a_person(self) -> list[Item]:
        """A symptom is left to its cause, unless that is ignored."""
        elsewhere = {*self.planned, *self.failed}
        return sorted(
            (
                item
                for item in self.items
                if item.is_open and item not in elsewhere
                if item.finding["severity"] != "info" or item.outcome != "manual"
                if item.outcome != "manual" or item.cause is None or item.cause.outcome == "ignored"
            ),
            key=lambda item: item.rank,
        )

    @cached_property
    def not_yet_moving(self) -> list[Cluster]:
        """Fixed, with no other cause known, and still as they were when last read."""
        waiting = {item for item in (*self.for_a_person, *self.failed) if item.finding["severity"] == "blocker"}
        return [
            cluster
            for cluster in self.clusters
            if cluster.row["state"] in ("stuck", "degraded") and waiting.isdisjoint(cluster.items)
            if any(item.outcome == "fixed" for item in cluster.items)
        ]

    @cached_property
    def troubles(self) -> list[Trouble]:
        found: dict[tuple[str, str], Trouble] = {}

        def add(supervisor: Json, label: str, text: str, *checks: str) -> None:
            address = str(supervisor["server"]).partition("://")[2] or "\0"
            trouble = found.setdefault(
                (label, _FIGURES.sub("", text.replace(address, ""))),
                Trouble(text, label, commands=supervisor.get("commands", ())),
            )
            trouble.supervisors = list(dict.fromkeys([*trouble.supervisors, supervisor["name"]]))
            trouble.checks = list(dict.fromkeys([*trouble.checks, *checks]))

        refusals = self.report.get("refusals", ())
        for supervisor in self.supervisors:
            for error in (error for error in supervisor["errors"] if error not in refusals):
                add(supervisor, "error" if was_read(supervisor) else "not read", error)
            for check, causes in supervisor["unknown"].items():
                for cause in (cause for cause in causes if not cause.endswith(tuple(supervisor["errors"]))):
                    add(supervisor, "unknown", cause, check)
        return [*(Trouble(text, "refused") for text in refusals), *found.values()]

    @property
    def unread(self) -> list[Json]:
        return [each for each in self.supervisors if not was_read(each) and each["status"] != "skipped"]

    @cached_property
    def totals(self) -> dict[str, int]:
        outcomes = Counter(item.outcome for item in self.items)
        return {
            "supervisors": len(self.supervisors),
            "not_read": len(self.unread),
            "unknown_checks": sum(len(each["unknown"]) for each in self.supervisors if was_read(each)),
            "clusters": len(self.clusters),
            "stuck": sum(cluster.row["state"] == "stuck" for cluster in self.clusters),
            "blockers": sum(blocks(item.finding) for item in self.items),
            "need_a_person": len(self.for_a_person),
            "planned": len(self.planned),
            "fixed": outcomes["fixed"],
            "failed": outcomes["failed"],
            "ignored": outcomes["ignored"],
            "new": sum(bool(item.finding["new"]) and item.is_open for item in self.items),
            "resolved": sum(len(each.get("resolved", ())) for each in self.supervisors),
        }

    @property
    def needs_a_person(self) -> bool:
        if self.report.get("campaign"):
            return campaign.needs_a_person(self.report["campaign"]) or not self.report["passed"]
        return bool(self.for_a_person or self.failed or self.troubles or not self.report["passed"])

    @property
    def headline(self) -> str:
        """Holds no text from a server."""
        totals, waiting = self.totals, len(self.for_a_person)
        parts = [
            "The run was refused"
            if self.report.get("refusals")
            else self.report.get("widened") and "The input has an error",
            totals["failed"] and f"{count(totals['failed'], 'fix', 'fixes')} failed",
            totals["not_read"] and f"{count(totals['not_read'], 'Supervisor')} could not be read",
            totals["unknown_checks"] and f"{count(totals['unknown_checks'], 'check')} could not be made",
            waiting and f"{count(waiting, 'finding needs', 'findings need')} a person",
        ]
        if self.report.get("campaign"):
            return "".join(f"{part}. " for part in (parts[0], parts[2]) if part) + campaign.headline(
                self.report["campaign"]
            )
        if not any(parts) and not self.report["passed"]:
            parts = ["The run failed"]
        elif not any(parts) and not self.planned:
            parts = ["Nothing needs a person"]
        is_upgrade = self.report["purpose"] == "upgrade"
        planned = ("upgrade is", "upgrades are") if is_upgrade else ("fix is", "fixes are")
        parts.append(totals["planned"] and f"{count(totals['planned'], *planned)} planned")
        parts.append(
            totals["fixed"]
            and (
                f"{count(totals['fixed'], 'cluster was', 'clusters were')} upgraded"
                if is_upgrade
                else f"{count(totals['fixed'], 'finding was', 'findings were')} fixed"
            )
        )
        return " ".join(f"{part}." for part in parts if part)

    def counts(self, key: str) -> dict[str, int]:
        """Of the clusters, by state or by verdict."""
        rows = (cluster.row if key == "state" else cluster.row.get("readiness", {}) for cluster in self.clusters)
        counted = Counter(row.get(key) for row in rows)
        return {name: counted[name] for name in (STATES if key == "state" else VERDICTS) if counted[name]}

    def next_step(self, item: Item) -> str | None:
        only_reads = item.supervisor["source"] == "snapshot" or self.report["purpose"] in ("preflight", "collect")
        if item.outcome == "planned" and only_reads:
            return "remediate.yml can fix this. Run it against the Supervisor, first with --check."
        return item.next_step or ("It was not attempted. Run again." if item.outcome == "planned" else None)

    def where(self, items: list[Item], most: int = 3) -> str:
        """The clusters, or the Supervisors as a whole, that these findings are about."""
        hosts_of: dict[str, dict[str, None]] = {}
        for item in items:
            place = item.paths[0] if item.finding["cluster"] else ""
            hosts_of.setdefault(place, {})[item.supervisor["name"]] = None
        if len(self.supervisors) == 1:
            return listed((place or "the whole Supervisor" for place in hosts_of), most)
        places = [f"{place} on {listed(hosts, most)}".removeprefix(" on ") for place, hosts in hosts_of.items()]
        return "; ".join(places[:most]) + (f"; and {len(places) - most} more" if places[most:] else "")


@dataclass(frozen=True)
class Stakes:
    """What an approver signs for."""

    writes: int
    deletions: int
    nodes: int
    irreversible: int
    # A fix that stopped halfway has cost at most the nodes that it planned for.
    is_in_part: bool

    @classmethod
    def of(cls, items: list[Item], made: bool = False) -> Stakes:
        def counted(steps: Iterable[Json]) -> list[Json]:
            return [step for step in steps if bool(step.get("done")) == made]

        writes = [step for item in items for step in counted(item.writes)]
        return cls(
            len(writes),
            sum(step["verb"] == "delete" for step in writes),
            sum(item.finding["nodes_lost"] for item in items if counted(item.writes)),
            sum(len(counted(item.irreversible)) for item in items),
            made and any(item.finding["nodes_lost"] and item.outcome != "fixed" for item in items),
        )

    def __str__(self) -> str:
        return (
            f"{count(self.writes, 'write')}, {count(self.deletions, 'deletion')}, "
            f"{'up to ' * self.is_in_part}{count(self.nodes, 'node')} lost, "
            f"{count(self.irreversible, 'irreversible step')}"
        )
