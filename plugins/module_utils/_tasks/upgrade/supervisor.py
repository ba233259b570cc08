# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One Supervisor's part in upgrade.yml: its members, its connection and its findings."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import replace

from ..._campaign.observation import Agenda, Observation, Order, WorkResult
from ..._campaign.state import CampaignState, Member
from ..._engine.approval import OutsidePlan
from ..._fixes.cluster_upgrade import UPGRADE, upgrade_check
from ..._judging.case import Case
from ..._judging.check import clusters_in_scope
from ..._model.objects import Json
from ..._model.snapshot import Snapshot
from ..._readiness.check import assessment
from ..._readiness.readiness import Readiness
from ..._runs.record import add_new
from ..._sources.live import LiveSource
from ..._util.errors import Refusal, Unknown, Unreachable
from ..apply import executor_for
from ..campaign.act import act
from ..campaign.diagnose import judge_for_an_upgrade
from ..campaign.observe import observe
from ..input_errors import note_input_errors
from ..session import Session
from ..write_conditions import connect_to_write

NEEDS_A_SCOPE = "An upgrade needs a scope. Set vks_clusters or vks_namespaces, where * means all."
AFTERWARDS = "Once that is cleared, run upgrade.yml again. It waits for this cluster, and then goes on."
# Often enough for a guest that did not answer to be asked again, and seldom enough for single sign-on.
RECONNECT_SECONDS = 60


class SupervisorUpgrade:
    def __init__(self, session: Session) -> None:
        self.session, self.name = session, session.record.name
        self.is_usable = False
        # By path, as the first reading had them. A cluster at the target has no case.
        self.readiness: dict[str, Readiness] = {}
        self.cases: dict[str, Case] = {}
        # What it could not be read about.
        self.lost: list[str] = []
        self._connection: tuple[LiveSource, float] | None = None

    def check_input(self) -> None:
        """Bad input for one Supervisor stops them all."""
        session = self.session
        with session.task(UPGRADE):
            try:
                note_input_errors(session)
                self._require_target_and_scope()
            except OutsidePlan:
                raise
            except Refusal as refusal:
                add_new(session.record.input_errors, str(refusal))
                raise
            self.is_usable = True

    def _require_target_and_scope(self) -> None:
        session, settings = self.session, self.session.settings
        if settings.target_version is None:
            raise Refusal("Set vks_target_version to a version such as v1.34, a release's name, or next.")
        if session.offline and not session.dry_run:
            raise Refusal("An upgrade needs the Supervisor itself. Leave vks_snapshot unset, or use --check.")
        if not (settings.narrowed or settings.covers_all):
            if not session.dry_run:
                raise Refusal(NEEDS_A_SCOPE)
            session.record.warn(f"A real run would stop, also under this plan. {NEEDS_A_SCOPE}")

    def survey(self) -> None:
        session, self.is_usable = self.session, False
        settings, assess = session.settings, assessment(list(session.known_checks.values()))
        with session.task(UPGRADE):
            with session.within_scan_timeout():
                source = session.open_source() if session.offline else connect_to_write(session)
                snapshot = Snapshot(source, settings.focus)
                result = judge_for_an_upgrade(session, snapshot)
            self.cases = {str(case.diagnosis.cluster_path): case for case in result.cases}
            try:
                self.readiness = {
                    each.path: assess(snapshot, settings, each) for each in clusters_in_scope(snapshot, settings)
                }
                self.lost = [path for path, each in self.readiness.items() if each.is_lost]
            except Unknown:
                self.lost = ["its clusters"]
            for path, case in self.cases.items():
                case.outcome = (
                    "planned" if self.readiness[path].is_underway and case.outcome == "manual" else case.outcome
                )
            pins = {
                path: each.target
                for path, each in self.readiness.items()
                if path in self.cases and (each.is_underway or self.cases[path].diagnosis.steps)
            }
            session.record.inputs["pinned_releases"] = dict(settings.pinned_releases) | pins
            session.record.note(UPGRADE, result)
            self.is_usable = not session.offline

    def write(self, paths: Iterable[str]) -> None:
        """The dry runs of a plan, or the marks on clusters that someone else has started."""
        session, cases = self.session, [self.cases[path] for path in paths if self.cases[path].diagnosis.steps]
        with session.task(UPGRADE):
            source, check = connect_to_write(session), upgrade_check(list(session.known_checks.values()))
            settings = replace(session.settings, pinned_releases=session.record.inputs["pinned_releases"])
            executor_for(session, Snapshot(source, settings.focus), source, check, settings).run(cases)
            session.changed |= any(case.made or (session.dry_run and case.outcome == "planned") for case in cases)
            session.record.put(case.finding() for case in cases)

    def mark_those_underway(self) -> None:
        """A plan without this write pins the release instead."""
        approval = self.session.approval
        unmarked = [
            path
            for path, case in self.cases.items()
            if self.readiness[path].is_underway and case.outcome == "planned" and case.diagnosis.steps
            if not (approval and approval.objection(case.diagnosis))
        ]
        if unmarked:
            self.write(unmarked)
        for path in (path for path in unmarked if self.cases[path].outcome not in ("fixed", "planned")):
            add_new(
                self.session.record.errors,
                f"{path} could not be marked, so a rerun with next would take it a further minor. Name the version.",
            )

    def _source(self) -> LiveSource:
        if self._connection is None or time.monotonic() - self._connection[1] > RECONNECT_SECONDS:
            self._connection = connect_to_write(self.session), time.monotonic()
        return self._connection[0]

    def observe(self, state: CampaignState, agenda: Agenda, now: int) -> Observation:
        """A Supervisor that does not answer may do so again in a moment."""
        found = Observation(self.session.settings.stuck_after, "It could not be read.")
        with self.session.task(UPGRADE):
            try:
                found = observe(self.session, self._source(), state, agenda, now)
            except (Unknown, Unreachable) as error:
                found.error = str(error)
        if found.error or any(sight.unread for sight in found.sights.values()):
            self._connection = None
        return found

    def act(self, state: CampaignState, orders: list[Order], deadline: int) -> list[WorkResult]:
        results: list[WorkResult] = []
        if self._connection and any(
            order.uid == member.uid for order in orders for member in state.members if member.supervisor == self.name
        ):
            with self.session.task(UPGRADE):
                self._connection[0].client.require_login_for(self.session.settings.wait_timeout)
                results += act(self.session, self._connection[0], state, orders, deadline)
        return results

    def note(self, member: Member, why_not_started: str | None = None) -> None:
        """Brings the member's finding and its readiness up to date."""
        record, hop, path = self.session.record, member.hop, member.path
        known = next((each for each in record.findings_of(UPGRADE) if each.clusters == [path]), None)
        if known is None:
            return
        wave = [f"Its wave is number {hop.wave}."] if hop.wave and hop.started else []
        finding = replace(known, evidence=list(dict.fromkeys([*known.evidence, *wave])))
        readiness: Json = {}
        if member.phase == "done" and not member.note:
            finding = replace(
                finding,
                outcome="fixed",
                severity="info",
                summary=f"Cluster {path} is at {hop.release}.",
                error=None,
                next_steps=[],
            )
            readiness = {"verdict": "done", "target": hop.release, "reasons": [], "next_steps": [], "unchecked": []}
        elif member.phase == "failed":
            blockers = [
                each
                for each in record.findings
                if each.severity == "blocker" and path in each.clusters and each.check != UPGRADE
            ]
            evidence = [
                *finding.evidence,
                *(line for each in blockers for line in (f"{each.summary} ({each.id})", *each.evidence[:1])),
            ]
            summary = (
                f"Cluster {path} is not well at {hop.release}."
                if hop.ended
                else f"Cluster {path} has not reached {hop.release}."
            )
            steps = [*member.next_steps, AFTERWARDS]
            finding = replace(
                finding,
                outcome="failed",
                severity="blocker",
                summary=summary,
                error=member.note,
                evidence=list(dict.fromkeys(evidence)),
                next_steps=steps,
            )
            readiness = {"verdict": "no_go", "reasons": [member.note], "next_steps": steps[:1]}
        elif hop.started:
            steps = ["Run upgrade.yml again. It waits for this cluster, and then goes on."]
            finding = replace(
                finding,
                outcome="manual",
                severity="warning",
                summary=f"Cluster {path} is on its way to {hop.release}: {member.note}",
                error=None,
                next_steps=steps,
            )
        elif finding.outcome in ("planned", "failed") and (why_not_started or member.phase == "skipped"):
            steps = [*member.next_steps, *filter(None, [why_not_started])]
            evidence = [*finding.evidence, *filter(None, [member.note])]
            finding = replace(
                finding,
                outcome="manual",
                summary=f"Cluster {path} was not started.",
                error=None,
                evidence=evidence,
                next_steps=steps,
                steps=[],
            )
        record.put([finding])
        for row in (
            row for row in record.clusters if f"{row['namespace']}/{row['name']}" == path and "readiness" in row
        ):
            row["readiness"] |= readiness
