# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Third-party imports, guarded so that a missing one is a message and not a traceback."""

from __future__ import annotations

MISSING: str | None = None

try:
    import jmespath
    import urllib3
    import yaml
except ImportError as error:
    MISSING = error.name
    jmespath = urllib3 = yaml = None  # type: ignore[assignment]

__all__ = ["MISSING", "jmespath", "urllib3", "yaml"]
