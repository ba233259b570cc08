# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hosts of a run take turns to log in, so that a refused password is sent once. Single sign-on locks at five."""

from __future__ import annotations

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .._model.objects import Json
from .._util.documents import read_document
from .._util.errors import LoginError
from .._util.files import replace_json
from .._util.text import digest


class LoginRefused(LoginError):
    """Another try would bring the account closer to its lockout."""


@dataclass(frozen=True)
class LoginTurns:
    # One that the run's processes share.
    folder: Path

    @contextmanager
    def to_log_in(self, user: Json) -> Iterator[None]:
        """Supervisors and vCenters share a domain's count of refusals, so the server plays no part."""
        name = f"login-{digest(str(user['username']).lower())}"
        with (self.folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if any(self.folder.glob(f"{name}-*")) and (note := self._note(name, user)).exists():
                raise LoginRefused(read_document(note, "note")["message"])
            try:
                yield
            except LoginRefused as error:
                replace_json(self._note(name, user), {"schema_version": 1, "message": str(error)})
                raise

    def _note(self, name: str, user: Json) -> Path:
        """Two domains can have one user name with two passwords. The key is too short to give a password away."""
        key = hashlib.pbkdf2_hmac("sha256", str(user["password"]).encode(), bytes(self.folder), 100_000, 2)
        return self.folder / f"{name}-{key.hex()}.json"
