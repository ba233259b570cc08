"""The whole remediate.yml --check, against other ways of reading the same lab."""

import json
import shlex
import sys
import time
from collections import Counter
from pathlib import Path

from ansible_collections.vks.remediation.plugins.module_utils._campaign.spec_file import read_spec
from ansible_collections.vks.remediation.plugins.module_utils._campaign.state import CampaignState, Hop, Member
from ansible_collections.vks.remediation.plugins.module_utils._clients.kubernetes.client import only_metadata
from ansible_collections.vks.remediation.plugins.module_utils._model import kinds
from lab import programs, schemas
from lab.playbooks import PROGRAMS
from lab.server import Lab

from .measuring import Result, in_turn, load, measure
from .seed import break_some, supervisor

FLEET = 50
# The API server collects its garbage in about every other large run, so the median of three would be luck.
ROUNDS_AGAINST_KUBECTL = 9
# What a person would fetch to look for the five faults.
KINDS = (
    "Cluster", "KubeadmControlPlane", "VSphereCluster", "MachineDeployment", "MachineSet", "Machine", "VirtualMachine",
    "VSphereMachineTemplate", "KubeadmConfigTemplate", "VirtualNetwork", "VirtualNetworkInterface", "AddonRelease",
    "ClusterAddon", "AddonConfig", "KubernetesRelease",
)  # fmt: skip


def playbook(lab, name, hosts, tasks):
    path = lab.folder / f"{name}.json"
    path.write_text(json.dumps([{"hosts": hosts, "gather_facts": False, "tasks": tasks}]))
    return [PROGRAMS / "ansible-playbook", path]


def seed(lab, world):
    load(lab, world)
    print(f"\n{world.cluster_count} clusters, {len(world.objects):,} objects", flush=True)


def floor(lab, check):
    """The command that makes the lists which this run makes, the longest first, and then runs an empty playbook."""
    measure(lab, "(to learn its lists)", check, rounds=1)
    events = [event for event in lab.audit() if event["verb"] == "list"]
    pages = Counter(event["objectRef"]["resource"] for event in events)
    metadata_only = {kind.resource.partition(".")[0] for kind in kinds.CATALOG.values() if kind.metadata_only}
    lists = [
        (
            event["requestURI"],
            only_metadata("PartialObjectMetadataList")["Accept"]
            if event["objectRef"]["resource"] in metadata_only
            else "application/json",
        )
        for event in sorted(events, key=lambda event: -pages[event["objectRef"]["resource"]])
        if "continue=" not in event["requestURI"]
    ]
    job = {"server": lab.url, "ca_file": str(lab.ca_file), "token": lab.tokens["remediator"], "lists": lists}
    read = [sys.executable, Path(__file__).with_name("floor.py"), lab.file("lists.json", json.dumps(job))]
    return [
        "sh",
        "-ec",
        "; ".join(shlex.join(map(str, each)) for each in (read, playbook(lab, "empty", "localhost", []))),
    ]


def campaign_pass(lab, world):
    """The command for a pass over all the clusters, of which ten are halfway and none is due."""
    given = {
        "name": "q1",
        "target": "v1.38",
        "state": {"supervisor": "localhost", "namespace": "vks-remediation"},
        "stages": [{"name": "all"}],
    }
    members = []
    for number, guest in enumerate(reversed(world.guests)):
        hops = [Hop(f"v1.{minor}", f"v1.{minor}.0+vmware.1-vkr.1", minor, 1 + number // 10) for minor in (36, 37, 38)]
        members.append(Member("localhost", guest.path, guest.cluster["metadata"]["uid"], 0, 10, "v1.35.2", hops))
        if number < 10:
            members[-1].phase, hops[0].started, hops[0].release = "rolling", int(time.time()), guest.topology["version"]
    state = CampaignState(read_spec(given, ())[0], members, {"localhost": {"server": lab.url, "uid": None}})
    metadata = {"name": "vks-campaign-q1", "namespace": "vks-remediation"}
    lab.create(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "binaryData": {"state.json.gz": state.encoded()},
        }
    )
    variables = {
        "vks_kubeconfig": lab.kubeconfig(),
        "vks_campaign": given,
        "vks_guests": "off",
        "vks_stuck_after": 86400,
    }
    return [PROGRAMS / "ansible-playbook", programs.ROOT / "playbooks/campaign.yml", "-e", json.dumps(variables)]


def results():
    with Lab("v1beta2", controllers=False) as lab:
        kubeconfig = lab.kubeconfig()
        check = [
            PROGRAMS / "ansible-playbook",
            programs.ROOT / "playbooks/remediate.yml",
            "--check",
            "-e",
            f"vks_kubeconfig={kubeconfig}",
        ]

        seed(lab, supervisor(2))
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

        as_module = ["-e", f"ansible_python_interpreter={PROGRAMS}/./python"]
        unforked = measure(lab, "the same, with the scan as a module", [*check, "-i", inventory, *as_module], rounds=1)

        seed(lab, supervisor(50))
        small = measure(lab, "remediate.yml --check", check)

        world = supervisor(500)
        seed(lab, world)
        large = measure(lab, "remediate.yml --check", check)

        answers = break_some(world)
        for guest in world.guests[-10:]:
            guest.halfway(minutes=5)
        seed(lab, world)
        resources = ",".join(f"{schemas.plural(kind)}.{lab.api_versions[kind].split('/')[0]}" for kind in KINDS)
        get = [programs.kubernetes() / "kubectl", "--kubeconfig", kubeconfig, "get", resources, "-A", "-o", "json"]
        five_faults = [*check, "-e", json.dumps(answers)]
        commands = {
            f"kubectl get, {len(KINDS)} kinds": get,
            "the same lists, and an empty playbook": floor(lab, five_faults),
            "remediate.yml --check, one cluster": [*check, "-e", f"vks_clusters={world.guests[5].path}"],
            "remediate.yml --check, five faults": five_faults,
        }
        commands = {"campaign.yml, ten rolling": campaign_pass(lab, world), **commands}
        a_pass, kubectl, least, one, broken = in_turn(lab, commands, ROUNDS_AGAINST_KUBECTL)
        assert {resource for _verb, resource, _name in lab.writes(dry_run=True)} >= {
            "addonreleases",
            "vsphereclusters",
            "machinesets",
            "configmaps",
            "clusters",
        }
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

    return [
        Result("Time with all five faults against the floor", broken.seconds / least.seconds, 1.3),
        Result("Time with all five faults against kubectl get", broken.seconds / kubectl.seconds, 0.65),
        Result("Time for one cluster against kubectl get", one.seconds / kubectl.seconds, 0.2),
        Result("Time of a campaign's pass against kubectl get", a_pass.seconds / kubectl.seconds, 0.2),
        Result("Peak memory of that pass, MB", a_pass.megabytes, 150),
        Result("Speed with all five faults against k8s_info", k8s_info.seconds / broken.seconds, 5.5, is_minimum=True),
        Result("Peak memory of one process, MB", max(each.megabytes for each in (broken, large, fleet)), 200),
        Result("Time of 500 healthy clusters against 50", large.seconds / small.seconds, 10),
        Result(
            "More requests for 500 healthy clusters, beyond pages",
            (large.requests - large.pages) - (small.requests - small.pages),
            0,
        ),
        Result(f"Time of {FLEET} Supervisors against ping", fleet.seconds / ping.seconds, 4),
        Result("Time of their scan as a module against the fork", unforked.seconds / fleet.seconds, None),
    ]
