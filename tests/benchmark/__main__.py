"""Times the whole remediate.yml --check against other ways of reading the same lab. Every figure is from this one run."""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

from lab import programs, schemas
from lab.other_collections import other_collections
from lab.playbooks import PROGRAMS, clean_environment
from lab.server import Lab

from .seed import supervisor

ROUNDS = 3
FLEET = 50
# What a person would fetch to look for the five faults.
KINDS = (
    "Cluster", "KubeadmControlPlane", "VSphereCluster", "MachineDeployment", "MachineSet", "Machine", "VirtualMachine",
    "VSphereMachineTemplate", "KubeadmConfigTemplate", "VirtualNetwork", "VirtualNetworkInterface", "AddonRelease",
    "ClusterAddon", "AddonConfig", "KubernetesRelease",
)  # fmt: skip
# A child's peak memory starts at its parent's, so a small process of its own starts each command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Sample:
    seconds: float
    megabytes: float
    requests: int
    pages: int


def measure(lab, label, command, rounds=ROUNDS):
    environment = clean_environment(lab.folder, ANSIBLE_COLLECTIONS_PATH=str(other_collections()), ANSIBLE_FORKS="20")
    times, peaks = [], []
    for _ in range(rounds):
        lab.forget_audit()
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *command],
            cwd=lab.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        times.append(time.monotonic() - started)
        assert done.returncode == 0, done.stderr
        peaks.append(int(done.stdout) / 1024)
    audit = lab.audit()
    sample = Sample(
        statistics.median(times), max(peaks), len(audit), sum("continue=" in event["requestURI"] for event in audit)
    )
    print(f"{label:<48}{sample.seconds:7.1f} s{sample.megabytes:7.0f} MB{sample.requests:6} requests", flush=True)
    return sample


def playbook(lab, name, hosts, tasks):
    path = lab.folder / f"{name}.json"
    path.write_text(json.dumps([{"hosts": hosts, "gather_facts": False, "tasks": tasks}]))
    return [PROGRAMS / "ansible-playbook", path]


def seed(lab, clusters):
    lab.reset()
    world = lab.load(supervisor(clusters), validate=False)
    time.sleep(clusters / 25)  # The server's caches take the new objects in first.
    print(f"\n{clusters} clusters, {len(world.objects):,} objects", flush=True)


def main():
    print(f"{os.cpu_count()} cores, shared with the API server; the median of {ROUNDS} runs, but one of k8s_info")
    with Lab("v1beta2", controllers=False) as lab:
        kubeconfig = lab.kubeconfig()
        check = [
            PROGRAMS / "ansible-playbook",
            programs.ROOT / "playbooks/remediate.yml",
            "--check",
            "-e",
            f"vks_kubeconfig={kubeconfig}",
        ]

        seed(lab, 2)
        # The hosts share the one lab, which a read-only run allows.
        local = {"ansible_connection": "local", "ansible_python_interpreter": str(PROGRAMS / "python")}
        inventory = lab.folder / "fleet.json"
        inventory.write_text(
            json.dumps({"supervisors": {"hosts": {f"site-{number}": {} for number in range(FLEET)}, "vars": local}})
        )
        ping = measure(
            lab, f"ping, {FLEET} hosts", [*playbook(lab, "ping", "supervisors", [{"ping": {}}]), "-i", inventory]
        )
        fleet = measure(lab, f"remediate.yml --check, {FLEET} Supervisors", [*check, "-i", inventory])

        seed(lab, 50)
        small = measure(lab, "remediate.yml --check", check)

        seed(lab, 500)
        large = measure(lab, "remediate.yml --check", check)
        resources = ",".join(f"{schemas.plural(kind)}.{lab.api_versions[kind].split('/')[0]}" for kind in KINDS)
        kubectl = measure(
            lab,
            f"kubectl get, {len(KINDS)} kinds",
            [programs.kubernetes() / "kubectl", "--kubeconfig", kubeconfig, "get", resources, "-A", "-o", "json"],
        )
        tasks = [
            {
                "kubernetes.core.k8s_info": {
                    "kubeconfig": kubeconfig,
                    "api_version": lab.api_versions[kind],
                    "kind": kind,
                },
                "register": kind,
            }
            for kind in KINDS
        ]
        k8s_info = measure(
            lab, f"k8s_info, {len(KINDS)} tasks", playbook(lab, "k8s_info", "localhost", tasks), rounds=1
        )

    results = [
        ("Time against kubectl get", large.seconds / kubectl.seconds, "<=", 0.6),
        ("Speed against k8s_info", k8s_info.seconds / large.seconds, ">=", 6),
        ("Peak memory of one process, MB", max(large.megabytes, fleet.megabytes), "<=", 250),
        ("Time of 500 clusters against 50", large.seconds / small.seconds, "<=", 10),
        (
            "More requests for 500 clusters, beyond pages",
            (large.requests - large.pages) - (small.requests - small.pages),
            "<=",
            0,
        ),
        (f"Time of {FLEET} Supervisors against ping", fleet.seconds / ping.seconds, "<=", 4),
    ]
    print()
    met = [value <= target if relation == "<=" else value >= target for _label, value, relation, target in results]
    for (label, value, relation, target), good in zip(results, met, strict=True):
        print(f"{label:<48}{value:7.2f}  target {relation} {target:<5}{'met' if good else 'MISSED'}")
    sys.exit(not all(met))


main()
