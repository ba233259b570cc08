"""What is read from vCenter and written there, for one Supervisor."""

import json
import signal
import subprocess
import threading

import pytest
from lab import sdk
from lab.guest import Guest
from lab.in_process import run_module
from lab.playbooks import PROGRAMS, clean_environment
from lab.programs import ROOT
from lab.releases import ready_guest, with_next_minor
from lab.server import free_port
from lab.vcenter import text
from lab.world import ago, set_condition

DNS = "vmop_nameservers/vcenter/workload-dns"
CONFIG = "vmop_nameservers/vmware-system-vmop/vmoperator-network-config"
ADDITION = "ip_capacity/workload-network/workload"
SHORTAGE = "ip_capacity/b/batch/nodes"
MORE = {"workload": ["10.64.1.1-10.64.1.20"]}
ASKED = {"vmop_nameservers": {"nameservers": "10.0.0.53"}, "ip_capacity": {"add_addresses": MORE}}


@pytest.fixture
def site(lab, world, vcenter):
    world.config["data"]["nameservers"] = ""
    world.address_pool(size=5)
    world.batch = Guest(world, "b", "batch", network="vds").starting_upgrade()
    vcenter.add("elsewhere").add_network(ranges=[("10.64.2.1", 10)])
    site = vcenter.add("paris", lab, dns=[])
    site.add_network(ranges=[("10.64.0.1", 5)])
    yield site
    vcenter.settle()


@pytest.fixture
def call(lab, world, vcenter, site, tmp_path):
    def run(module, **options):
        lab.load(world)
        result = run_module(module, tmp_path, **{"kubeconfig": lab.kubeconfig()} | vcenter.options | options)
        assert not vcenter.sessions
        return result | {"by_id": {finding["id"]: finding for finding in result["findings"]}}

    return run


def outcomes(result):
    return {key: finding["outcome"] for key, finding in result["by_id"].items()}


def words_of(finding):
    return " ".join([finding["summary"], *finding["evidence"], *finding["next_steps"], finding["error"] or ""])


def on_patch(fault):
    return lambda request: fault if request.method == "PATCH" else None


@pytest.mark.parametrize("release", sdk.RELEASES)
def test_the_sdks_types_catch_a_mistake(release):
    body = sdk.operation(release, "PATCH", "/api/vcenter/namespace-management/clusters/c")["body"]
    assert not sdk.mistakes({"worker_DNS": ["10.0.0.53"]}, body)
    for wrong in ({"worker_dns": []}, {"worker_DNS": "10.0.0.53"}, {"network_provider": "VDS"}):
        assert sdk.mistakes(wrong, body)


@pytest.mark.parametrize(("release", "lower_case"), [(sdk.RELEASES[0], False), (sdk.RELEASES[1], True)])
@pytest.mark.parametrize("module", ASKED)
def test_each_fix_sends_one_write_under_one_login(call, vcenter, lab, module, release, lower_case):
    vcenter.release, vcenter.lower_case = release, lower_case
    assert call(module, check_mode=True, **ASKED[module])["changed"]
    assert not vcenter.writes
    result = call(module, settle_seconds=1, **ASKED[module])
    assert (set(outcomes(result).values()), len(outcomes(result))) == ({"fixed"}, 2), result["msg"]
    assert (len(vcenter.writes), vcenter.logins, lab.writes()) == (1, 2, [])
    assert not call(module, **ASKED[module])["changed"]
    assert len(vcenter.writes) == 1


@pytest.mark.extended
def test_the_configmap_is_written_where_the_value_does_not_arrive(call, vcenter, lab, world):
    vcenter.passes_on = False
    assert outcomes(call("vmop_nameservers", nameservers="10.0.0.53")) == {DNS: "fixed", CONFIG: "fixed"}
    assert lab.get(world.config)["data"]["nameservers"] == "10.0.0.53"
    assert "deployments" in [resource for _verb, resource, _name in lab.writes()]


@pytest.mark.parametrize("given", [None, "10.9.9.9"])
def test_vcenters_own_servers_are_used_and_never_overwritten(call, vcenter, site, lab, world, given):
    site.info["worker_DNS"] = ["10.1.1.1", "10.1.1.2"]
    result = call("vmop_nameservers", nameservers=given)
    assert (lab.get(world.config)["data"]["nameservers"], vcenter.writes) == ("10.1.1.1 10.1.1.2", [])
    assert any("disagree" in finding["summary"] for finding in result["findings"]) == bool(given)


def test_a_usable_configmap_is_not_overwritten_through_vcenter(call, vcenter, world):
    world.config["data"]["nameservers"] = "10.1.1.1"
    finding = call("vmop_nameservers", nameservers="10.0.0.53")["by_id"][DNS]
    assert (finding["outcome"], vcenter.writes) == ("manual", [])
    assert "vks_nameservers=10.1.1.1" in words_of(finding)
    assert outcomes(call("vmop_nameservers", nameservers="10.1.1.1")) == {DNS: "fixed"}


def test_a_write_that_changes_more_than_it_sent_fails(call, vcenter, site):
    vcenter.after = lambda request: request.method == "PATCH" and site.info.pop("content_libraries")
    result = call("vmop_nameservers", nameservers="10.0.0.53")
    assert result["failed"] and result["changed"]
    assert "library-of-images" in result["by_id"][DNS]["error"]


@pytest.mark.parametrize(
    ("fault", "outcome", "said"),
    [
        ("pretend", "failed", "still shows"),
        ("UNAUTHORIZED", "failed", "Namespaces.Manage"),
        ("SERVICE_UNAVAILABLE", "failed", "503"),
        ("cut", "failed", ""),
        ("lose", "fixed", ""),
    ],
)
def test_the_outcome_agrees_with_vcenter(call, vcenter, site, fault, outcome, said):
    vcenter.fault = on_patch(fault)
    result = call("ip_capacity", add_addresses=MORE, wait_timeout=3)
    finding = result["by_id"][ADDITION]
    assert finding["outcome"] == outcome, words_of(finding)
    assert len(vcenter.writes) == 1 or fault in ("SERVICE_UNAVAILABLE", "cut"), "only what did not land is sent again"
    assert said in words_of(finding)
    assert (len(site.ranges()) == 2) == (outcome == "fixed")
    # Only a refusal shows that the range will not turn up later.
    assert result["changed"] == (fault != "UNAUTHORIZED")
    assert bool(finding["steps"][0].get("uncertain")) == (result["changed"] and outcome == "failed")


def test_a_range_is_fixed_only_when_the_supervisor_shows_it(call, vcenter):
    vcenter.passes_on = False
    for _run in range(2):
        result = call("ip_capacity", add_addresses=MORE, wait_timeout=2)
        assert outcomes(result) == {ADDITION: "failed", SHORTAGE: "manual"}
    assert len(vcenter.writes) == 1


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        ("10.64.3.250-10.64.4.5", "not within"),
        ("10.64.0.0-10.64.0.0", "not within"),
        ("10.64.3.250-10.64.3.254", "gateway"),
        ("10.64.0.5-10.64.0.9", "overlaps"),
        ("10.64.2.5-10.64.2.20", "elsewhere"),
        ("10.64.0.16-10.64.0.30", "NetworkInterface"),
    ],
)
def test_a_range_that_does_not_fit_is_refused(call, vcenter, wanted, reason):
    result = call("ip_capacity", add_addresses={"workload": [wanted]})
    assert reason in words_of(result["by_id"][ADDITION])
    assert (result["changed"], vcenter.writes) == (False, [])


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"worklod": ["10.64.1.1-10.64.1.9"]}, "no workload network worklod"),
        ({"workload": ["10.64.1.9-10.64.1.1"]}, "vks_add_addresses"),
        ({"workload": ["10.64.1.1-10.64.1.9", "10.64.1.5-10.64.1.12"]}, "vks_add_addresses"),
    ],
)
def test_an_input_error_in_the_ranges_fails_before_any_write(call, vcenter, asked, reason):
    result = call("ip_capacity", add_addresses=asked)
    assert result["failed"] and reason in result["msg"]
    assert not vcenter.writes


def test_a_dhcp_network_takes_no_range(call, vcenter, site):
    site.add_network(ranges=[], ip_assignment_mode="DHCP")
    assert "DHCP" in words_of(call("ip_capacity", add_addresses=MORE)["by_id"][ADDITION])
    assert not vcenter.writes


def test_a_shortage_says_how_many_addresses_and_that_many_mend_it(call):
    advice = next(step for step in call("ip_capacity")["by_id"][SHORTAGE]["next_steps"] if step.startswith("Add "))
    assert "vks_add_addresses" in advice
    call("ip_capacity", add_addresses={"workload": [f"10.64.1.1-10.64.1.{advice.split()[1]}"]})
    assert "blocker" not in [finding["severity"] for finding in call("ip_capacity")["findings"]]


def test_ranges_are_taken_from_vcenter_where_the_supervisor_shows_none(call, world):
    world.remove(*world.all("IPPool"))
    assert call("ip_capacity")["by_id"][SHORTAGE]["capacity"]["size"] == 5


def test_nsx_and_vpc_get_the_setting_and_no_write(call, vcenter, site, world):
    Guest(world, "n", "seg", workers=12, prefix=28)
    own = {"subnet_prefix_length": 28, "namespace_network_cidrs": [{"address": "10.128.0.0", "prefix": 20}]}
    site.networks["n"] = {"network": "n", "network_provider": "NSXT_CONTAINER_PLUGIN", "namespaces": ["n"]}
    site.networks["n"]["nsx_network"] = own
    vpc = Guest(world, "v", "vpc", network="vpc", workers=12, prefix=28)
    cidrs = {
        "private_cidrs": [{"address": vpc.network["status"]["subnets"][0]["networkAddresses"][0][:-3], "prefix": 28}]
    }
    network = {"vpc_config": cidrs, "vpc": "/vpcs/v", "auto_created": True, "default_subnet_size": 16}
    site.namespaces["v"] = {"network_spec": {"network_provider": "NSX_VPC", "vpc_network": network}}
    found = call("ip_capacity", add_addresses={"n": ["10.128.9.1-10.128.9.9"]})["by_id"]
    assert "/27 or shorter (nsx_network.subnet_prefix_length). Namespace n has /28" in words_of(
        found["ip_capacity/n/seg/nodes"]
    )
    assert "vpc_config.private_cidrs, now 10.128." in words_of(found["ip_capacity/v/vpc/nodes"])
    assert not vcenter.writes


def test_a_missing_vm_class_is_placed_with_the_present_value(call, site, world):
    mail = Guest(world, "c", "mail", control_plane=1).halfway(hours=9)
    mail.machine(mail.current_set, joined=False)
    set_condition(mail.vms[-1], "VirtualMachineClassReady", "False", "NotFound", "class large not found", ago(hours=9))
    site.namespaces["c"] = {"vm_service_spec": {"vm_classes": ["best-effort-small"]}}
    (finding,) = (each for each in call("supervisor_info")["findings"] if each["check"] == "vm_class_or_image")
    assert "It has: best-effort-small." in words_of(finding) and "library-of-images" in words_of(finding)


@pytest.mark.parametrize("matches", [0, 2])
def test_nothing_is_written_without_exactly_one_match(call, vcenter, site, lab, matches):
    if matches:
        vcenter.add("twin", lab, dns=[])
    else:
        vcenter.sites.remove(site)
    assert "Nothing is written there" in call("supervisor_info")["by_id"]["vcenter/match"]["summary"]
    assert call("ip_capacity", add_addresses=MORE)["failed"]
    assert outcomes(call("vmop_nameservers", nameservers="10.0.0.53")) == {CONFIG: "fixed"}
    assert not vcenter.writes


@pytest.mark.parametrize(
    ("status", "minutes", "severity"),
    [("ERROR", 1, "blocker"), ("CONFIGURING", 600, "blocker"), ("CONFIGURING", 1, "warning")],
)
def test_an_unsettled_supervisor_is_reported_and_gets_no_write(call, vcenter, site, status, minutes, severity):
    message = {"severity": "ERROR", "details": text("The load balancer is down")}
    unmet = {"type": "LoadBalancerReady", "description": text("Load balancer"), "status": "FALSE", "reason": "Down"}
    unmet |= {"severity": "ERROR", "messages": [], "last_transition_time": ago(minutes=minutes)}
    site.info |= {"config_status": status, "messages": [message], "conditions": [unmet]}
    finding = call("supervisor_info")["by_id"]["vcenter/state"]
    assert finding["severity"] == severity and "The load balancer is down" in finding["summary"]
    for module, options in ASKED.items():
        call(module, **options)
    assert not vcenter.writes


def test_vcenter_is_asked_when_the_supervisor_does_not_answer(vcenter, lab, play):
    url = f"https://127.0.0.1:{free_port()}"
    message = {"severity": "ERROR", "details": text("No control plane VM runs")}
    vcenter.add("paris", url=url).info |= {"config_status": "ERROR", "messages": [message]}
    variables = {"vks_vcenter_hostname": vcenter.address, "vks_vcenter_ca_cert": str(vcenter.ca_file)}
    outcome = play("preflight", env=vcenter.environment, vks_kubeconfig=lab.kubeconfig(server=url), **variables)
    assert outcome.failed("No control plane VM runs").supervisor["status"] == "unreachable"


def test_the_environment_alone_does_not_bring_vcenter_in(vcenter, lab, world, run):
    lab.load(world, validate=False)
    outcome = run("preflight", env=vcenter.environment).succeeded()
    assert not vcenter.requests and "vcenter" not in outcome.supervisor["checks"]


@pytest.mark.parametrize("fault", ["UNAUTHORIZED", "SERVICE_UNAVAILABLE"])
def test_a_failing_vcenter_makes_only_what_needs_it_unknown(call, vcenter, fault):
    vcenter.fault = lambda request: fault if request.method == "GET" else None
    result = call("supervisor_info")
    assert set(result["unknown"]) == {"vcenter", "vmop_nameservers"}
    assert {CONFIG, SHORTAGE} <= set(result["by_id"])


@pytest.mark.parametrize("module", ASKED)
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_killed_at_its_write_the_next_run_finishes_under_the_same_plan(call, vcenter, lab, tmp_path, module, ending):
    plan = call(module, check_mode=True, **ASKED[module])["run_dir"]
    options = vcenter.options | {"kubeconfig": lab.kubeconfig(), "output_dir": str(tmp_path), "plan": plan}
    (tmp_path / "arguments.json").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    command = [
        PROGRAMS / "python",
        "-m",
        f"ansible_collections.vks.remediation.plugins.modules.{module}",
        "arguments.json",
    ]
    environment = clean_environment(tmp_path, PYTHONPATH=str(ROOT / "playbooks" / "collections"))
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL) as process:
        vcenter.after = lambda request: request.method == "PATCH" and process.send_signal(ending)
    assert process.returncode and bool(vcenter.sessions) == (ending == signal.SIGKILL)
    assert list(tmp_path.glob("*/supervisors/*/backups/*.json"))
    vcenter.sessions.clear()
    vcenter.settle()
    result = call(module, plan=plan)
    assert not result["failed"], result["msg"]
    assert (len(vcenter.writes), call(module)["findings"]) == (1, [])


def test_a_plan_is_void_once_the_old_value_has_changed(call, vcenter, site):
    plan = call("ip_capacity", check_mode=True, add_addresses=MORE)["run_dir"]
    site.add_network(ranges=[("10.64.0.1", 5), ("10.64.3.1", 2)])
    assert not call("ip_capacity", plan=plan)["changed"]
    assert not vcenter.writes


def test_restore_puts_the_dns_back_and_says_that_a_range_stays(call, vcenter, site):
    vcenter.passes_on = False
    result = call("restore", restore_from=call("vmop_nameservers", nameservers="10.0.0.53")["run_dir"])
    assert (site.info["worker_DNS"], set(outcomes(result).values())) == ([], {"fixed"}), result["msg"]
    vcenter.passes_on = True
    result = call("restore", restore_from=call("ip_capacity", add_addresses=MORE)["run_dir"])
    assert len(site.ranges()) == 2 and "does not take a range away" in words_of(result["findings"][0])


def test_a_snapshot_holds_what_vcenter_said(call, vcenter, tmp_path):
    live = call("supervisor_info", nameservers="10.0.0.53", add_addresses=MORE)
    saved = call("supervisor_snapshot")["snapshot"]
    offline = run_module("supervisor_info", tmp_path, snapshot=saved, nameservers="10.0.0.53", add_addresses=MORE)
    assert [each["summary"] for each in offline["findings"]] == [each["summary"] for each in live["findings"]]


def test_no_cluster_is_go_while_vcenter_upgrades_the_supervisor(world, site, call):
    world.config["data"]["nameservers"] = "10.0.0.53"
    site.info["worker_DNS"] = ["10.0.0.53"]
    ready_guest(with_next_minor(world), "a", "c")
    asked = {"target_version": "v1.36", "guests": "off", "clusters": ["a/c"]}
    assert call("supervisor_info", **asked)["clusters"][0]["readiness"]["verdict"] == "go"
    site.software |= {"state": "PENDING", "upgrade_status": {"desired_version": "v1.33.1", "messages": []}}
    assert call("supervisor_info", **asked)["clusters"][0]["readiness"]["reasons"] == [
        "vCenter is upgrading the Supervisor to v1.33.1."
    ]


def test_the_dns_write_keeps_what_an_update_would_reset(site, call):
    site.info |= {"vsphere_pods_enabled": False, "supervisor_services_enabled": True}
    before = dict(site.info)
    assert outcomes(call("vmop_nameservers", **ASKED["vmop_nameservers"]))[DNS] == "fixed"
    assert site.info == before | {"worker_DNS": ["10.0.0.53"]}


@pytest.mark.parametrize(("delay", "outcome"), [(8, "fixed"), (None, "failed")])
def test_a_range_that_vcenter_shows_late_or_not_yet_is_a_change(vcenter, site, call, delay, outcome):
    def late(request):
        if request.method == "PATCH" and delay:
            threading.Timer(delay, vcenter._patch, (site, ["workload"], json.loads(request.body))).start()
        return "pretend" if request.method == "PATCH" else None

    vcenter.fault = late
    result = call("ip_capacity", add_addresses=MORE, wait_timeout=20 if delay else 1)
    step = result["by_id"][ADDITION]["steps"][0]
    assert (outcomes(result)[ADDITION], result["changed"], len(vcenter.writes)) == (outcome, True, 1)
    assert (step["done"], step.get("uncertain", False)) == (True, not delay)


def test_a_range_of_the_foundation_load_balancer_is_taken(vcenter, site, call):
    texts = {
        key: [] for key in ("vip_subnets", "interfaces", "zones", "dns_servers", "dns_search_domains", "ntp_servers")
    }
    runtime = {"conditions": [], "version": "9", "vips_allocated": 0, "vips_available": 4}
    balancer = texts | {"runtime": runtime, "size": "SMALL", "availability": "SINGLE_NODE", "storage_policy": "gold"}
    balancer["vip_ranges"] = [{"address": "10.64.1.10", "count": 4}]
    site.edges.append({"edge": "flb", "name": "flb", "provider": "VSPHERE_FOUNDATION", "foundation": balancer})
    finding = call("ip_capacity", add_addresses=MORE)["by_id"][ADDITION]
    assert ("a load balancer's range" in " ".join(finding["evidence"]), vcenter.writes) == (True, [])


@pytest.mark.parametrize("error", ["UNAUTHORIZED", "ERROR"])
def test_another_supervisors_error_holds_back_only_what_needs_its_ranges(vcenter, site, call, error):
    vcenter.fault = lambda request: error if request.path.endswith(vcenter.sites[0].clusters[0]) else None
    assert outcomes(call("vmop_nameservers", **ASKED["vmop_nameservers"]))[DNS] == "fixed"
    assert "Not all addresses in use are known" in call("ip_capacity", add_addresses=MORE)["msg"]
    assert len(vcenter.writes) == 1


def test_a_plan_with_a_write_in_vcenter_needs_vcenter(lab, world, vcenter, site, run):
    lab.load(world)
    variables = {f"vks_{name}": value for name, value in vcenter.options.items() if name != "vcenter_password"}
    plan = run("remediate", "--check", env=vcenter.environment, vks_nameservers="10.0.0.53", **variables).succeeded()
    run("remediate", vks_plan=str(plan.folder)).failed("has a write in vCenter")
    assert (lab.writes(), vcenter.writes) == ([], [])


def test_awxs_switch_does_not_overrule_a_given_authority(lab, vcenter, site, call, monkeypatch):
    monkeypatch.setenv("VMWARE_VALIDATE_CERTS", "False")
    assert ("is not trusted" in call("supervisor_info", vcenter_ca_cert=str(lab.ca_file))["msg"], vcenter.logins) == (
        True,
        0,
    )


def test_a_slice_adds_no_addresses(lab, world, vcenter, site, run):
    lab.load(world)
    variables = {f"vks_{name}": value for name, value in vcenter.options.items() if name != "vcenter_password"}
    variables |= {
        "vks_add_addresses": MORE,
        "vks_serial": "100%",
        "vks_backup_namespace": "vks-remediation",
        "env": vcenter.environment,
    }
    plan = run("remediate", "--check", **variables).succeeded()
    sliced = {"awx_job_id": 7, "awx_job_template_name": "VKS apply", "awx_workflow_job_name": "VKS apply"}
    run("remediate", vks_plan=str(plan.folder), **variables, **sliced).failed("cannot be applied in slices")
    assert (lab.writes(), vcenter.writes) == ([], [])
