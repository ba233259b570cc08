#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_review
short_description: Compare a run's scans before any fix starts
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Finds hosts that share a server and names that exist on no Supervisor, and lists the fixes that are due. The role C(diagnose) calls this.
options:
  run_dir:
    description: The run's folder.
    type: path
    required: true
  serial:
    description: The sizes of the batches in which Supervisors are fixed. By default C(vks_serial).
    type: raw
extends_documentation_fragment:
  - vks.remediation._options.run
"""

EXAMPLES = r"""
- name: Review the scans
  vks.remediation.run_review:
    run_dir: "{{ run.run_dir }}"
  run_once: true
"""

RETURN = r"""
fixes:
  description: For each host with something to fix, the checks.
  returned: success
  type: dict
serial:
  description: The batch sizes.
  returned: success
  type: list
  elements: str
"""
