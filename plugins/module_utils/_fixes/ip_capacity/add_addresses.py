# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Appends the ranges in vks_add_addresses to a distributed switch's workload network, in vCenter."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from ..._facts.node_networks import shown_pools
from ..._model import kinds, vcenter
from ..._model.address_ranges import Span, spans_of
from ..._model.diagnosis import Diagnosis, Obstacle, Undo
from ..._model.objects import Obj
from ..._model.snapshot import Snapshot
from ..._model.steps import Change, Wait, Write
from ..._options.settings import Settings
from ..._util.text import count, listed
from ..vcenter_gates import NO_DRY_RUN, against_writing, until_applied
from . import advice
from .remedies import ID, refused

KEY = "workload-network"
NO_WAY_BACK = "vCenter does not take a range away from a network that is in use."
NOT_KNOWN_FREE = (
    "Whether these addresses are free cannot be known here: they were compared with what vCenter and the Supervisor show, "
    "and nothing else. One that another machine holds will be given to a node."
)
CORRECT_IT = "Correct the range in vks_add_addresses."


def judge(snapshot: Snapshot, settings: Settings) -> Iterator[Diagnosis]:
    """A network that no Supervisor has fails the run, as a misspelt cluster does."""
    for network in vcenter.networks(snapshot) if settings.add_addresses else ():
        if wanted := settings.add_addresses.get(network.name):
            yield from filter(None, [_judge_network(snapshot, network, [Span.parse(text) for text in wanted])])


def _judge_network(snapshot: Snapshot, network: Obj, wanted: list[Span]) -> Diagnosis | None:
    old = network.at(*vcenter.ADDRESS_RANGES) or []
    due = [span for span in wanted if not span.lies_in(spans_of(old))]
    if not due:
        return _unconfirmed(snapshot, network, wanted)
    more = count(sum(span.size for span in due), "more address", "more addresses")
    finding = _finding(network, f"Workload network {network.name} is to get {more}: {listed(due)}.")
    finding.evidence = [f"Its ranges in vCenter: {listed(spans_of(old)) or 'none'}."]
    if obstacles := against_writing(snapshot) + (_against_network(network) or _against_ranges(snapshot, network, due)):
        return refused(finding, obstacles)
    write = Write(
        "patch",
        network,
        f"Append {listed(due)} to workload network {network.name} in vCenter",
        (Change(vcenter.ADDRESS_RANGES, [*old, *(span.to_json() for span in due)]),),
        if_denied=("Clear what vCenter's answer names, or add the range there by hand.",),
        has_landed=lambda now: all(
            span.lies_in(spans_of(now.at(*vcenter.ADDRESS_RANGES))) for span in [*spans_of(old), *due]
        ),
    )
    finding.summary += " That cannot be undone, and whether they are free cannot be known here."
    finding.evidence += [NOT_KNOWN_FREE, NO_DRY_RUN]
    finding.steps = [write, until_applied(write)]
    finding.steps += [_until_shown(network, wanted)] if shown_pools(snapshot, network) else []
    finding.undo = Undo(False, NO_WAY_BACK)
    return finding


def _finding(network: Obj, summary: str) -> Diagnosis:
    return Diagnosis(check=ID, key=(KEY, network.name), severity="warning", summary=summary)


def _unconfirmed(snapshot: Snapshot, network: Obj, wanted: list[Span]) -> Diagnosis | None:
    if _not_shown(snapshot, network, wanted) is None:
        return None
    finding = _finding(
        network,
        f"vCenter has {listed(wanted)} for workload network {network.name}, and the Supervisor does not show that.",
    )
    if shown_pools(snapshot, network):
        finding.steps = [_until_shown(network, wanted)]
    else:
        finding.severity = "info"
        finding.next_steps = ["It shows no pool of this network at all. See that the next node gets an address."]
    return finding


def _not_shown(snapshot: Snapshot, network: Obj, wanted: list[Span]) -> str | None:
    shown = list(map(_span_of, shown_pools(snapshot, network)))
    missing = [span for span in wanted if not span.lies_in(filter(None, shown))]
    return f"No pool on the Supervisor has {listed(missing)}." if missing else None


def _span_of(pool: Obj) -> Span | None:
    return Span.of({"address": pool.at("spec", "startingAddress"), "count": pool.at("spec", "addressCount") or 1})


def _until_shown(network: Obj, wanted: list[Span]) -> Wait:
    return Wait(
        network,
        "Wait until the Supervisor shows the new addresses",
        lambda snapshot: _not_shown(snapshot, network, wanted),
        if_timed_out=("vCenter has the range, and it is not sent again. See in vCenter why it is not passed on.",),
    )


def _against_network(network: Obj) -> list[Obstacle]:
    provider, mode = network.at("spec", "network_provider"), network.at(*vcenter.SWITCH, "ip_assignment_mode")
    if provider != "VSPHERE_NETWORK":
        fact = f"It is a network of {provider}, and only one on a distributed switch takes such ranges."
        return [Obstacle(fact, "Leave it out of vks_add_addresses. A shortage's finding names the setting to change.")]
    if mode not in (None, "STATICRANGE"):
        fact = f"Its addresses do not come from ranges: the assignment mode is {mode}."
        return [Obstacle(fact, "Leave it out of vks_add_addresses, and enlarge the scope on its DHCP server.")]
    if advice.subnet_of(network) is None:
        return [Obstacle("vCenter shows no IPv4 gateway and mask for it.", "Add the range in vCenter by hand.")]
    return []


def _against_ranges(snapshot: Snapshot, network: Obj, due: list[Span]) -> list[Obstacle]:
    subnet: IPv4Network = advice.subnet_of(network)  # type: ignore[assignment]
    usable, gateway = Span(subnet[0] + 1, subnet[-1] - 1), IPv4Address(network.at(*vcenter.SWITCH, "gateway"))
    known, facts = list(_known(snapshot)), []
    for span in due:
        if not span.lies_in([usable]):
            facts.append(f"{span} is not within the usable addresses of its subnet {subnet}, {usable}.")
        elif span.first <= gateway <= span.last:
            facts.append(f"{span} holds the gateway, {gateway}.")
        elif clashes := [f"{name} ({other})" for name, other in known if other and span.overlaps(other)]:
            facts.append(f"{span} overlaps {listed(dict.fromkeys(clashes), 3)}.")
    return [Obstacle(fact, CORRECT_IT) for fact in facts]


def _known(snapshot: Snapshot) -> Iterator[tuple[str, Span | None]]:
    for ranges in snapshot.all(vcenter.RANGES):
        for entry in ranges.at("spec", "taken"):
            yield f"{entry['purpose']} of {ranges.at('status', 'name')}", Span.of(entry["span"])
    yield from ((str(pool), _span_of(pool)) for pool in snapshot.all(kinds.IP_POOL))
    for cluster in snapshot.all(kinds.CLUSTER):
        yield f"the endpoint of {cluster}", Span.of(cluster.at("spec", "controlPlaneEndpoint", "host"))
    for interface in snapshot.all(kinds.NETWORK_INTERFACE):
        yield from ((str(interface), Span.of(each.get("ip"))) for each in interface.at("status", "ipConfigs") or ())
