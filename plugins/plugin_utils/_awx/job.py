# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What AWX tells a job about itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._tasks.session import under_awx


def is_job(variables: Mapping[str, Any]) -> bool:
    return under_awx() or "awx_job_id" in variables or "tower_job_id" in variables


def slice_id(variables: Mapping[str, Any]) -> str | None:
    """A slice sees only its own hosts. The one sign of it is that AWX runs it in a workflow named after its template."""
    workflow = variables.get("awx_workflow_job_name")
    return str(variables["awx_job_id"]) if workflow and workflow == variables.get("awx_job_template_name") else None
