# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What vCenter says about the one Supervisor that a task talks to."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from .._clients.deadline import Deadline
from .._clients.login_turns import LoginTurns
from .._clients.target import Target, vcenter_target
from .._clients.vcenter import objects
from .._clients.vcenter.client import management, namespace_path
from .._clients.vcenter.logins import Logins
from .._clients.vcenter.supervisors import Supervisor, supervisors_of, those_at, unless
from .._model import vcenter
from .._model.kinds import Kind
from .._model.objects import Json, Obj
from .._model.snapshot import Source
from .._util.errors import ApiError, NoVCenter, Unknown, VksError
from .._util.text import one_line


class VCenterSource(Source):
    has_vcenter = True

    def __init__(self, options: Json, supervisor: str, logins: Logins, connect_timeout: int, turns: LoginTurns) -> None:
        self._options, self._supervisor = options, supervisor
        self._logins, self._connect_timeout, self._turns = logins, connect_timeout, turns
        # Seconds that requests may still take, so that a vCenter that hangs leaves the scan its time.
        self.budget: float | None = None
        # By subject: why its latest read failed.
        self.failures: dict[str, str] = {}
        self._known: list[Supervisor] | None = None
        self._ours: list[Supervisor] = []

    @cached_property
    def target(self) -> Target:
        return vcenter_target(self._options)

    @property
    def is_unverified(self) -> bool:
        return self._known is not None and not self.target.verify

    def version(self, kind: Kind) -> str | None:
        return "v1" if kind.group == vcenter.GROUP else None

    def objects(self, kind: Kind, namespace: str | None, selector: str | None = None) -> list[Obj]:
        with self._reading(kind.name):
            return [Obj(kind, raw) for raw in self._list(kind)]

    def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        if kind != vcenter.NAMESPACE:
            found = [each for each in self.objects(kind, None) if each.name == name and each.raw["spec"]]
            return found[0] if found and len(self._ours) == 1 else None
        with self._reading(f"namespace {name}"):
            return Obj(kind, objects.namespace_object(self.target.server, name, self._namespace(name)))

    def path_of(self, target: Obj) -> str:
        """Of the Supervisor, or of one of its networks."""
        (ours,) = self._ours
        network = ("networks", target.name) if target.kind == vcenter.NETWORK else ()
        return management("clusters", ours.clusters[0], *network)

    def request(self, *request: Any) -> Any:
        return self._logins.request(self.target, self._connect_timeout, self._turns, *request)

    @contextmanager
    def _reading(self, subject: str) -> Iterator[None]:
        try:
            yield
        except VksError as error:
            cause = str(error)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"Its answer has another shape than its API defines ({one_line(repr(error), 200)})."
        else:
            self.failures.pop(subject, None)
            return
        self.failures[subject] = f"Cannot read vCenter: {cause}"
        raise NoVCenter(self.failures[subject])

    def _get(self, path: str) -> Any:
        started, send = time.monotonic(), partial(self.request, "GET", path)
        try:
            if self.budget is None:
                return send()
            return Deadline(self.budget, "It did not answer within its share of vks_scan_timeout.").bound(send)
        finally:
            if self.budget is not None:
                self.budget -= time.monotonic() - started

    def _list(self, kind: Kind) -> list[Json]:
        is_fresh, server = self._known is None, self.target.server
        if self._known is None:
            known = supervisors_of(self._get)
            self._ours = those_at(self._supervisor, known)
            # One that vCenter cannot describe may be ours.
            if error := next((each.error for each in self._ours or known if each.error), None):
                raise Unknown(error)
            self._known = known
        ours = self._ours[0] if len(self._ours) == 1 else None
        if kind == vcenter.SUPERVISOR:
            if ours and not is_fresh:
                ours.info = self._again(ours)
            return [
                objects.supervisor_object(server, each, any(each is one for one in self._ours)) for each in self._known
            ]
        if ours is None:
            return []
        if kind == vcenter.NETWORK:
            return [objects.network_object(server, ours.clusters[0], info) for info in self._networks(ours)]
        if kind == vcenter.SOFTWARE:
            return [
                objects.software_object(server, ours, self._get(management("software", "clusters", ours.clusters[0])))
            ]
        if error := next((each.error for each in self._known if each.error), None):
            raise Unknown(f"Not all addresses in use are known. {error}")
        return [
            objects.ranges_object(server, each, self._networks(each), self._edges(each), each is ours)
            for each in self._known
        ]

    def _edges(self, supervisor: Supervisor) -> list[Json]:
        """From 9.0, a Foundation load balancer shows only here."""
        if supervisor.id is None:
            return []
        answer = unless(self._get, management("supervisors", supervisor.id, "networks", "edges"), 404)
        return list(answer["edges"]) if answer else []

    def _again(self, ours: Supervisor) -> Json:
        if "network_provider" not in ours.info:
            return ours.info
        info: Json = self._get(management("clusters", ours.clusters[0]))
        return {key: ours.info[key] for key in ("apiendpoint",) if key in ours.info} | info

    def _networks(self, supervisor: Supervisor) -> list[Json]:
        if "network_provider" not in supervisor.info:
            return []
        return list(self._get(management("clusters", supervisor.clusters[0], "networks")))

    def _namespace(self, name: str) -> Json:
        """Only the second version has a VPC's ranges."""
        try:
            info: Json = self._get(namespace_path(name, "v2"))
        except ApiError as error:
            if error.status != 404:
                raise
            info = self._get(namespace_path(name))
        return info
