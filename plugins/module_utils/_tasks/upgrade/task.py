# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The task that upgrades: from each Supervisor's options to one result."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..._clients.vcenter.logins import Logins
from ..._fixes.cluster_upgrade import UPGRADE
from ..._model.objects import Json
from ..._runs.folder import Run
from ..._runs.report import build_report, problems_of, write_report
from ..._util.files import StorageError, replace_json
from ..result import result_of
from ..session import Session, run_and_name
from .fleet import FleetUpgrade

_OF_EVERY_HOST = ("diff", "problems", "findings", "clusters", "warnings")


def upgrade_task(
    fleet: list[Json],
    check_mode: bool,
    show: Callable[[str], None],
    write_views: Callable[[Json, Path], None] | None = None,
) -> Json:
    first = fleet[0]
    if first.get("working_dir"):
        os.chdir(first["working_dir"])
    check_mode = check_mode or any(options.get("dry_run") for options in fleet)
    run, name = run_and_name(first, check_mode)
    if run.is_one_task:
        run.hosts = [options.get("name") or name for options in fleet]
    with Logins() as logins:
        named = (options | {"name": options.get("name") or name} for options in fleet)
        sessions = [Session(options, check_mode, logins, run) for options in named]
        earlier = [set(problems_of(session.record)) for session in sessions]
        FleetUpgrade(sessions, show, partial(_report_so_far, run, write_views)).upgrade()
    if run.is_one_task:
        write_report(run)
    results = [result_of(session, UPGRADE, known) for session, known in zip(sessions, earlier, strict=True)]
    by_host = {}
    for session, result in zip(sessions, results, strict=True):
        result["clusters"] = [row | {"supervisor": session.record.name} for row in result.get("clusters", ())]
        by_host[session.record.name] = {key: result.get(key, "") for key in ("changed", "failed", "msg", "diff")}
    if len(results) == 1:
        return results[0] | {"by_host": by_host}
    merged: Json = {key: [item for result in results for item in result.get(key, ())] for key in _OF_EVERY_HOST}
    merged |= {key: any(result[key] for result in results) for key in ("changed", "failed")}
    status = next((result["status"] for result in results if result["status"] != "ok"), "ok")
    merged["by_host"] = by_host
    return merged | {"run_dir": str(run.path), "status": status, "msg": " ".join(merged["problems"][:5])}


def _report_so_far(run: Run, write_views: Callable[[Json, Path], None] | None) -> None:
    """Ansible runs no further task after Ctrl-C."""
    unfinished = "This run has not finished. If it was interrupted, run the same command again: it waits for what is rolling, and goes on."
    report = build_report(run) | {"passed": False, "problems": [unfinished], "warnings": [unfinished]}
    with suppress(StorageError):
        replace_json(run.path / "report.json", report)
        if write_views:
            write_views(report, run.path)
