# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The task that waits for upgrades which are already under way."""

from __future__ import annotations

from collections.abc import Callable

from ..._judging.check import clusters_in_scope
from ..._model.snapshot import Snapshot, Source
from ..._runs.record import add_new
from ..._util.errors import Refusal
from ..._util.text import listed
from ..name_lookup import look_up_names
from ..recheck import recheck
from ..session import Session
from .follower import Follower


def wait_for_upgrades(session: Session, show: Callable[[str], None]) -> None:
    """Within a run, for the clusters that it repaired. Alone, for those that the options select."""

    def ended(_path: str, stall: str | None) -> None:
        add_new(session.record.errors, *filter(None, [stall]))

    with session.task("upgrade_wait"):
        if session.dry_run or session.offline:
            return
        waiting, is_alone = _repaired(session), session.run.is_one_task
        if not waiting and not is_alone:
            return
        source = session.connect()
        follower = Follower(session, source, show, ended, gives_grace=not is_alone)
        behind = follower.follow(dict.fromkeys(sorted(waiting or _selected(session, source))))
        recheck(session, source, [finding for finding in session.record.findings if finding.was_written])
        if behind:
            raise Refusal(
                f"After vks_wait_timeout ({session.settings.wait_timeout} s), the upgrade is not through for "
                f"{listed(f'{path} ({line})' for path, line in behind.items())}."
            )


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
