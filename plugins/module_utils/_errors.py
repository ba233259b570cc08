# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Failures whose text is written for the operator."""

from __future__ import annotations


class VksError(Exception):
    """Base class. The message names the cause and, where there is one, the way out."""


class Refusal(VksError):
    """The input is wrong, or a safety rule forbids going on."""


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
