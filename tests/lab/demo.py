"""Breaks a lab in the five ways, then shows the dry run, the repair and the clean rerun."""

import json
import subprocess
import sys

from . import scenarios
from .playbooks import PROGRAMS, clean_environment
from .programs import ROOT
from .server import Lab
from .world import World

STAGES = (
    ("The dry run shows the fixes and changes nothing", ["--check", "--diff"], False),
    ("The repair", [], True),
    ("The rerun finds nothing", [], False),
)


def main():
    print("Starting etcd, kube-apiserver and the garbage collector on loopback...", flush=True)
    with Lab("v1beta2") as lab:
        lab.load(scenarios.five_faults(World.for_lab(lab)))
        variables = scenarios.ANSWERS | {"vks_kubeconfig": lab.kubeconfig(), "vks_settle_seconds": 1}
        for title, flags, should_write in STAGES:
            print(f"\n===== {title}: ansible-playbook {' '.join(['playbooks/remediate.yml', *flags])}", flush=True)
            lab.forget_audit()
            command = [PROGRAMS / "ansible-playbook", "playbooks/remediate.yml", *flags, "-e", json.dumps(variables)]
            environment = clean_environment(lab.folder, ANSIBLE_NOCOLOR="0")
            code = subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode
            print(f"The API server's audit log shows {len(lab.writes())} writes.", flush=True)
            if code or bool(lab.writes()) != should_write:
                sys.exit("The demo did not go as it should.")


if __name__ == "__main__":
    main()
