# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A write to vCenter, which has no precondition and no dry run: read, send the one field, read back."""

from __future__ import annotations

from .._model import vcenter
from .._model.objects import Json, Obj
from .._model.steps import Write
from .._sources.vcenter import VCenterSource
from .._util.errors import ApiError, LoginError, Unknown, Unreachable
from .._util.polling import poll
from .reply import Reply

READ_BACK_SECONDS = 30
# By the 9.1 specification, an update that leaves these out resets them.
_RESET_IF_OMITTED = ("content_libraries", "vsphere_pods_enabled", "supervisor_services_enabled")
PRIVILEGE = "Namespaces.Manage on the Supervisor's clusters in vCenter"


def send(source: VCenterSource, write: Write, backed_up: Obj, wait_timeout: int) -> Reply:
    target = write.target
    try:
        supervisors = [each for each in source.objects(vcenter.SUPERVISOR, None) if each.at("status", "is_ours")]
        now = supervisors[0] if target.kind == vcenter.SUPERVISOR else source.get(target.kind, "", target.name)
    except Unknown as unknown:
        return Reply("rejected", str(unknown))
    if now is None or now.raw["spec"] != backed_up.raw["spec"] or not all(map(vcenter.is_running, supervisors)):
        return Reply("conflict", f"{target} has changed since it was judged.")
    doubt = None
    try:
        source.request("PATCH", source.path_of(target), _body(write, now))
    except Unreachable as error:
        doubt = str(error)
    except LoginError as error:
        return Reply("rejected", str(error))
    except ApiError as error:
        if error.status == 403:
            return Reply("forbidden", f"vCenter answers {error}. This needs {PRIVILEGE}.")
        if error.status < 500:
            return Reply("denied" if error.status == 400 else "rejected", f"vCenter answers {error}")
        doubt = f"vCenter answers {error}"
    try:
        # vCenter can show a change some seconds late, whatever it answered.
        missing = poll(lambda: _missing(source, write), min(wait_timeout, READ_BACK_SECONDS))
    except Unknown as unknown:
        return Reply("uncertain", str(unknown), may_land=True)
    return Reply("uncertain" if doubt else "rejected", doubt or missing, may_land=True) if missing else Reply("done")


def _body(write: Write, now: Obj) -> Json:
    (change,) = write.changes
    if change.path == vcenter.DNS:
        kept = {key: value for key in _RESET_IF_OMITTED if (value := now.at("spec", key)) is not None}
        return {"worker_DNS": change.value, **kept}
    return {"network_provider": "VSPHERE_NETWORK", "vsphere_network": {"address_ranges": change.value}}


def _missing(source: VCenterSource, write: Write) -> str | None:
    now = source.get(write.target.kind, "", write.target.name)
    if now and write.is_shown_by(now):
        return None
    return f"vCenter answered that it was done, and still shows {now and now.at(*write.changes[0].path)}."
