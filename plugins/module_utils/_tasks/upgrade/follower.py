# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Follows clusters until their upgrade is through, and reads only those."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._checks.stalls.check import leading_sentence, trace_of
from ..._facts import progress
from ..._model import kinds
from ..._model.objects import Obj
from ..._model.snapshot import Labelled, Snapshot, Source
from ..._readiness.arrival import addons_lag, version_lags
from ..._util.errors import Unknown, reading
from ..._util.polling import poll
from ..session import Session

GRACE_SECONDS = 900
PAUSES = (1, 15)


class _Sight(NamedTuple):
    line: str
    is_through: bool = False
    stall: str | None = None
    # Its nodes are all well, so no object tells since when it has waited.
    lag: str | None = None


@dataclass
class Follower:
    session: Session
    source: Source
    show: Callable[[str], None]
    # Gets each cluster as soon as its wait ends, with what holds it up, if anything does.
    ended: Callable[[str, str | None], None]
    # A cluster that has just been fixed has not moved for a long time, and needs a while to show that it does.
    gives_grace: bool = False
    # Each cluster's last line, and since when it has been that.
    _shown: dict[str, tuple[str, float]] = field(default_factory=dict)

    def follow(self, awaited: Mapping[str, str | None]) -> dict[str, str]:
        """Takes the release that each is to reach, where that is known. Returns the last line of each that is behind."""
        settings, waiting = self.session.settings, dict(awaited)
        judged_from = time.monotonic() + (min(settings.stuck_after, GRACE_SECONDS) if self.gives_grace else 0)

        def outstanding() -> str | None:
            for path, release in list(waiting.items()):
                sight = self._look(path, release)
                unchanged_for = self._tell(path, sight.line)
                stall = sight.stall or (sight.lag if unchanged_for > settings.stuck_after else None)
                if sight.is_through or (stall and time.monotonic() >= judged_from):
                    del waiting[path]
                    self.ended(path, stall)
            return next(iter(waiting), None)

        poll(outstanding, settings.wait_timeout, PAUSES)
        return {path: self._shown[path][0] for path in sorted(waiting)}

    def _tell(self, path: str, line: str) -> float:
        """Returns for how many seconds the line has been the same."""
        if self._shown.get(path, ("",))[0] != line:
            self._shown[path] = line, time.monotonic()
            self.show(f"{path}: {line}")
            self.session.log(f"{path}: {line}")
        return time.monotonic() - self._shown[path][1]

    def _look(self, path: str, release: str | None) -> _Sight:
        namespace, name = path.split("/")
        snapshot = Labelled(self.source, namespace, name)
        try:
            cluster = snapshot.find(kinds.CLUSTER, namespace, name)
            if cluster is None:
                return _Sight("no longer exists", True, release and f"Cluster {path} no longer exists.")
            with reading(cluster):
                return self._judge(snapshot, cluster, release)
        except Unknown as unknown:
            return _Sight(str(unknown))

    def _judge(self, snapshot: Snapshot, cluster: Obj, release: str | None) -> _Sight:
        settings = self.session.settings
        state = progress.progress_of(snapshot, settings, cluster)
        self.session.record.update_cluster(state.to_json())
        if state.finished:
            lag = release and (version_lags(cluster, release) or addons_lag(snapshot, cluster, release))
            if lag:
                return _Sight(
                    f"{state.describe()}, but {lag}", lag=f"Cluster {cluster.path} does not reach {release}: {lag}."
                )
            return _Sight(f"{state.describe()}, finished", is_through=True)
        if progress.is_held_up(snapshot, settings, state):
            trace = trace_of(Snapshot(self.source, [cluster.namespace]), settings, cluster)
            if trace.is_held_up:
                self.session.record.update_cluster(state.to_json() | {"link": trace.stage})
                leading = trace.explanations[0]
                stall = f"{leading_sentence(trace)} {leading.advice(cluster)[0]}"
                return _Sight(f"{state.describe()}, stuck: {leading.sentence}", stall=stall)
        settled = state.state in ("healthy", "degraded")
        return _Sight(f"{state.describe()}, {'not yet available and reconciled' if settled else 'rolling'}")
