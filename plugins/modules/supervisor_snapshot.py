#!/usr/bin/python
# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: supervisor_snapshot
short_description: Save a Supervisor's objects for an offline run
version_added: 1.0.0
author: The vks.remediation authors (!UNKNOWN)
description:
  - Saves what the checks read, without Secret data, bootstrap contents or cluster variables, and records what could not be read.
extends_documentation_fragment:
  - vks.remediation._options
"""

EXAMPLES = r"""
- name: Save a snapshot
  vks.remediation.supervisor_snapshot:
    kubeconfig: ~/.kube/site-a
    output_dir: /var/lib/vks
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
snapshot:
  description: The snapshot's path.
  returned: outside the collection's playbooks, which leave it to the report
  type: str
"""

from ..module_utils._module import run_module
from ..module_utils._run.scan import collect


def main() -> None:
    run_module("supervisor_snapshot", collect)


if __name__ == "__main__":
    main()
