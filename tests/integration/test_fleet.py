import json
import socket
import subprocess
import threading

import pytest
import yaml
from lab.guest import Guest
from lab.playbooks import PROGRAMS, clean_environment
from lab.programs import ROOT
from lab.server import free_port
from lab.web import Front
from lab.world import World


@pytest.fixture
def sites(labs):
    """Two Supervisors, each with one stale set."""
    found = {"site-a": labs("v1beta1"), "site-b": labs("v1beta2")}
    for name, lab in found.items():
        world = World.for_lab(lab)
        lab.guest = Guest(world, "team", name).stale_set()
        lab.load(world, validate=False)
    return found


@pytest.fixture
def fleet(sites, play, tmp_path):
    def go(playbook, *arguments, more_hosts=None, group_vars=None, **variables):
        hosts = {name: {"vks_kubeconfig": lab.kubeconfig()} for name, lab in sites.items()}
        group = {"hosts": (more_hosts or {}) | hosts, "vars": group_vars or {}}
        (tmp_path / "fleet.yml").write_text(json.dumps({"supervisors": group}))
        return play(playbook, "-i", "fleet.yml", *arguments, **variables)

    return go


def outcomes(outcome):
    return {name: [finding["outcome"] for finding in entry["findings"]] for name, entry in outcome.supervisors.items()}


def test_unreachable_supervisors_are_reported_and_stop_nobody(sites, fleet):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        down = {
            name: {"vks_host": f"127.0.0.1:{port}", "vks_api_key": "any-token"}
            for name, port in (("refuses", free_port()), ("silent", silent.getsockname()[1]))
        }
        outcome = fleet("remediate", more_hosts=down, vks_connect_timeout=3).failed("timed out")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert {name: entry["status"] for name, entry in outcome.supervisors.items()} == {
        "refuses": "unreachable",
        "silent": "unreachable",
        "site-a": "ok",
        "site-b": "ok",
    }
    assert outcomes(outcome) == {"refuses": [], "silent": [], "site-a": ["fixed"], "site-b": ["fixed"]}
    log = (outcome.folder / "run.log").read_text()
    assert log.rindex(" scanned ") < log.index("Delete MachineSet")


@pytest.mark.parametrize(("serial", "second"), [([1, "25%"], "planned"), ("100%", "fixed")])
def test_a_failed_fix_stops_later_batches_only(sites, fleet, serial, second):
    sites["site-a"].tokens["remediator"], token = sites["site-a"].tokens["reader"], sites["site-a"].tokens["remediator"]
    try:
        outcome = fleet("remediate", group_vars={"vks_serial": serial}).failed("Missing permissions")
    finally:
        sites["site-a"].tokens["remediator"] = token
    assert outcomes(outcome) == {"site-a": ["failed"], "site-b": [second]}
    assert bool(sites["site-b"].writes()) == (second == "fixed")


def test_limit_and_a_cluster_that_only_one_supervisor_has(sites, fleet):
    assert outcomes(fleet("remediate", "--check", "--limit", "site-b").succeeded()) == {"site-b": ["planned"]}
    assert sites["site-a"].audit() == []
    assert outcomes(fleet("remediate", vks_clusters="team/site-a").succeeded()) == {"site-a": ["fixed"], "site-b": []}


def test_a_restore_passes_over_supervisors_that_the_run_did_not_touch(sites, fleet):
    folder = str(fleet("remediate", "--limit", "site-a").succeeded().folder)
    assert outcomes(fleet("restore", vks_restore_from=folder).succeeded()) == {
        "site-a": ["needs_consent"],
        "site-b": [],
    }
    fleet("restore", "--limit", "site-b", vks_restore_from=folder).failed(f"not on {sites['site-b'].url}")


def test_two_hosts_with_one_server(sites, fleet):
    lab = sites["site-a"]
    twin = {
        "twin": {
            "vks_host": lab.url.upper() + "/",
            "vks_api_key": lab.tokens["remediator"],
            "vks_ca_cert": str(lab.ca_file),
        }
    }
    fleet("remediate", more_hosts=twin).failed("hosts twin, site-a are one Supervisor")
    assert [site.writes() for site in sites.values()] == [[], []]
    assert (
        "Input error: The inventory hosts twin, site-a"
        in fleet("remediate", "--check", more_hosts=twin).succeeded().output
    )


def test_a_jobs_credential_does_not_pull_every_host_to_its_server(sites, fleet):
    lab = sites["site-a"]
    credential = {"K8S_AUTH_HOST": lab.url, "K8S_AUTH_API_KEY": lab.tokens["admin"], "K8S_AUTH_VERIFY_SSL": "False"}
    outcome = fleet("remediate", "--check", env=credential).succeeded()
    assert {name: entry["server"] for name, entry in outcome.supervisors.items()} == {
        name: site.url for name, site in sites.items()
    }
    assert outcome.supervisors["site-b"]["warnings"] == []


def test_the_inventory_plugin_gives_one_host_for_each_supervisor(sites, play, tmp_path):
    config = {"clusters": [], "users": [], "contexts": []}
    for lab in sites.values():
        data, address = lab.kubeconfig_data(), lab.url.removeprefix("https://")
        login, guest = f"wcp:{address}:ops@vsphere.local", f"172.20.0.{len(config['users']) + 1}"
        config["clusters"] += [
            data["clusters"][0] | {"name": address},
            {"name": guest, "cluster": {"server": f"https://{guest}:6443"}},
        ]
        config["users"] += [
            data["users"][0] | {"name": login},
            {"name": f"wcp:{guest}:ops@vsphere.local", "user": {"token": "guest"}},
        ]
        config["contexts"] += [
            {"name": f"team-{lab.generation}", "context": {"cluster": address, "user": login, "namespace": "team"}},
            {"name": f"{address} {{{{ 1/0 }}}}", "context": {"cluster": address, "user": login}},
            {"name": f"shop-{lab.generation}", "context": {"cluster": guest, "user": f"wcp:{guest}:ops@vsphere.local"}},
        ]
    config["clusters"].append({"name": "kind", "cluster": {"server": "https://127.0.0.1:1"}})
    config["contexts"].append({"name": "kind-dev", "context": {"cluster": "kind"}})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    (tmp_path / "fleet.vks.yml").write_text(
        "plugin: vks.remediation.kubeconfig\nkubeconfig: config\nexclude: [kind-*]\n"
    )

    # The hosts are checked before any run, since the guests' addresses are not ours to contact.
    environment = clean_environment(tmp_path, ANSIBLE_COLLECTIONS_PATH=str(ROOT / "playbooks/collections"))
    command = [PROGRAMS / "ansible-inventory", "-i", tmp_path / "fleet.vks.yml", "--list"]
    listing = subprocess.run(command, env=environment, check=True, capture_output=True, stdin=subprocess.DEVNULL).stdout
    names = sorted(lab.url.removeprefix("https://").replace(":", "_") for lab in sites.values())
    assert json.loads(listing)["supervisors"]["hosts"] == names
    assert outcomes(play("remediate", "-i", "fleet.vks.yml").succeeded()) == {name: ["fixed"] for name in names}


def test_a_half_applied_fix_stops_later_batches(sites, fleet):
    lab = sites["site-a"]
    Guest(lab.guest.world, "team", "doubled").duplicate()
    lab.load(lab.guest.world, validate=False)
    lab.deny("DELETE", "VSphereCluster")
    outcome = fleet("remediate", vks_settle_seconds=0).failed("half applied")
    assert outcomes(outcome) == {"site-a": ["failed", "fixed"], "site-b": ["planned"]}
    steps = [step for finding in outcome.supervisors["site-a"]["findings"] for step in finding["steps"]]
    made = [event["objectRef"]["name"] for event in lab.write_events() if event["responseStatus"]["code"] < 300]
    assert ([step["object"]["name"] for step in steps if step.get("done")], sites["site-b"].writes()) == (made, [])


def test_hosts_outside_a_plan_are_left_out(sites, fleet):
    plan = str(fleet("remediate", "--check", "--limit", "site-b").succeeded().folder)
    fleet("remediate", "--limit", "site-a", vks_plan=plan).failed(f"was made for {sites['site-b'].url}")
    outcome = fleet("remediate", vks_plan=plan).succeeded()
    assert (outcomes(outcome), outcome.supervisors["site-a"]["status"]) == (
        {"site-a": [], "site-b": ["fixed"]},
        "skipped",
    )
    assert sites["site-a"].audit() == []


@pytest.mark.parametrize(("variable", "code"), [("vks_dry_run", 0), ("vks_dryrun", 2)])
def test_what_holds_one_host_back_holds_back_all(sites, play, tmp_path, variable, code):
    hosts = {name: {"vks_kubeconfig": lab.kubeconfig()} for name, lab in sites.items()}
    hosts["site-b"][variable] = True
    (tmp_path / "fleet.yml").write_text(json.dumps({"supervisors": {"hosts": hosts}}))
    assert play("remediate", "-i", "fleet.yml").code == code
    assert [site.writes() for site in sites.values()] == [[], []]


@pytest.mark.parametrize("manner", ["hangs", "trickles"])
def test_a_slow_supervisor_is_given_up_at_the_scan_timeout(sites, fleet, manner):
    front, released = Front(sites["site-a"]), threading.Event()

    def trickle():
        while not released.wait(0.2):
            yield b" "

    def be_slow(request):
        if "/machines?" in request.path:
            return (200, trickle()) if manner == "trickles" else released.wait() and "cut"
        return None

    front.fault = be_slow
    try:
        slow = {"slow": {"vks_kubeconfig": front.lab.kubeconfig(server=front.url), "vks_scan_timeout": 3}}
        outcome = fleet("remediate", "--limit", "slow,site-b", more_hosts=slow).failed("within vks_scan_timeout (3 s)")
    finally:
        released.set()
        front.stop()
    assert (outcome.supervisors["slow"]["status"], outcomes(outcome)["site-b"]) == ("unreachable", ["fixed"])
    assert (outcome.supervisors["slow"]["checks"]["stale_machinesets"], sites["site-a"].writes()) == ("unknown", [])


@pytest.mark.quick
def test_a_run_for_one_cluster_lists_no_other_namespaces_nodes(lab, world, run):
    for namespace in ("a", "b"):
        Guest(world, namespace, "c").stale_set()
    lab.load(world, validate=False)
    outcome = run("remediate", "--check", vks_clusters="a/c").succeeded()
    assert outcome.outcomes == {"stale_machinesets/a/c-np0-old": "planned"}
    of_nodes = (
        each["objectRef"] for each in lab.audit() if "machines" in each.get("objectRef", {}).get("resource", "")
    )
    assert {each.get("namespace") for each in of_nodes} == {"a"}
