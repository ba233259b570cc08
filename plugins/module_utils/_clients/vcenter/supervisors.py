# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The Supervisors of a vCenter 8 or 9, a zoned one once."""

from __future__ import annotations

import hashlib
import re
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ..._model.objects import Json, dig
from ..._util.errors import ApiError
from ..._util.text import one_line
from ..kubeconfig import server_url
from .client import management

Get = Callable[[str], Any]

# An endpoint may carry the API's port, and the login is on 443.
_USUAL_PORTS = (None, 443, 6443)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


@dataclass
class Supervisor:
    name: str
    # None where this user may not list Supervisors, only their clusters.
    id: str | None = None
    zones: list[str] = field(default_factory=list)
    # The first is the one that has answered for it.
    clusters: list[str] = field(default_factory=list)
    info: Json = field(default_factory=dict)
    # Why vCenter did not describe it. That says nothing about the others.
    error: str | None = None

    @contextmanager
    def being_described(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self.error = f"vCenter cannot describe the Supervisor {one_line(self.name)}: {error}"

    @property
    def address(self) -> str | None:
        """None while it is being enabled."""
        endpoint = self.info.get("api_server_cluster_endpoint") or self.info.get("apiendpoint")
        url = urlsplit(server_url(endpoint)) if endpoint else None
        return (url.netloc.removesuffix(":6443") if url else None) or None

    @property
    def endpoints(self) -> list[str]:
        info = self.info
        single = map(info.get, ("api_server_cluster_endpoint", "apiendpoint", "api_server_management_endpoint"))
        several = [*sorted(info.get("api_servers") or ()), *sorted(info.get("master_dns_names") or ())]
        return list(dict.fromkeys(filter(None, [*single, *several])))

    @property
    def fingerprint(self) -> str | None:
        leaf = _CERTIFICATE.search(self.info.get("tls_endpoint_certificate") or "")
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(leaf[0])).hexdigest() if leaf else None


def supervisors_of(get: Get) -> list[Supervisor]:
    """The list of Supervisors needs a privilege that reading does not. That of clusters is deprecated."""
    summaries = unless(get, management("supervisors", "summaries"), 403, 404)
    clusters = get(management("clusters")) if summaries is None else unless(get, management("clusters"), 404)
    found = [_from_summary(get, item) for item in (summaries["items"] if summaries is not None else ())]
    for entry in clusters or ():
        if any(entry["cluster"] in each.clusters for each in found):
            continue
        new = Supervisor(entry["cluster_name"], clusters=[entry["cluster"]])
        with new.being_described():
            new.info = get(management("clusters", entry["cluster"]))
        if twin := next((each for each in found if new.endpoints and _has_endpoints_of(each, new)), None):
            twin.clusters += new.clusters
        else:
            found.append(new)
    return found


def _has_endpoints_of(known: Supervisor, new: Supervisor) -> bool:
    keys = ("api_server_cluster_endpoint", "api_server_management_endpoint")
    return all(known.info.get(key) == new.info.get(key) for key in keys)


def unless(get: Get, path: str, *statuses: int) -> Any:
    try:
        return get(path)
    except ApiError as error:
        if error.status not in statuses:
            raise
        return None


def _from_summary(get: Get, item: Json) -> Supervisor:
    found = Supervisor(item["info"]["name"], item["supervisor"], info=dict(item["info"]))
    with found.being_described():
        topology = get(management("supervisors", item["supervisor"], "topology"))
        found.zones = [zone["zone"] for zone in topology]
        found.clusters = sorted(cluster for zone in topology for cluster in zone["clusters"])
        # Which of a zoned Supervisor's clusters answers for it is not documented.
        for cluster in list(found.clusters):
            if info := unless(get, management("clusters", cluster), 400, 404):
                found.info |= info
                found.clusters.sort(key=cluster.__ne__)
                break
    return found


def add_certificate(get: Get, supervisor: Supervisor) -> None:
    """9.1 has it in a place of its own."""
    if supervisor.fingerprint or not supervisor.id:
        return
    answer = unless(get, management("supervisors", supervisor.id, "certificates"), 404)
    for entry in dig(answer, "certificates") or ():
        if entry.get("endpoint") == "VIP":
            supervisor.info["tls_endpoint_certificate"] = entry.get("tls_endpoint_certificate")


def those_at(server: str, supervisors: list[Supervisor]) -> list[Supervisor]:
    url = urlsplit(server)

    def at(hosts: set[str | None]) -> list[Supervisor]:
        def fits(endpoint: str) -> bool:
            other = urlsplit(server_url(endpoint))
            return other.hostname in hosts and other.port in (*_USUAL_PORTS, url.port)

        return [each for each in supervisors if any(map(fits, each.endpoints))]

    found = at({url.hostname})
    with suppress(OSError):
        found = found or at({str(entry[4][0]) for entry in socket.getaddrinfo(url.hostname, None)})
    return found
