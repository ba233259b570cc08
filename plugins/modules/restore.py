#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: restore
short_description: Undo an earlier run
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Reverts patched fields, in reverse order, where they still hold what that run wrote.
  - A deleted object is created again only on consent, and a duplicate control plane or VSphereCluster never is.
options:
  restore_from:
    description: The folder of the run to undo. Where that is gone, its id, together with O(backup_namespace).
    type: str
  scan_only:
    description: Only list what there is to undo, without dry runs. The playbook does this before it forms batches.
    type: bool
    default: false
extends_documentation_fragment:
  - vks.remediation._options
  - vks.remediation._options.scope
  - vks.remediation._options.judge
  - vks.remediation._options.wait
  - vks.remediation._options.write
  - vks.remediation._options.backup
"""

EXAMPLES = r"""
- name: Undo a run
  vks.remediation.restore:
    kubeconfig: ~/.kube/site-a
    restore_from: vks-runs/20270109-061500-3fa9c1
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

from ..module_utils._module import run_module
from ..module_utils._run.fix import restore_run


def main() -> None:
    run_module("restore", restore_run)


if __name__ == "__main__":
    main()
