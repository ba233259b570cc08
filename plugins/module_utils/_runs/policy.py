# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a run is for, and what follows from that."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    purpose: str
    title: str = "Remediation"
    # One of the collection's playbooks is in charge: tasks leave their problems to the report, which then fails.
    is_playbook: bool = True
    # A single task, which is its own review and report.
    is_one_task: bool = False
    # Unless in check mode, the run is there to write. A fix that it plans and does not make fails it.
    writes: bool = False
    fails_on_blockers: bool = False
    # In check mode, its report is a plan, whichever tasks ran.
    makes_plan: bool = False
    publishes_plan: bool = False
    # In check mode the scan sends the dry runs too, which spares each fix a module run and a second read.
    rehearses_in_scan: bool = False


ONE_TASK = Policy("module", is_playbook=False, is_one_task=True)
OWN_PLAY = Policy("roles", is_playbook=False, makes_plan=True, publishes_plan=True)
POLICIES = {
    policy.purpose: policy
    for policy in (
        OWN_PLAY,
        Policy("remediate", writes=True, makes_plan=True, publishes_plan=True, rehearses_in_scan=True),
        Policy("upgrade", "Upgrade", writes=True, makes_plan=True, publishes_plan=True),
        Policy("preflight", "Preflight", fails_on_blockers=True),
        Policy("restore", "Restore", writes=True, makes_plan=True),
        Policy("collect", "Snapshot"),
        ONE_TASK,
    )
}
