#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Write a run's report
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Writes C(report.json), C(report.html), C(report.md), C(junit.xml) and C(metrics.prom), and prints a summary. The role C(report) calls this.
options:
  run_dir:
    description: The run's folder.
    type: path
    required: true
extends_documentation_fragment:
  - vks.remediation._options.report
  - vks.remediation._options.run
"""

EXAMPLES = r"""
- name: Write the report
  vks.remediation.report:
    run_dir: "{{ run.run_dir }}"
  run_once: true
"""

RETURN = r"""
report:
  description: The path of C(report.json).
  returned: success
  type: str
passed:
  description: Whether the run was free of problems.
  returned: success
  type: bool
problems:
  description: What makes the run fail.
  returned: success
  type: list
  elements: str
failure:
  description: The problems in brief.
  returned: success
  type: str
failures:
  description: The same for each host that is to fail.
  returned: success
  type: dict
summary:
  description: The summary that was printed.
  returned: success
  type: str
artifacts:
  description: What to hand to the next job of an AWX workflow.
  returned: success
  type: dict
"""
