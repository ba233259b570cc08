# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Failures whose text is written for the operator."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .text import one_line


class VksError(Exception):
    """Base class. The message names the cause and, where there is one, the way out."""

    # What to do where this ends a fix.
    advice = "Run again: the fix goes on from where it stopped. If the error stays, run.log shows the request."


class Refusal(VksError):
    """The input is wrong, or a safety rule forbids going on."""


class MissingPermissions(Refusal):
    advice = "Run again as an identity that has these permissions, such as the one in rbac/remediate.yml."


class TimedOut(Refusal):
    advice = "Run again once that has passed, or with a higher vks_wait_timeout. The fix goes on from where it stopped."


class LoginError(VksError):
    """The Supervisor does not accept who we are, or we do not accept who it is."""


class Unreachable(VksError):
    """No answer arrived. A write may or may not have happened."""


class ApiError(VksError):
    """The server answered with an error status."""

    def __init__(self, status: int, message: str, object_name: str | None = None) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status
        self.object_name = object_name


class Unknown(VksError):
    """Evidence could not be read, which is never the same as there being none."""

    def __init__(self, message: str, forbidden: bool = False) -> None:
        super().__init__(message)
        self.forbidden = forbidden

    def within(self, cluster: str) -> Unknown:
        """The same gap, as it was met while that cluster was judged."""
        return self


class OfOneCluster(Unknown):
    """A gap that, once its cluster is known, holds back that cluster alone."""

    def __init__(self, message: str, cluster: str | None = None) -> None:
        super().__init__(message)
        self.cluster = cluster


class NoVCenter(OfOneCluster):
    """It holds back only what needs vCenter."""

    def __init__(self, message: str, cluster: str = "vCenter") -> None:
        super().__init__(message, cluster)

    def within(self, cluster: str) -> Unknown:
        return NoVCenter(str(self), cluster)


class OddObject(OfOneCluster):
    """An object holds something that its API does not define."""

    def within(self, cluster: str) -> Unknown:
        return OddObject(f"Cluster {cluster} cannot be judged. {self}", cluster)


@contextmanager
def reading(subject: object) -> Iterator[None]:
    """Blames the subject for a value of the wrong shape."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise OddObject(f"{subject}, or what it leads to, has an odd value: {one_line(error, 200)}") from error
