# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Third-party imports, guarded so that a missing one is a message and not a traceback."""

from __future__ import annotations

MISSING: str | None = None

try:
    import jmespath
    import urllib3
    import yaml
    from urllib3._collections import HTTPHeaderDict  # Its public name came with urllib3 2.
except ImportError as error:
    MISSING = error.name
    jmespath = urllib3 = yaml = HTTPHeaderDict = None  # type: ignore[assignment, misc]

__all__ = ["MISSING", "HTTPHeaderDict", "jmespath", "urllib3", "yaml"]
