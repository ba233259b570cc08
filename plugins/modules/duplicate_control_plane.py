#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: duplicate_control_plane
short_description: Point a Cluster back at its control plane and delete the duplicates
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Tells the original KubeadmControlPlane and VSphereCluster by ownership, restores both references, and deletes the duplicates.
  - A repoint that would resize or roll the control plane needs consent, given in O(accept).
extends_documentation_fragment:
  - vks.remediation._options
  - vks.remediation._options.scope
  - vks.remediation._options.judge
  - vks.remediation._options.wait
  - vks.remediation._options.write
  - vks.remediation._options.backup
"""

EXAMPLES = r"""
- name: Mend one cluster
  vks.remediation.duplicate_control_plane:
    kubeconfig: ~/.kube/site-a
    clusters: [team-a/shop]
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
checks:
  description: For each check, V(found), V(clear), V(not_applicable) or V(unknown).
  returned: outside the collection's playbooks, which leave it to the report
  type: dict
findings:
  description: The findings, as in C(report.json).
  returned: outside the collection's playbooks, which leave them to the report
  type: list
  elements: dict
"""

from functools import partial

from ..module_utils._module import run_module
from ..module_utils._run.fix import fix


def main() -> None:
    run_module("duplicate_control_plane", partial(fix, check_id="duplicate_control_plane"))


if __name__ == "__main__":
    main()
