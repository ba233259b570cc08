#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_wait
short_description: Wait until clusters have finished their upgrade
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Waits until the clusters are available, their topology is reconciled and their Machines are at the target version, and prints progress.
  - Within a run it waits for the clusters that the run repaired. Alone, for those that O(namespaces) and O(clusters) select.
extends_documentation_fragment:
  - vks.remediation._options
  - vks.remediation._options.scope
  - vks.remediation._options.wait
  - vks.remediation._options.stuck
"""

EXAMPLES = r"""
- name: Wait for one cluster
  vks.remediation.upgrade_wait:
    kubeconfig: ~/.kube/site-a
    clusters: [team-a/shop]
    wait_timeout: 7200
  delegate_to: localhost
"""

RETURN = r"""
run_dir:
  description: The run's folder.
  returned: when the run could start
  type: str
status:
  description: V(ok), V(unreachable) or V(failed).
  returned: when the run could start
  type: str
problems:
  description: What made the task fail, or will make the playbook fail once the report is written.
  returned: when the run could start
  type: list
  elements: str
clusters:
  description: Each cluster's versions and progress, as in C(report.json).
  returned: outside the collection's playbooks, which leave them to the report
  type: list
  elements: dict
"""
