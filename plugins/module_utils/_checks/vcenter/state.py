# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of vCenter's Supervisors this is, and what vCenter thinks of it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from ..._facts.progress import has_lasted
from ..._judging.check import Check, Prospect, Saving
from ..._model import vcenter
from ..._model.diagnosis import Diagnosis, Obstacle, Outlook, Severity
from ..._model.objects import Obj, dig
from ..._model.snapshot import Snapshot
from ..._options.settings import Settings
from ..._util.text import count, listed, one_line, parse_time, stamp

ID = "vcenter"
MOST_MESSAGES = 10
LOOK_THERE = "In vCenter, open Workload Management, then Supervisors, and clear what the Supervisor's status names."


def _judge(snapshot: Snapshot, settings: Settings) -> Iterator[Diagnosis]:
    if supervisor := vcenter.supervisor(snapshot):
        yield from filter(None, [_judge_state(snapshot, settings, supervisor)])
        return
    doubt = match_obstacle(snapshot)
    finding = Diagnosis(check=ID, key=("match",), severity="warning", summary=f"{doubt.fact} Nothing is written there.")
    finding.evidence = [
        f"{each.at('status', 'name')} ({each.name}) is at {listed(each.at('status', 'endpoints')) or 'no address yet'}."
        for each in vcenter.matches(snapshot) or snapshot.all(vcenter.SUPERVISOR)
    ]
    finding.next_steps = [doubt.remedy]
    yield finding


def match_obstacle(snapshot: Snapshot) -> Obstacle:
    if found := vcenter.matches(snapshot):
        return Obstacle(
            f"{count(len(found), 'Supervisor')} of this vCenter have the address that this run talks to.",
            "Set vks_host to an endpoint that only this Supervisor has, or make the change in vCenter by hand.",
        )
    return Obstacle(
        "No Supervisor of this vCenter has the address that this run talks to.",
        "Set vks_vcenter_hostname to the vCenter that manages it, with a user who may see it, and vks_host to its endpoint there.",
    )


def _judge_state(snapshot: Snapshot, settings: Settings, supervisor: Obj) -> Diagnosis | None:
    config, kubernetes = (supervisor.at("status", key) for key in ("config_status", "kubernetes_status"))
    if config == "RUNNING" and kubernetes == "READY":
        return None
    since = _unsettled_since(supervisor)
    has_failed = "ERROR" in (config, kubernetes) or config == "REMOVING"
    stays = config == "CONFIGURING" and since is not None and has_lasted(snapshot, settings, since)
    severity: Severity = "blocker" if has_failed or stays else "warning"
    messages = messages_of(supervisor)
    summary = f"{status_text(supervisor)}{f' since {stamp(since)}' if since else ''}. {next(iter(messages), '')}"
    finding = Diagnosis(check=ID, key=("state",), severity=severity, summary=one_line(summary, 400), since=since)
    finding.evidence = messages or ["vCenter gives no message."]
    finding.next_steps = [LOOK_THERE]
    if config == "CONFIGURING" and not stays:
        finding.next_steps.insert(0, "That is usual for some minutes after a change. Run again once it is RUNNING.")
    return finding


def status_text(supervisor: Obj) -> str:
    status = supervisor.raw["status"]
    return (
        f"vCenter has the Supervisor {status['name']} as {status.get('config_status')}, "
        f"and its Kubernetes as {status.get('kubernetes_status')}"
    )


def _unmet(supervisor: Obj) -> list[dict[str, object]]:
    return [each for each in supervisor.at("status", "conditions") or () if each.get("status") != "TRUE"]


def _unsettled_since(supervisor: Obj) -> datetime | None:
    return min(
        filter(None, (parse_time(each.get("last_transition_time")) for each in _unmet(supervisor))), default=None
    )


def messages_of(supervisor: Obj) -> list[str]:
    entries = [
        *(supervisor.at("status", "messages") or ()),
        *(supervisor.at("status", "kubernetes_status_messages") or ()),
        *(entry for condition in _unmet(supervisor) for entry in dig(condition, "messages") or ()),
    ]
    texts = [
        " ".join(filter(None, [f"{entry.get('severity')}:", f'"{one_line(text)}"', entry.get("kb_article_link")]))
        for entry in sorted(entries, key=lambda entry: entry.get("severity") != "ERROR")
        if (text := dig(entry, "details", "default_message") or entry.get("id"))
    ]
    texts += [
        f'{each.get("type")} is {each.get("status")}: "{one_line(dig(each, "description", "default_message"))}"'
        for each in _unmet(supervisor)
    ]
    return list(dict.fromkeys(texts))[:MOST_MESSAGES]


def _outlook(diagnosis: Diagnosis, prospect: Prospect) -> Outlook:
    supervisor = vcenter.supervisor(prospect.snapshot)
    return "unchecked" if supervisor is None else None if vcenter.is_running(supervisor) else "stalls"


def _read_for_later(snapshot: Snapshot) -> None:
    if vcenter.networks(snapshot):
        snapshot.all(vcenter.RANGES)


CHECK = Check(
    ID,
    _judge,
    (),
    applies=lambda _snapshot: True,
    is_wanted=lambda source, _settings: source.has_vcenter,
    read_ahead=lambda snapshot, _settings: vcenter.matches(snapshot),
    outlook=_outlook,
    saving=Saving(also_read=_read_for_later),
)
