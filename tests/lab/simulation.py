"""A fleet in memory, and a clock, for a campaign's pure decision. It keeps its own books on what must never happen."""

import math
import random
import uuid
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

from ansible_collections.vks.remediation.plugins.module_utils._campaign.decide import decide
from ansible_collections.vks.remediation.plugins.module_utils._campaign.members import Survey, planned
from ansible_collections.vks.remediation.plugins.module_utils._campaign.observation import (
    Observation,
    Sight,
    WorkResult,
)
from ansible_collections.vks.remediation.plugins.module_utils._campaign.spec import Spec, Stage, Window
from ansible_collections.vks.remediation.plugins.module_utils._campaign.state import Hop, Member
from ansible_collections.vks.remediation.plugins.module_utils._campaign.transitions import carry_out_commands, settle
from ansible_collections.vks.remediation.plugins.module_utils._campaign.turns import Turns, agenda_for
from ansible_collections.vks.remediation.plugins.module_utils._model.versions import minor_of

ZONES = ("Europe/Paris", "America/Chicago")
# Five weeks before Europe's change of clocks, and three before America's.
BEGIN = int(datetime(2027, 2, 22, tzinfo=timezone.utc).timestamp())
HOUR, PAIR, TARGET, SOAK = 3600, "example.com/pair", 34, 9 * 24 * 3600
FREEZE = [BEGIN + 9 * 24 * HOUR, BEGIN + 12 * 24 * HOUR]


def release(minor):
    return f"v1.{minor}.3+vmware.1-vkr.1"


@dataclass
class Simulated:
    member: Member
    first: int
    minor: int
    arrives: int = 0
    # fixable, or hard until a person frees it.
    stall: str | None = None
    no_go_until: int = 0
    # When it was through with each minor.
    through: dict = field(default_factory=dict)
    is_given_up: bool = False


class Simulation:
    def __init__(self, seed, clusters, supervisors):
        self.random, self.now, self.step = random.Random(seed), BEGIN, HOUR
        self.hosts = [f"site-{number}" for number in range(supervisors)]
        self.zone = {host: ZONES[number % 2] for number, host in enumerate(self.hosts)}
        self.down_until, self.counts = dict.fromkeys(self.hosts, 0), Counter()
        nights = [
            Window(22 * 60, 4 * 60, zone, list(range(7)), [host for host in self.hosts if self.zone[host] == zone])
            for zone in ZONES
        ]
        stages = [
            Stage("dev", soak=SOAK, tolerate=2),
            Stage("test", soak=SOAK, tolerate=2),
            Stage("prod", soak=SOAK, approval=True, tolerate=2, windows=[each for each in nights if each.supervisors]),
        ]
        spec = Spec("q1", f"v1.{TARGET}", stages, freezes=[FREEZE], apart=[PAIR], fixes=["stale_machinesets"])
        surveys = {host: Survey({"pairs": []}, [], []) for host in self.hosts}
        for number in range(clusters):
            host, minor = (
                self.hosts[number % supervisors],
                self.random.choice((31, 31, 31, 32, 33, 34, 35)) if number > 8 else 31,
            )
            hops = [Hop(f"v1.{each}", release(each), each) for each in range(minor + 1, TARGET + 1)]
            pairs = [f"{PAIR}={number // 2}"] * (number % 10 < 2)
            member = Member(
                host,
                f"team/c{number}",
                str(uuid.UUID(int=self.random.getrandbits(128))),
                number // 3 % 3 if number > 8 else number % 3,
                5,
                release(minor),
                hops,
                pairs,
                "pending" if hops else "done",
            )
            surveys[host].members.append(member)
            surveys[host].entry["pairs"] += pairs
        self.state = planned(spec, surveys)
        self.clusters = {
            each.uid: Simulated(each, minor_of(each.start), minor_of(each.start)) for each in self.state.members
        }
        self.is_halted = self.is_approved = False

    def run(self, weeks):
        while not self.state.is_over and self.now < BEGIN + weeks * 7 * 24 * HOUR:
            self.now += self.step
            self._happenings()
            self._people()
            self._pass()
        return self.state

    def _chance(self, probability, what):
        self.counts[what] += (happens := self.random.random() < probability)
        return happens

    def _happenings(self):
        if self._chance(0.02, "outages"):
            self.down_until[self.random.choice(self.hosts)] = self.now + self.random.randrange(3 * HOUR)
        for each in self.clusters.values():
            if not each.stall and 0 < each.arrives <= self.now:
                each.through.setdefault(each.minor, each.arrives)

    def _people(self):
        """They look in twice a day."""
        state = self.state
        if self.now % (12 * HOUR) >= self.step:
            return
        if Turns(replace(state, status="running"), self.now).awaiting_approval:
            state.commands.append({"command": "approve", "stages": ["prod"]})
            self.is_approved = True
        if failed := [member for member in state.members if member.phase == "failed"]:
            for member in failed:
                cluster = self.clusters[member.uid]
                cluster.stall, cluster.arrives, cluster.is_given_up = None, max(cluster.arrives, self.now), False
            state.commands.append({"command": "resume"})
            self.counts["resumes"] += 1
            self.is_halted = False

    def _pass(self):
        state = self.state.copy()
        carry_out_commands(state, self.now, 900)
        state, orders = decide(state, self._observe(agenda_for(state, self.now)), self.now)
        if self._chance(0.03, "lost saves"):
            return
        self.state, self.is_halted = state, state.status == "halted"
        for member in state.members:
            self.clusters[member.uid].is_given_up = member.phase == "failed"
        orders = (
            orders[: self.random.randrange(len(orders))] if orders and self._chance(0.05, "killed passes") else orders
        )
        results = [self._carry_out(order) for order in orders]
        if results and not self._chance(0.05, "lost saves"):
            settle(state, results, self.now, 900)

    def _is_rolling(self, cluster):
        return bool(cluster.stall or cluster.arrives > self.now)

    def _observe(self, agenda):
        seen = {
            host: Observation(1800, "No answer." if self.down_until[host] > self.now else None) for host in self.hosts
        }
        for uid in agenda.follow | agenda.judge | agenda.recheck:
            cluster = self.clusters[uid]
            if not (observation := seen[cluster.member.supervisor]).error:
                sight = observation.sights[uid] = Sight(
                    asked=release(cluster.minor), is_well=not self._is_rolling(cluster), is_judged=uid in agenda.judge
                )
                sight.is_stalled = bool(cluster.stall) and self.now > cluster.arrives
                sight.remedy = "stale_machinesets/old" if cluster.stall == "fixable" else None
                if uid in agenda.judge and cluster.no_go_until < self.now and sight.is_well:
                    sight.go_for = release(cluster.minor + 1)
        for cluster in self.clusters.values() if agenda.pairs else ():
            for pair in cluster.member.pairs if self._is_rolling(cluster) else ():
                seen[cluster.member.supervisor].restless.setdefault(pair, {})[cluster.member.path] = "upgrading"
        return seen

    def _carry_out(self, order):
        cluster = self.clusters[order.uid]
        if order.finding:
            self.counts["fixes"] += 1
            cluster.stall, cluster.arrives = None, self.now + 600
            return WorkResult(order.uid, "fix", "done")
        self._require_that_it_may_start(cluster)
        self.counts["starts"] += 1
        cluster.minor, cluster.arrives = cluster.minor + 1, self.now + self.random.randrange(1200, 3600)
        rarely = min(0.03, 12 / len(self.clusters) / 2)
        cluster.stall = (
            "fixable" if self._chance(0.03, "stalls") else "hard" if self._chance(rarely, "hard stalls") else None
        )
        cluster.no_go_until = cluster.arrives + 20 * HOUR * self._chance(0.01, "no_go")
        return WorkResult(order.uid, "start", "done")

    def _require_that_it_may_start(self, cluster):
        member, minor = cluster.member, cluster.minor + 1
        hour = datetime.fromtimestamp(self.now, ZoneInfo(self.zone[member.supervisor])).hour
        assert member.stage < 2 or (self.is_approved and (hour >= 22 or hour < 4)), (
            "outside its window, or not approved"
        )
        assert not FREEZE[0] <= self.now < FREEZE[1], "in a freeze"
        assert not self.is_halted, "behind a halt"
        assert minor <= TARGET and not self._is_rolling(cluster), "twice"
        assert [each.hop.round for each in self.state.members if each.uid == member.uid] == [minor], "twice"
        for other in self.clusters.values():
            if other is not cluster and member.pairs and other.member.pairs == member.pairs:
                assert not self._is_rolling(other), "beside its partner"
            needed = minor if other.member.stage < member.stage else minor - 1
            if other.member.stage <= member.stage and other.first < needed and not other.is_given_up:
                assert other.through.get(needed, math.inf) + SOAK <= self.now, "ahead of its stage"
