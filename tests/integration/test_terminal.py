"""What a run prints, and that the commands it ends with work when pasted."""

import time

import yaml
from lab.guest import Guest
from lab.playbooks import paste
from lab.programs import ROOT
from lab.world import ago, set_condition

SAMPLE = str(ROOT / "samples/supervisor.snapshot.json.gz")


def test_from_a_scan_to_a_plan_to_the_fix_and_back(lab, world, play, tmp_path):
    world.config["data"]["nameservers"] = ""
    lab.load(world)
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(yaml.safe_dump(lab.kubeconfig_data()))
    scan = play(
        "preflight", "-e", "vks_nameservers='10.0.0.53 10.0.1.53' vks_settle_seconds=0", vks_ticket="it's $HOME"
    )
    plan = paste(tmp_path, scan.report["next"][-1]["command"]).succeeded()
    assert (lab.writes(), plan.report["ticket"]) == ([], "it's $HOME")
    applied = paste(tmp_path, plan.summary[-1]).succeeded()
    assert lab.get(world.config)["data"]["nameservers"] == "10.0.0.53 10.0.1.53"
    paste(tmp_path, applied.summary[-1]).succeeded()
    assert lab.get(world.config)["data"]["nameservers"] == ""


def test_a_consent_is_one_paste_and_no_command_holds_a_credential(lab, world, front, play, tmp_path):
    first, second = (Guest(world, "a", name).stale_set(machines=2) for name in ("first", "second"))
    lab.load(world)
    front.accounts["ops:open-sesame"] = lab.tokens["remediator"]
    login = {"vks_host": front.url, "vks_ca_cert": str(lab.ca_file), "vks_username": "ops", "vks_dry_run": True}
    (tmp_path / "my fleet.yml").write_text(yaml.safe_dump({"supervisors": {"hosts": {"paris": login, "down": {}}}}))
    secrets = {"vks_password": "{{ mine }}", "mine": "open-sesame", "vault_token": "other-secret"}
    plan = play("remediate", "-i", "my fleet.yml", "--limit", "paris", **secrets).succeeded()
    everything = plan.output + "".join(path.read_text() for path in plan.folder.rglob("*.*"))
    assert "open-sesame" not in everything and "other-secret" not in everything
    assert "Give these again: mine, vault_token" in plan.output
    consent = next(line for line in plan.summary if line.startswith("  ansible-playbook") and "vks_accept" in line)
    paste(tmp_path, f"{consent} -e mine=open-sesame").succeeded()
    assert not lab.get(first.stale) and lab.get(second.stale)


def test_a_plan_with_an_input_error_offers_no_command(lab, world, run):
    Guest(world, "a", "c").stale_set()
    lab.load(world)
    assert "ansible-playbook" not in "".join(run("remediate", "--check", vks_cluster="a/c").summary)


def test_the_state_is_that_after_the_fixes(lab, world, front, run):
    guest = Guest(world, "a", "c").stale_set()
    set_condition(guest.cluster, "TopologyReconciled", "False", "MachineDeploymentsUpgradePending", since=ago(hours=5))
    lab.load(world, validate=False)
    assert run("remediate", "--check").supervisor["clusters"][0]["state"] == "stuck"
    set_condition(guest.cluster, "TopologyReconciled")
    recovered = {"status": {"conditions": guest.cluster["status"]["conditions"]}}
    front.after = lambda request: request.writes and lab.patch(guest.cluster, recovered, "status")
    outcome = run("remediate", vks_kubeconfig=lab.kubeconfig(server=front.url)).succeeded()
    assert outcome.supervisor["clusters"][0]["state"] == "healthy"
    assert "Nothing needs a person" in outcome.summary[0]


def test_a_long_scan_shows_that_it_is_alive(lab, world, front, run):
    lab.load(world, validate=False)
    front.fault = lambda _request: time.sleep(11) if len(front.requests) == 1 else None
    outcome = run("preflight", vks_kubeconfig=lab.kubeconfig(server=front.url), vks_connect_timeout=30).succeeded()
    assert "s: still reading the Supervisor" in outcome.output


def test_saved_files_in_a_clone(play, tmp_path):
    variables = {"vks_snapshot": SAMPLE, "vks_output_dir": str(tmp_path / "vks-runs")}
    outcome = play("playbooks/remediate.yml", "--diff", cwd=ROOT, **variables).succeeded()
    assert "TASK [" not in outcome.output and '+/spec/controlPlaneRef/name: "shop-cp"' in outcome.output
    assert f"Diagnosis of files saved {outcome.supervisor['taken']}" in outcome.output

    narrowed = play("remediate", vks_snapshot=SAMPLE, vks_clusters="mail").summary
    first = "\n".join(narrowed[narrowed.index("Needs a person") :][1:5])
    assert "team-c/mail: stuck for 9 h" in first and "guaranteed-large" in first


def test_the_last_command_costs_no_node_and_the_gentler_remedy_has_one(lab, world, play, tmp_path):
    guest = Guest(world, "a", "c", control_plane=1, workers=0).frozen_set()
    lab.load(world, validate=False)
    given = ("-e", f"vks_kubeconfig={lab.kubeconfig()}", "-e", "vks_settle_seconds=0")
    dry = play("remediate", "--check", *given).succeeded()
    assert "vks_accept" in "".join(dry.summary[:-1]) and "vks_accept" not in dry.summary[-1]
    gentler = paste(tmp_path, dry.summary[-1]).succeeded()
    assert ("vks_retire=a/c" in dry.summary[-1], lab.writes()) == (True, [])
    assert set(paste(tmp_path, gentler.summary[-1]).succeeded().outcomes.values()) == {"fixed"}
    assert lab.get(guest.stale) is None


def test_a_consent_is_never_the_last_command(lab, world, run):
    Guest(world, "a", "c", control_plane=1, workers=1).pool_ahead()
    lab.load(world, validate=False)
    dry = run("remediate", "--check").succeeded()
    assert [("vks_accept" in each["command"], "--check" in each["command"]) for each in dry.report["next"]] == [
        (True, False),
        (False, True),
    ]
