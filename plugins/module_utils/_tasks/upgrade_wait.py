# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The task that waits for upgrades which are already under way."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._judging.check import clusters_in_scope
from .._model import kinds
from .._model.snapshot import Labelled, Snapshot, Source
from .._readiness.underway import Headway, headway_of
from .._runs.record import add_new
from .._util.errors import Refusal, Unknown, reading
from .._util.polling import UPGRADE_PAUSES, grace_for, poll
from .._util.text import listed
from .name_lookup import look_up_names
from .recheck import recheck
from .session import Session


def wait_for_upgrades(session: Session, show: Callable[[str], None]) -> None:
    """Within a run, for the clusters that it repaired. Alone, for those that the options select."""
    with session.task("upgrade_wait"):
        if session.dry_run or session.offline:
            return
        paths, is_alone = _repaired(session), session.run.is_one_task
        if not paths and not is_alone:
            return
        source = session.connect()
        # A cluster that has just been fixed has not moved for a long time, and needs a while to show that it does.
        grace = 0 if is_alone else grace_for(session.settings.stuck_after)
        behind = _follow(session, source, sorted(paths or _selected(session, source)), grace, show)
        recheck(session, source, [finding for finding in session.record.findings if finding.was_written])
        if behind:
            raise Refusal(
                f"After vks_wait_timeout ({session.settings.wait_timeout} s), the upgrade is not through for "
                f"{listed(f'{path} ({line})' for path, line in behind.items())}."
            )


def _follow(
    session: Session, source: Source, paths: list[str], grace: int, show: Callable[[str], None]
) -> dict[str, str]:
    """Returns the last line of each cluster that is still behind."""
    lines, judged_from = dict.fromkeys(paths, ""), time.monotonic() + grace

    def outstanding() -> str | None:
        for path in list(lines):
            headway = _look(session, source, path)
            if headway.line != lines[path]:
                lines[path] = headway.line
                show(f"{path}: {headway.line}")
                session.log(f"{path}: {headway.line}")
            if headway.is_through or (headway.stall and time.monotonic() >= judged_from):
                del lines[path]
                add_new(session.record.errors, *filter(None, [headway.stall]))
        return next(iter(lines), None)

    poll(outstanding, session.settings.wait_timeout, UPGRADE_PAUSES)
    return lines


def _look(session: Session, source: Source, path: str) -> Headway:
    namespace, name = path.split("/")
    snapshot = Labelled(source, namespace, name)
    try:
        cluster = snapshot.find(kinds.CLUSTER, namespace, name)
        if cluster is None:
            return Headway("no longer exists", is_through=True)
        with reading(cluster):
            headway, row = headway_of(snapshot, session.settings, cluster, None)
    except Unknown as unknown:
        return Headway(str(unknown))
    session.record.update_cluster(row)
    return headway


def _selected(session: Session, source: Source) -> set[str]:
    snapshot = Snapshot(source, session.settings.focus)
    look_up_names(session, snapshot)
    if misspelt := list(filter(None, session.record.names.values())):
        raise Refusal(misspelt[0])
    if paths := {cluster.path for cluster in clusters_in_scope(snapshot, session.settings)}:
        return paths
    raise Refusal("No cluster fits vks_namespaces and vks_clusters.")


def _repaired(session: Session) -> set[str]:
    paths = {path for finding in session.record.findings if finding.outcome == "fixed" for path in finding.clusters}
    return {path for path in paths if session.settings.covers(*path.split("/"))}
