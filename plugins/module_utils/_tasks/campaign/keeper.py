# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Loads and saves a campaign's state for the steps that run once."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property
from typing import cast

from ..._campaign.spec import Spec
from ..._campaign.state import CampaignState
from ..._campaign.transitions import tally
from ..._model.objects import Json
from ..._runs.campaign_pass import Pass
from ..._runs.folder import Run
from ..._runs.record import add_new
from ..._util.errors import Refusal, VksError
from ..._util.polling import grace_for
from ..._util.text import one_line
from ..._writer.campaign_store import CampaignStore, Conflict
from ..session import Session
from ..write_conditions import connect_to_write

MOST_SAVES = 5


class StateKeeper:
    def __init__(self, run: Run, session_on: Callable[[str], Session], by: str, pid: int) -> None:
        """pid: of ansible-playbook itself."""
        self.run, self._session_on, self._by, self._pid = run, session_on, by, pid
        self.current, self.now = Pass.of(run), int(time.time())

    def step(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Conflict:
            self.stand_down("Another pass has taken over, and goes on from here.")
        except Refusal as refusal:
            self.stand_down(None)
            add_new(self.run.refusals, str(refusal))
            self.run.save()
        except VksError:
            self.stand_down(None)
            # The Supervisor with the state does not answer, which is an error of that host.
            with self._session.task("campaign"):
                raise
        self.current.keep(self.run)

    def stand_down(self, note: str | None) -> None:
        self.current.mode, self.current.orders = "idle", []
        self.current.notes += filter(None, [note])

    @cached_property
    def _session(self) -> Session:
        return self._session_on(self.spec.supervisor)

    @cached_property
    def store(self) -> CampaignStore:
        return CampaignStore(connect_to_write(self._session), self.spec.namespace, self.spec.name, self.run.check_mode)

    @property
    def spec(self) -> Spec:
        return cast("Spec", self.current.spec)

    @property
    def state(self) -> CampaignState:
        return cast("CampaignState", self.current.state)

    @property
    def grace(self) -> int:
        return grace_for(self._session.settings.stuck_after)

    def load(self) -> tuple[CampaignState | None, str | None]:
        content, version = self.store.load()
        return CampaignState.decoded(content, f"The {self.store}") if version else None, version

    def save_state(self, state: CampaignState, is_a_pass: bool = True) -> None:
        """A command that has been added meanwhile is taken along."""
        current, serial = self.current, state.serial
        state.serial += is_a_pass
        for _try in range(MOST_SAVES):
            try:
                current.version = self.store.save(state.encoded(), f"{state.status}: {tally(state)}", current.version)
            except Conflict:
                stored, version = self.load()
                if not (is_a_pass and stored and current.version and stored.serial == serial):
                    raise
                state.commands, current.version = stored.commands, version
            else:
                current.state, current.has_saved = state, not self.run.check_mode
                return
        raise Conflict

    def signature(self) -> Json:
        return {
            "by": one_line(f"{self._by} as {self._session.record.identity or 'an unknown user'}", 200),
            "run": self.run.run_id,
        }
