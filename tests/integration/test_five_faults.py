import json
import re
import stat
import threading

import pytest
from lab import scenarios
from lab.guest import CA_DATA, VERSION, Guest
from lab.playbooks import run_playbook
from lab.server import Lab, eventually
from lab.world import HOLD, World, annotate, name_of, set_condition

FIXES = ["orphan_addons", "duplicate_control_plane", "stale_machinesets", "vmop_nameservers", "ip_capacity"]
NAMESERVERS = "vmop_nameservers/vmware-system-vmop/vmoperator-network-config"


@pytest.mark.both_generations(quick="v1beta2")
def test_dry_run_then_repair_then_clean_rerun(lab, world, run):
    lab.load(scenarios.five_faults(world))
    before = lab.state()
    plan = run("remediate", "--check", "--diff", **scenarios.ANSWERS).succeeded()
    assert (lab.writes(), lab.state()) == ([], before)
    assert len(lab.writes(dry_run=True)) == 14
    assert {finding["check"] for finding in plan.findings.values() if finding["outcome"] == "planned"} == set(FIXES)
    assert '+/data/nameservers: "10.0.0.53 10.0.1.53"' in plan.output
    assert "changed=5" in plan.output

    repair = run("remediate", "-vvv", vks_ticket="CHG42", **scenarios.ANSWERS).succeeded()
    assert repair.outcomes == dict.fromkeys(plan.findings, "fixed")
    eventually(lambda: not lab.get(world.shop.dup_network) and not lab.get(world.shop.dup_account))
    after = lab.state()
    assert {(kind, name) for kind, _namespace, name in before.keys() - after.keys()} == {
        ("AddonRelease", name_of(world.orphan)),
        ("AddonConfigDefinition", name_of(world.orphan_definition)),
        ("KubeadmControlPlane", "shop-cp-dup"),
        ("MachineHealthCheck", "shop-cp-dup"),
        ("VSphereCluster", "shop-infra-dup"),
        ("VirtualNetwork", "shop-infra-dup-vnet"),
        ("ProviderServiceAccount", "shop-infra-dup-pvcsi"),
        ("MachineSet", "billing-np0-old"),
    }
    spec = lab.get(world.shop.cluster)["spec"]
    assert (spec["controlPlaneRef"]["name"], spec["infrastructureRef"]["name"]) == ("shop-cp", "shop-infra")
    assert lab.get(world.config)["data"] == {"nameservers": "10.0.0.53 10.0.1.53", "ntpservers": "10.0.0.123"}
    assert lab.get(world.operator)["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
    assert "annotations" not in lab.get(world.validator)["spec"]["template"]["metadata"]
    assert lab.get(world.operator)["status"]["updatedReplicas"] == 2
    assert_every_write_was_guarded(lab, repair)
    assert_nothing_secret_was_read_or_shown(lab, repair)

    lab.forget_audit()
    rerun = run("remediate", **scenarios.ANSWERS).succeeded()
    assert (lab.writes(), lab.writes(dry_run=True), rerun.findings) == ([], [], {})
    assert "changed=0" in rerun.output


def assert_every_write_was_guarded(lab, outcome):
    backups = list(outcome.folder.glob("supervisors/*/backups/*.json"))
    saved = {json.loads(path.read_text())["object"]["metadata"]["uid"] for path in backups}
    assert {stat.S_IMODE(path.stat().st_mode) for path in backups} == {0o600}
    for event in lab.write_events():
        body = event["requestObject"]
        if event["verb"] == "delete":
            assert body["preconditions"]["uid"] in saved and body["preconditions"]["resourceVersion"]
            orphans = event["objectRef"]["resource"] == "kubeadmcontrolplanes"
            assert body["propagationPolicy"] == ("Orphan" if orphans else "Background")
        else:
            assert (body[0]["op"], body[0]["path"], body[0]["value"] in saved) == ("test", "/metadata/uid", True)
            assert "finalizers" not in json.dumps(body)

    journal = [
        json.loads(line) for line in next(outcome.folder.glob("supervisors/*/journal.jsonl")).read_text().splitlines()
    ]
    assert [entry["event"] for entry in journal] == ["intent", "result"] * (len(journal) // 2)
    assert sum(entry.get("dry_run") is False for entry in journal) == len(lab.writes())
    assert {entry["ticket"] for entry in journal} == {outcome.report["ticket"]} == {"CHG42"}
    log = (outcome.folder / "run.log").read_text().splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\dT[\d:.]+Z ", line) for line in log)
    assert any(line.endswith("Delete MachineSet team-a/billing-np0-old: done") for line in log)


def assert_nothing_secret_was_read_or_shown(lab, outcome):
    reads = [event for event in lab.audit() if event.get("objectRef", {}).get("resource") == "secrets"]
    assert {(event["verb"], event["objectRef"]["name"].partition("-")[0]) for event in reads} == {("get", "shop")}
    written = "".join(path.read_text() for path in outcome.folder.rglob("*") if path.is_file())
    assert CA_DATA not in json.dumps(reads) + written
    assert lab.tokens["remediator"] not in outcome.output + written


def requests_besides_reads(lab):
    return {event["objectRef"]["resource"] for event in lab.audit() if event["verb"] not in ("get", "list")}


@pytest.mark.both_generations
def test_a_healthy_supervisor_is_read_once_and_left_alone(lab, world, run):
    for network in ("nsx", "vds", "vpc"):
        Guest(world, f"on-{network}", "c", network=network)
    lab.load(world)
    outcome = run("remediate", vks_nameservers="10.9.9.9").succeeded()
    assert set(outcome.supervisor["checks"].values()) == {"clear"}
    assert {cluster["state"] for cluster in outcome.supervisor["clusters"]} == {"healthy"}
    assert requests_besides_reads(lab) == {"selfsubjectreviews"}
    lists = [event["requestURI"] for event in lab.audit() if event["verb"] == "list"]
    assert len(lists) == len({uri.partition("?")[0].rpartition("/")[2] for uri in lists})


def test_an_old_supervisor_without_the_add_on_api(tmp_path):
    with Lab(
        "v1beta1",
        vm_version="v1alpha1",
        without=["addons.kubernetes.vmware.com", "kubernetes.vmware.com", "crd.nsx.vmware.com"],
    ) as lab:
        world = scenarios.five_faults(World.for_lab(lab))
        risky = Guest(world, "team-a", "risky").duplicate()
        risky.machine(risky.current_set, risky.dup_network)
        lab.load(world)
        outcome = run_playbook(
            tmp_path, "remediate", vks_kubeconfig=lab.kubeconfig(), vks_settle_seconds=0, **scenarios.ANSWERS
        ).succeeded()
        assert outcome.supervisor["checks"]["orphan_addons"] == "not_applicable"
        assert [key for key, result in outcome.outcomes.items() if result != "fixed"] == [
            "duplicate_control_plane/team-a/risky"
        ]
        assert lab.get(risky.dup_network)


def test_preflight_fails_on_a_blocker_and_sends_not_even_a_dry_run(lab, world, run):
    lab.load(scenarios.five_faults(world))
    run("preflight", **scenarios.ANSWERS).failed("4 blockers")
    assert requests_besides_reads(lab) == {"selfsubjectreviews"}
    quiet = run("preflight", vks_ignore="orphan_addons/*, */team-?/*").succeeded()
    assert sorted(quiet.outcomes.values()) == ["ignored"] * 4 + ["manual"]


@pytest.mark.both_generations
def test_consent_opens_the_two_gates_of_a_fix(lab, world, run):
    doomed = Guest(world, "a", "doomed").stale_set(machines=2)
    shrunk = Guest(world, "a", "shrunk").duplicate()
    shrunk.topology["controlPlane"]["replicas"] = 1
    lab.load(world)
    asked = run("remediate").succeeded()
    assert (set(asked.outcomes.values()), lab.writes()) == ({"needs_consent"}, [])
    tokens = [finding["consent"] for finding in asked.findings.values()]
    assert all(token in asked.output for token in tokens)
    assert set(run("remediate", vks_accept=",".join(tokens)).succeeded().outcomes.values()) == {"fixed"}
    eventually(lambda: not any(map(lab.get, doomed.stale_machines)))
    assert len(lab.list("Machine", "a")) == 10


def test_denials_are_left_to_a_person_and_the_rest_goes_on(lab, world, run):
    denied, shared = world.addon_release("v1.35.0+vmware.1-vkr.1")
    sharer, _shared = world.addon_release("v1.35.0+vmware.1-vkr.2")
    free, definition = world.addon_release("v1.35.0+vmware.1-vkr.3", "3.29.0+vmware.1", "calico")
    guest = Guest(world, "a", "c", pods="192.168.0.0/22")
    lab.load(world)
    lab.deny("DELETE", "AddonRelease", name_of(denied))
    lab.deny("UPDATE", "AddonConfigDefinition")
    lab.deny("UPDATE", "Cluster")
    widen = {"a/c": {"pods": "192.168.0.0/20"}}
    plan = run("remediate", "--check", vks_widen_cidrs=widen).succeeded()
    outcome = run("remediate", vks_widen_cidrs=widen, vks_plan=str(plan.folder / "report.json")).succeeded()
    for each in (plan, outcome):
        assert "KB 445156" in str(each.findings[f"orphan_addons/{name_of(denied)}"]["next_steps"])
        assert "Build a cluster with wider ranges" in str(each.findings["ip_capacity/a/c/widen"]["next_steps"])
    assert [bool(lab.get(obj)) for obj in (denied, shared, sharer, free, definition)] == [
        True,
        True,
        False,
        False,
        False,
    ]
    assert lab.get(guest.cluster)["metadata"]["generation"] == 1


@pytest.mark.parametrize("blind_spot", ["no KubernetesRelease at all", "shows no release name"])
def test_no_orphan_is_deleted_when_the_picture_makes_no_sense(lab, world, run, blind_spot):
    world.addon_release()
    guest = Guest(world, "a", "c")
    world.remove(world.release) if "KubernetesRelease" in blind_spot else guest.addon.pop("status")
    lab.load(world)
    outcome = run("remediate")
    assert blind_spot in json.dumps(outcome.report)
    assert lab.writes() == []


@pytest.mark.parametrize(("paused", "variables"), [(True, {"vks_nameservers": "10.9.9.9"}), (False, {})])
def test_nameservers_are_left_to_a_person(lab, world, run, paused, variables):
    world.config["data"]["nameservers"] = "<worker_dns>"
    world.operator["spec"]["paused"] = paused
    lab.load(world)
    assert run("remediate", **variables).succeeded().outcomes[NAMESERVERS] == "manual"
    assert lab.writes() == []


def test_values_that_go_and_python_escape_differently_can_be_patched(lab, world, run):
    world.config["data"]["nameservers"] = "<worker_dns>"
    guest = Guest(world, "a", "c").duplicate()
    for obj in (world.config, world.operator, guest.cluster, guest.dup):
        annotate(obj, "note", "R&D <ops> \u00e9\u2028\b")
    lab.load(world)
    assert set(run("remediate", vks_nameservers="10.9.9.9").succeeded().outcomes.values()) == {"fixed"}


def test_a_time_out_fails_the_run_but_not_the_other_fixes_and_the_next_run_finishes(lab, world, run):
    world.config["data"]["nameservers"] = ""
    Guest(world, "a", "held").stale_set().stale["metadata"]["finalizers"].append(HOLD)
    Guest(world, "a", "plain").stale_set()
    lab.load(world)
    lab.stand_in.idle.add("Pod")
    first = run("remediate", vks_nameservers="10.9.9.9", vks_wait_timeout=2).failed("timed out after 2 s")
    assert first.outcomes == {
        NAMESERVERS: "failed",
        "stale_machinesets/a/held-np0-old": "manual",
        "stale_machinesets/a/plain-np0-old": "fixed",
    }
    assert HOLD in first.findings["stale_machinesets/a/held-np0-old"]["summary"]

    lab.stand_in.resume()
    lab.forget_audit()
    assert run("remediate").succeeded().outcomes[NAMESERVERS] == "fixed"
    assert lab.writes() == [("patch", "configmaps", "vmoperator-network-config")]


@pytest.mark.both_generations
def test_waiting_for_the_upgrade_shows_progress(lab, world, run, tmp_path):
    guest = Guest(world, "a", "c").stale_set().halfway()
    lab.load(world)

    def upgrade_once_seen():
        for step, machine in enumerate(guest.machines[3:]):
            eventually(
                lambda n=step: any(f"np0 {n}/2" in log.read_text() for log in tmp_path.glob("vks-runs/*/run.log"))
            )
            lab.patch(machine, {"spec": {"version": VERSION}})
        set_condition(guest.cluster, "TopologyReconciled")
        lab.patch(guest.cluster, {"status": {"conditions": guest.cluster["status"]["conditions"]}}, "status")

    threading.Thread(target=upgrade_once_seen, daemon=True).start()
    outcome = run("remediate", vks_wait_for_upgrade="true", vks_wait_timeout=60).succeeded()
    assert "a/c: control plane 3/3, np0 1/2" in outcome.output
    assert f"np0 2/2 at {VERSION}, finished" in outcome.output
    assert outcome.supervisor["clusters"][0]["state"] == "healthy"


def test_an_upgrade_that_does_not_finish_fails_the_run(lab, world, run):
    Guest(world, "a", "c").stale_set().halfway()
    lab.load(world)
    run("remediate", vks_wait_for_upgrade=True, vks_wait_timeout=2).failed("the upgrade is not through for a/c")
