"""From a vCenter's address to a fixed fleet."""

import json
import subprocess

import pytest
import yaml
from lab import sdk
from lab.guest import Guest
from lab.playbooks import PROGRAMS, clean_environment
from lab.programs import ROOT
from lab.vcenter import PASSWORD, USER
from lab.web import Front
from lab.world import World


def inventory_file(folder, *vcenters, **options):
    roots = folder / "roots.pem"
    roots.write_text("".join(each.ca_file.read_text() for each in vcenters))
    path = folder / "fleet.vcenter.yml"
    path.write_text(yaml.safe_dump({"plugin": "vks.remediation.vcenter", "ca_cert": roots.name} | options))
    return path


def listing(path, environment, cwd=ROOT):
    return subprocess.run(
        [PROGRAMS / "ansible-inventory", "-i", path, "--list"], cwd=cwd, env=clean_environment(path.parent, **environment),
        text=True, check=False, stdin=subprocess.DEVNULL, capture_output=True,
    )  # fmt: skip


def hosts_in(done):
    assert done.returncode == 0, done.stderr
    plain = json.loads(done.stdout, object_hook=lambda item: item.get("__ansible_unsafe", item))
    assert "supervisors" in plain, done.stderr
    return plain["_meta"]["hostvars"], plain


@pytest.mark.parametrize(
    ("release", "may_manage", "lower_case"), [(sdk.RELEASES[0], True, False), (sdk.RELEASES[1], False, True)]
)
def test_one_host_for_each_supervisor(vcenters, tmp_path, release, may_manage, lower_case):
    vcenter = vcenters(release)
    vcenter.may_manage, vcenter.lower_case = may_manage, lower_case
    vcenter.add("paris", zones=3)
    vcenter.add("lyon {{ 7*7 }}")
    options = {
        "keyed_groups": [{"key": "vcenter_supervisor.network_provider", "prefix": "stack"}],
        "groups": {"zoned": "vcenter_supervisor.clusters | length > 1"},
        "compose": {"vks_ticket": "vcenter_supervisor.name"},
    }
    done = listing(inventory_file(tmp_path, vcenter, **options), vcenter.environment)
    hosts, groups = hosts_in(done)
    assert {name: host["vks_host"] for name, host in hosts.items()} == {"paris": "127.2.0.1", "lyon_7_7": "127.2.0.2"}
    assert hosts["lyon_7_7"]["vks_ticket"] == "lyon {{ 7*7 }}"
    assert (groups["zoned"]["hosts"], len(groups["stack_VSPHERE_NETWORK"]["hosts"])) == (["paris"], 2)
    assert "55 {{" not in done.stdout + done.stderr
    assert (vcenter.logins, vcenter.sessions) == (1, set())


def test_several_vcenters_and_the_cache(vcenters, tmp_path):
    first, second = vcenters(), vcenters()
    first.add("prod")
    site = second.add("prod")
    del site.info["tls_endpoint_certificate"]
    cache = {"cache": True, "cache_plugin": "ansible.builtin.jsonfile", "cache_connection": str(tmp_path / "cache")}
    login = {"hostname": [first.address, second.address], "username": USER}
    path = inventory_file(tmp_path, first, second, **login, **cache)
    hosts, _groups = hosts_in(listing(path, {"VMWARE_PASSWORD": PASSWORD}))
    assert len({host["vks_cert_fingerprint"] for host in hosts.values()}) == 2
    assert hosts_in(listing(path, {"VMWARE_PASSWORD": PASSWORD}, cwd=ROOT / "playbooks"))[0] == hosts
    assert (first.logins, second.logins) == (1, 1)
    assert "55 {{" not in "".join(each.read_text() for each in (tmp_path / "cache").iterdir())


@pytest.mark.parametrize(
    ("fault", "message"), [("UNAUTHENTICATED", "refused the login"), ("SERVICE_UNAVAILABLE", "503"), (None, "ca_cert")]
)
def test_a_vcenter_that_cannot_be_read_is_an_error(vcenters, tmp_path, play, fault, message):
    vcenter = vcenters()
    vcenter.add("paris")
    vcenter.fault = lambda _request: fault
    path = inventory_file(tmp_path, vcenter if fault else vcenters())
    outcome = play("preflight", "-i", path, env=vcenter.environment).failed(message)
    assert (outcome.folder, vcenter.logins) == (None, 1 if fault else 0)


@pytest.fixture
def two_sites(labs, vcenter):
    """One lacks its DNS, and the other addresses."""
    fronts = [Front(labs("v1beta2")), Front(labs("v1beta1"))]
    paris, lyon = (World.for_lab(front.lab) for front in fronts)
    paris.config["data"]["nameservers"] = ""
    Guest(paris, "a", "shop")
    lyon.address_pool(size=5)
    Guest(lyon, "b", "batch", network="vds").starting_upgrade()
    for name, front, world in zip(("paris", "lyon"), fronts, (paris, lyon), strict=True):
        front.lab.load(world)
        front.accounts[f"{USER}:supervisor-secret"] = front.lab.tokens["remediator"]
        vcenter.add(name, front.lab, front.url, dns=[] if name == "paris" else ["10.0.0.53"])
    vcenter.sites[1].add_network(ranges=[("10.64.0.1", 5)])
    yield fronts
    vcenter.settle()
    for front in fronts:
        front.stop()


def test_from_a_vcenters_address_to_two_mended_supervisors(two_sites, vcenter, tmp_path, play):
    def remediate(*arguments, **variables):
        login = {"vks_username": USER, "vks_password": "supervisor-secret", "vks_settle_seconds": 1}
        path = inventory_file(tmp_path, vcenter)
        outcome = play("remediate", "-i", path, *arguments, env=vcenter.environment, **login, **variables)
        written = outcome.output + "".join(path.read_text() for path in outcome.folder.rglob("*.*"))
        assert not [secret for secret in ("55 {{", "supervisor-secret", *vcenter.tokens) if secret in written]
        assert not vcenter.sessions
        return outcome.succeeded()

    answers = {"vks_nameservers": "10.0.0.53", "vks_add_addresses": {"workload": ["10.64.1.1-10.64.1.20"]}}
    plan = remediate("--check", "-vvv", **answers)
    assert not vcenter.writes
    assert "cannot be undone" in plan.output

    done = remediate(vks_plan=str(plan.folder))
    old, new = {"address": "10.64.0.1", "count": 5}, {"address": "10.64.1.1", "count": 20}
    assert dict(vcenter.writes) == {
        "clusters/domain-c10": {
            "worker_DNS": ["10.0.0.53"],
            "content_libraries": [{"content_library": "library-of-images"}],
        },
        "clusters/domain-c20/networks/workload": {
            "network_provider": "VSPHERE_NETWORK",
            "vsphere_network": {"address_ranges": [old, new]},
        },
    }
    findings = [finding for each in done.supervisors.values() for finding in each["findings"]]
    assert not [each["id"] for each in findings if each["severity"] == "blocker" and each["outcome"] != "fixed"]

    remediate(**answers)
    assert len(vcenter.writes) == 2
    assert [front.lab.writes() for front in two_sites] == [[], []]


def test_a_supervisor_with_another_certificate_gets_no_password(two_sites, vcenter, tmp_path, play):
    paris, lyon = vcenter.sites
    paris.info["tls_endpoint_certificate"] = lyon.certificate
    path = inventory_file(tmp_path, vcenter)
    login = {"vks_username": USER, "vks_password": "supervisor-secret"}
    play("preflight", "-i", path, "-l", "paris", env=vcenter.environment, **login).failed("fingerprint")
    assert not two_sites[0].requests


def test_a_refused_login_is_not_repeated_on_any_host(two_sites, vcenter, tmp_path, play):
    login = {"vks_username": USER, "vks_password": "supervisor-secret", "vks_vcenter_password": "wrong-one"}
    path = inventory_file(tmp_path, vcenter)
    outcome = play("remediate", "-i", path, env=vcenter.environment, vks_nameservers="10.0.0.53", **login)
    outcome.failed("refused the login")
    assert vcenter.logins == 2, "the inventory's, and the run's"
    paris = outcome.supervisors["paris"]
    assert (paris["checks"]["vcenter"], paris["checks"]["stale_machinesets"]) == ("unknown", "clear")
    assert [each["outcome"] for each in paris["findings"] if each["check"] == "vmop_nameservers"] == ["fixed"]


def test_awxs_switch_does_not_overrule_the_files_authority(vcenters, tmp_path):
    vcenter, other = vcenters(), vcenters()
    vcenter.add("paris")
    environment = vcenter.environment | {"VMWARE_VALIDATE_CERTS": "False"}
    assert (
        "is not trusted" in " ".join(listing(inventory_file(tmp_path, other), environment).stderr.split()),
        vcenter.logins,
    ) == (True, 0)
    assert hosts_in(listing(inventory_file(tmp_path, vcenter), environment))[0]["paris"]["vks_vcenter_validate_certs"]


def test_a_supervisor_that_vcenter_cannot_describe_stays_in_the_fleet_as_unreachable(vcenter, play, tmp_path):
    broken, _fine = vcenter.add("broken"), vcenter.add("fine")
    vcenter.fault = lambda request: "ERROR" if request.path.endswith(broken.clusters[0]) else None
    path = inventory_file(tmp_path, vcenter)
    assert sorted(hosts_in(listing(path, vcenter.environment))[0]) == ["broken", "fine"]
    outcome = play("preflight", "-i", path, "-l", "broken", env=vcenter.environment).failed(
        "cannot describe the Supervisor broken"
    )
    assert outcome.supervisor["status"] == "unreachable"
