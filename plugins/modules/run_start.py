#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_start
short_description: Open the folder of a new run
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Creates the folder in which the run's tasks keep their results. The role C(diagnose) calls this.
options:
  output_dir:
    description: The folder below which the run gets its own. By default C(vks-runs).
    type: path
  ticket:
    description: A change ticket's reference, for the report and the journal. By default C(vks_ticket).
    type: str
extends_documentation_fragment:
  - vks.remediation._options.run
"""

EXAMPLES = r"""
- name: Open a run
  vks.remediation.run_start:
    ticket: CHG0012345
  run_once: true
  register: run
"""

RETURN = r"""
run_dir:
  description: The run's folder.
  returned: success
  type: str
run_id:
  description: That folder's name.
  returned: success
  type: str
check_mode:
  description: Whether the run is a dry one, by C(--check) or by C(vks_dry_run) on any of its hosts.
  returned: success
  type: bool
hosts:
  description: The hosts that the run covers.
  returned: success
  type: list
  elements: str
"""
