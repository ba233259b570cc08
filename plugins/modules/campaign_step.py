#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: campaign_step
short_description: Take one step of a campaign's pass
version_added: 1.1.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Private to the playbook C(campaign.yml). It reads each host's C(vks_*) variables.
options:
  step:
    description: The step.
    type: str
    required: true
    choices: [open, observe, decide, hook, confirm, act, save, close]
  run_dir:
    description: The run's folder.
    type: path
    required: true
  call:
    description: For V(hook), the call that has been made.
    type: dict
  error:
    description: For V(hook), why it failed.
    type: str
extends_documentation_fragment:
  - vks.remediation._options.run
"""

EXAMPLES = r"""
- name: Load the campaign
  vks.remediation.campaign_step:
    step: open
    run_dir: "{{ run.run_dir }}"
  run_once: true
"""

RETURN = r"""
goes_on:
  description: Whether the pass has more to do.
  returned: for the steps that run once
  type: bool
hooks:
  description: For each host, the hooks to call next.
  returned: for the steps that run once
  type: dict
acting:
  description: The hosts on which there is something to write.
  returned: for the steps that run once
  type: list
  elements: str
"""
