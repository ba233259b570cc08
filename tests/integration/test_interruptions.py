"""A run dies, the world changes under it, or another run works beside it."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import fixes, scenarios
from lab.guest import Guest
from lab.in_process import run_module
from lab.playbooks import PROGRAMS, clean_environment, process_at_work
from lab.programs import ROOT
from lab.server import eventually
from lab.world import DELETED_RELEASE, name_of, owner_reference


def run_and_kill(front, fix, folder, after_write, **options):
    """Runs the module as its own process, and kills it before it hears that the write succeeded."""
    arguments = folder / "arguments.json"
    options |= fix.options | {
        "kubeconfig": front.lab.kubeconfig(server=front.url),
        "output_dir": str(folder),
        "settle_seconds": 0,
    }
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    command = [
        PROGRAMS / "python",
        "-m",
        f"ansible_collections.vks.remediation.plugins.modules.{fix.module}",
        arguments,
    ]
    front.requests.clear()
    environment = clean_environment(folder, PYTHONPATH=str(ROOT / "playbooks" / "collections"))
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        front.after = lambda _request: (
            sum(request.writes for request in front.requests) == after_write and process.kill()
        )
        output = process.communicate()[0]
    front.after = lambda _request: None
    assert process.returncode == -signal.SIGKILL, output


@pytest.mark.parametrize("name", fixes.NAMES)
def test_killed_after_each_write_the_next_run_finishes_under_the_same_plan(lab, front, tmp_path, name):
    kubeconfig = lab.kubeconfig(server=front.url)
    fix = fixes.stage(lab, name)
    run_module(fix.module, tmp_path, kubeconfig=kubeconfig, **fix.options)
    undisturbed = lab.writes()
    assert len(undisturbed) == fix.write_count
    expected = fix.end_state(lab)

    for write in range(1, fix.write_count + 1):
        fix, folder = fixes.stage(lab, name), tmp_path / str(write)
        plan = run_module(fix.module, folder / "plan", check_mode=True, kubeconfig=kubeconfig, **fix.options)["run_dir"]
        run_and_kill(front, fix, folder, write, plan=plan)
        saved = {
            json.loads(path.read_text())["object"]["metadata"]["name"]
            for path in folder.glob("*/supervisors/*/backups/*.json")
        }
        assert {name for _verb, _resource, name in undisturbed[:write]} <= saved
        lab.stand_in.catch_up("KubeadmControlPlane")
        result = run_module(fix.module, folder, kubeconfig=kubeconfig, plan=plan)
        assert not result["failed"], result["msg"]
        assert (fix.end_state(lab), lab.writes()) == (expected, undisturbed), f"killed after write {write}"


def test_a_killed_task_still_gives_a_report_that_says_so(lab, world, front, run):
    Guest(world, "a", "c").duplicate()
    lab.load(world)

    def kill_the_module(request):
        if request.writes:
            os.kill(process_at_work(), signal.SIGKILL)

    front.after = kill_the_module
    outcome = run("remediate", vks_kubeconfig=lab.kubeconfig(server=front.url)).failed("died before it finished")
    assert "fixed" not in outcome.outcomes.values()


def machine_joins(lab, fix):
    fix.guest.machine(fix.guest.stale)
    lab.load(fix.world)
    return fix.guest.stale


def cluster_addon_takes_it(lab, fix):
    # In a sentence, so that the lab's webhook does not save us.
    lab.patch(fix.guest.addon, {"status": {"message": f"moving to {name_of(fix.doomed[0])}"}}, "status")
    return fix.doomed[0]


def release_returns(lab, fix):
    fix.world.kubernetes_release(DELETED_RELEASE)
    lab.load(fix.world)
    return fix.doomed[0]


def config_takes_the_definition(lab, fix):
    lab.patch(fix.guest.addon_config, {"spec": {"addonConfigDefinitionRef": {"name": name_of(fix.doomed[1])}}})
    return fix.doomed[1]


def made_again_under_its_name(lab, fix):
    old = fix.doomed[0]
    lab.delete(old)
    eventually(lambda: not lab.get(old))
    fix.world.add(old["kind"], old["metadata"]["namespace"], name_of(old), spec=old["spec"])["metadata"].update(
        {key: value for key, value in old["metadata"].items() if key != "uid"}
    )
    lab.load(fix.world)
    return old


def duplicate_takes_the_ca(lab, fix):
    lab.patch(fix.guest.secrets[0], {"metadata": {"ownerReferences": [owner_reference(fix.guest.dup)]}})
    return fix.guest.dup


def worker_lands_on_its_network(lab, fix):
    fix.guest.machine(fix.guest.current_set, fix.guest.dup_network)
    lab.load(fix.world)
    return fix.guest.dup_infrastructure


def is_dry_run(request):
    return "dryRun" in request.path


def deletes(plural):
    return lambda request: request.writes and request.method == "DELETE" and f"/{plural}/" in request.path


@pytest.mark.parametrize(
    ("name", "moment", "change"),
    [
        ("stale_machinesets", is_dry_run, machine_joins),
        ("stale_machinesets", is_dry_run, made_again_under_its_name),
        ("stale_machinesets", deletes("machinesets"), made_again_under_its_name),
        ("orphan_addons", is_dry_run, cluster_addon_takes_it),
        ("orphan_addons", is_dry_run, release_returns),
        ("orphan_addons", lambda request: request.writes, release_returns),
        ("orphan_addons", deletes("addonreleases"), made_again_under_its_name),
        ("orphan_addons", deletes("addonreleases"), config_takes_the_definition),
        ("duplicate_control_plane", lambda request: request.writes, duplicate_takes_the_ca),
        (
            "duplicate_control_plane",
            lambda request: request.writes and "kubeadm" in request.path,
            duplicate_takes_the_ca,
        ),
        ("duplicate_control_plane", deletes("kubeadmcontrolplanes"), worker_lands_on_its_network),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_what_comes_alive_between_scan_and_write_survives(lab, front, tmp_path, name, moment, change):
    fix, alive = fixes.stage(lab, name), []

    def change_once(request):
        if not alive and moment(request):
            alive.append(change(lab, fix))

    front.fault = change_once
    result = run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig(server=front.url), wait_timeout=1)
    assert "deletionTimestamp" not in lab.get(alive[0])["metadata"]
    is_half_applied = name == "duplicate_control_plane"
    assert (result["failed"], "half applied" in result.get("msg", "")) == (is_half_applied, is_half_applied)
    if change is not config_takes_the_definition:
        assert "fixed" not in [finding["outcome"] for finding in result["findings"]]


def test_a_deletion_whose_reply_is_lost_is_waited_for_and_not_repeated(lab, front, tmp_path):
    fix = fixes.stage(lab, "stale_machinesets")
    lab.stand_in.idle.add("MachineSet")
    front.fault = lambda request: "lose" if request.writes else None

    def finalize_once_waited_for(_request):
        if any("is gone" in log.read_text() for log in tmp_path.glob("*/run.log")):
            lab.stand_in.resume()

    front.after = finalize_once_waited_for
    result = run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig(server=front.url))
    assert (result["findings"][0]["outcome"], result["changed"], len(lab.writes())) == ("fixed", True, 1)


def test_a_change_of_status_alone_does_not_stop_a_fix(lab, front, tmp_path):
    fix = fixes.stage(lab, "duplicate_control_plane")

    def churn(request):
        if request.method != "GET" or "/clusters" in request.path:
            lab.patch(
                fix.guest.cluster,
                {
                    "status": {
                        "conditions": [
                            fix.guest.cluster["status"]["conditions"][0] | {"message": str(len(front.requests))}
                        ]
                    }
                },
                "status",
            )

    front.fault = churn
    assert (
        run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig(server=front.url))["findings"][0]["outcome"]
        == "fixed"
    )


@pytest.mark.parametrize("name", ["duplicate_control_plane", "no_surge"])
def test_a_reverted_edit_is_a_failure_and_nothing_is_deleted(lab, front, tmp_path, name):
    fix = fixes.stage(lab, name)
    front.after = lambda request: request.writes and lab.patch(fix.guest.cluster, {"spec": fix.guest.cluster["spec"]})
    result = run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig(server=front.url), **fix.options)
    assert result["failed"]
    assert lab.writes() == [("patch", "clusters", "c")]


def test_a_secret_with_a_new_uid_is_not_called_fixed(lab, front, tmp_path):
    fix = fixes.stage(lab, "duplicate_control_plane")
    fix.doomed = fix.guest.secrets

    def regenerate(request):
        if deletes("vsphereclusters")(request):
            lab.delete(fix.guest.secrets[0])
            fix.guest.add("Secret", "c-ca")
            lab.load(fix.world)

    front.after = regenerate
    assert (
        "Secret a/c-ca did not survive"
        in run_module(fix.module, tmp_path, kubeconfig=lab.kubeconfig(server=front.url))["msg"]
    )


def test_two_runs_at_once_make_each_change_once(lab, world, run):
    lab.load(scenarios.five_faults(world))
    before = lab.state()
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda _number: run("remediate", **scenarios.ANSWERS), range(2)))
    assert [outcome.code for outcome in outcomes] == [0, 0], outcomes[0].output + outcomes[1].output
    assert sum(event["responseStatus"]["code"] < 300 for event in lab.write_events()) == 14
    eventually(lambda: len(before.keys() - lab.state().keys()) == 8)
    assert run("remediate", **scenarios.ANSWERS).succeeded().findings == {}
