from pathlib import Path

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._runs.folder import Run
from ansible_collections.vks.remediation.plugins.module_utils._runs.report import build_report
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Unreachable
from lab.guest import Guest
from lab.world import ago, annotate, terminate

WIDER = {"a/c": {"pods": "192.168.0.0/20"}}


@pytest.fixture
def input_errors(world, api, module):
    guest = Guest(world, "a", "c", control_plane=1, workers=2, pods="192.168.0.0/22")
    guest.run_dir = module("ip_capacity", widen_cidrs=WIDER)["run_dir"]
    assert api.writes == [("patch", "c")]
    api.writes.clear()
    return guest


def test_a_restore_says_that_it_brings_the_fault_back(input_errors, module):
    (finding,) = module("restore", restore_from=input_errors.run_dir)["findings"]
    assert (finding["outcome"], "brings the shortage back" in finding["summary"]) == ("fixed", True)
    assert input_errors.cluster["spec"]["clusterNetwork"]["pods"]["cidrBlocks"] == ["192.168.0.0/22"]


def test_blanking_the_nameservers_again_is_announced_in_the_plan(world, module):
    world.config["data"]["nameservers"] = ""
    world.operator["status"]["observedGeneration"] = 1
    folder = module("vmop_nameservers", nameservers="10.9.9.9")["run_dir"]
    (finding,) = module("restore", restore_from=folder, check_mode=True)["findings"]
    assert (finding["outcome"], "brings the fault back" in finding["summary"]) == ("planned", True)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda guest: guest.cluster["spec"].update(paused=True), "is paused"),
        (lambda guest: annotate(guest.cluster, "cluster.x-k8s.io/paused"), "is paused"),
        (lambda guest: terminate(guest.cluster), "is terminating"),
        (
            lambda guest: [guest.machine(guest.current_set) for _ in range(9)],
            "has 12 nodes, and 192.168.0.0/22 has room for 4",
        ),
        (
            lambda guest: guest.machine(guest.current_set)["metadata"].update(creationTimestamp=ago(minutes=-1)),
            "joined after",
        ),
    ],
)
def test_a_restore_passes_the_gates(input_errors, api, module, change, says):
    change(input_errors)
    (finding,) = module("restore", restore_from=input_errors.run_dir)["findings"]
    assert (finding["outcome"], api.writes, says in " ".join(finding["evidence"])) == ("manual", [], True)


def test_a_gate_that_closes_after_the_restores_dry_run_holds(input_errors, api, module):
    api.after = lambda request: request.dry_run and input_errors.cluster["spec"].update(paused=True)
    assert (module("restore", restore_from=input_errors.run_dir)["findings"][0]["outcome"], api.writes) == (
        "manual",
        [],
    )


@pytest.mark.parametrize("paused", ["cluster", "pool"])
def test_nothing_is_created_again_below_something_that_is_paused(world, api, module, paused):
    guest = Guest(world, "a", "c").stale_set()
    folder = module("stale_machinesets")["run_dir"]
    token = module("restore", restore_from=folder)["findings"][0]["consent"]
    getattr(guest, paused)["spec"]["paused"] = True
    (finding,) = module("restore", restore_from=folder, accept=[token])["findings"]
    assert (finding["outcome"], api.writes) == ("manual", [("delete", "c-np0-old")])


def test_vks_ignore_holds_a_restore_back_by_the_fixs_own_id(input_errors, api, module):
    (finding,) = module("restore", restore_from=input_errors.run_dir, ignore=["ip_capacity/a/c"])["findings"]
    assert (finding["outcome"], api.writes) == ("ignored", [])


def test_a_misspelt_scope_stops_a_restore(input_errors, module):
    assert "Did you mean a/c?" in module("restore", restore_from=input_errors.run_dir, clusters=["a/cc"])["msg"]


@pytest.mark.parametrize("name", [None, "another"])
def test_a_task_in_a_run_is_reported_and_restored_whatever_its_name(world, api, module, tmp_path, name):
    Guest(world, "a", "c").stale_set()
    run = Run.start(str(tmp_path), purpose="roles", check_mode=False, hosts=["localhost"])
    module("stale_machinesets", run_dir=str(run.path), name=name)
    report = build_report(Run.open(run.path))
    assert (report["passed"], [entry["findings"][0]["outcome"] for entry in report["supervisors"]]) == (True, ["fixed"])
    assert module("restore", restore_from=str(run.path))["findings"][0]["outcome"] == "needs_consent"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda cluster: cluster["metadata"].update(uid="another"), "no longer the object that was patched"),
        (lambda cluster: cluster["spec"]["clusterNetwork"]["pods"].update(cidrBlocks=["10.0.0.0/8"]), "did not write"),
    ],
)
def test_a_restore_leaves_what_another_has_changed(input_errors, api, module, change, says):
    change(input_errors.cluster)
    (finding,) = module("restore", restore_from=input_errors.run_dir)["findings"]
    assert (finding["outcome"], api.writes, says in " ".join(finding["evidence"])) == ("manual", [], True)


def test_a_restore_leaves_another_pool_that_now_has_that_place(world, api, module):
    guest = Guest(world, "a", "c").halfway()
    folder = module("ip_capacity", no_surge=["a/c"])["run_dir"]
    guest.topology["workers"]["machineDeployments"][0]["name"] = "another"
    (finding,) = module("restore", restore_from=folder)["findings"]
    assert (finding["outcome"], len(api.writes), "is no longer 'np0'" in finding["evidence"][0]) == ("manual", 1, True)


def test_a_restore_of_another_fix_leaves_this_one(input_errors, api, module):
    assert (module("restore", restore_from=input_errors.run_dir, checks=["orphan_addons"])["findings"], api.writes) == (
        [],
        [],
    )


@pytest.mark.parametrize(("checks", "restored"), [(None, False), (["vmop_nameservers"], True)])
def test_a_restore_of_one_cluster_leaves_the_supervisors_own_objects_unless_named(world, module, checks, restored):
    Guest(world, "a", "c")
    world.config["data"]["nameservers"] = ""
    folder = module("vmop_nameservers", nameservers="10.9.9.9")["run_dir"]
    assert bool(module("restore", restore_from=folder, clusters=["a/c"], checks=checks)["findings"]) == restored


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_a_deleted_object_is_created_again_once(world, api, module, reply_is_lost):
    def lose(request):
        if request.writes and reply_is_lost:
            raise Unreachable("cut")

    Guest(world, "a", "c").stale_set()
    folder = module("stale_machinesets")["run_dir"]
    token = module("restore", restore_from=folder)["findings"][0]["consent"]
    sent = []
    api.before, api.after = lambda request: request.method == "POST" and sent.append(request.dry_run), lose
    assert module("restore", restore_from=folder, accept=[token])["findings"][0]["outcome"] == "fixed"
    assert (module("restore", restore_from=folder)["findings"], sent) == ([], [True, False])


def test_nothing_is_created_again_for_an_owner_that_is_gone(world, module):
    guest = Guest(world, "a", "c").stale_set()
    folder = module("stale_machinesets")["run_dir"]
    guest.pool["metadata"]["uid"] = "another"
    (finding,) = module("restore", restore_from=folder)["findings"]
    assert (finding["outcome"], "is gone" in finding["evidence"][0]) == ("manual", True)


def test_of_a_duplicate_only_its_health_check_can_be_created_again(world, module):
    Guest(world, "a", "c").duplicate()
    findings = module("restore", restore_from=module("duplicate_control_plane")["run_dir"], check_mode=True)["findings"]
    assert [step["object"]["kind"] for each in findings for step in each["steps"]] == ["MachineHealthCheck"]


@pytest.mark.parametrize(("pattern", "says"), [("journal.jsonl", "was changed"), ("backups/*", "not what the journal")])
def test_an_edited_journal_or_backup_is_refused(input_errors, api, module, pattern, says):
    for path in Path(input_errors.run_dir, "supervisors/supervisor").glob(pattern):
        path.write_text(path.read_text().replace("192.168.0.0/22", "192.168.0.0/24"))
    assert (says in module("restore", restore_from=input_errors.run_dir)["msg"], api.writes) == (True, [])
