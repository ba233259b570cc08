# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One vCenter's Supervisors, as an inventory needs them."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ..._model.objects import Json
from ..._util.errors import Refusal, VksError
from ..._util.text import one_line
from ..target import Target
from .client import VCenterClient
from .supervisors import Supervisor, add_certificate, supervisors_of

CONNECT_TIMEOUT = 10


def fleet_of(target: Target) -> list[Json]:
    client = VCenterClient(target, CONNECT_TIMEOUT)
    get = partial(client.request, "GET")
    try:
        client.log_in()
        supervisors = supervisors_of(get)
        for supervisor in supervisors:
            with supervisor.being_described():
                add_certificate(get, supervisor)
        return list(map(_entry, supervisors))
    except VksError as error:
        raise Refusal(f"Cannot read the vCenter {target.server}: {error}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        shape = one_line(repr(error), 200)
        raise Refusal(
            f"The answer of the vCenter {target.server} has another shape than its API defines ({shape})."
        ) from None
    finally:
        with suppress(VksError):
            client.log_out()


def _entry(supervisor: Supervisor) -> Json:
    if supervisor.info.get("config_status") == "RUNNING" and not (supervisor.address or supervisor.error):
        supervisor.error = f"vCenter shows no address for the running Supervisor {one_line(supervisor.name)}."
    facts = {key: supervisor.info.get(key) for key in ("network_provider", "config_status", "kubernetes_status")}
    return facts | {
        name: getattr(supervisor, name)
        for name in ("name", "id", "address", "zones", "clusters", "fingerprint", "error")
    }
