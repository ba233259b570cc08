#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_result
short_description: Give a host its own part of an upgrade's result
version_added: 1.1.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Is changed, or fails, as the upgrade did on this host's Supervisor. The role C(cluster_upgrade) calls this.
options:
  result:
    description: The result of M(vks.remediation.cluster_upgrade) for all hosts.
    type: dict
    required: true
attributes:
  check_mode:
    description: Changes nothing itself.
    support: full
  diff_mode:
    description: Shows the writes on this host's Supervisor.
    support: full
"""

EXAMPLES = r"""
- name: Count the upgrade where it happened
  vks.remediation.upgrade_result:
    result: "{{ upgrade }}"
"""

RETURN = r"""
clusters:
  description: The clusters of all hosts, each with its C(supervisor).
  returned: when the upgrade could start
  type: list
  elements: dict
"""
