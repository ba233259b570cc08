import pytest
import trustme
from lab import scenarios
from lab.guest import Guest
from lab.in_process import run_module


@pytest.fixture
def broken(lab, world):
    lab.load(scenarios.five_faults(world), validate=False)
    yield
    assert lab.writes() == lab.writes(dry_run=True) == []


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"vks_kubeconfig": ""}, "No Supervisor is named"),
        ({"vks_clusters": "team-a/shop, team-a/biling"}, "Did you mean team-a/billing?"),
        ({"vks_cluster": "team-a/shop"}, "Did you mean vks_clusters?"),
        ({"vks_serial": "half"}, "is not a batch size"),
        ({"vks_output_dir": "/dev/null/runs"}, "Set vks_output_dir to a writable folder"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_one_clear_message_and_no_change(broken, run, variables, message):
    outcome = run("remediate", **variables).failed(message)
    assert outcome.output.count("fatal:") == 1


def test_an_untrusted_certificate(broken, run, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    outcome = run("remediate", vks_ca_cert="other.pem").failed("is not trusted")
    assert (outcome.supervisor["status"], set(outcome.supervisor["checks"].values())) == ("failed", {"unknown"})


def test_kubectls_current_context_serves_only_read_only_runs(broken, lab, play):
    ambient = {"KUBECONFIG": lab.kubeconfig()}
    play("remediate", env=ambient).failed("A real run needs a named Supervisor")
    assert play("preflight", env=ambient).supervisor["checks"]["orphan_addons"] == "found"


def test_an_inventory_without_supervisors_is_no_silent_success(broken, run):
    run("remediate", "-i", "site-a,").failed("no hosts in the group supervisors")
    run("remediate", "-i", "site-a,", vks_hosts="site-b").failed("matches no host")


def test_text_from_the_supervisor_stays_text(lab, world, run, tmp_path):
    hostile = "{{ lookup('pipe', 'touch " + str(tmp_path / "ran") + "') }} <script>x</script> \x1b[2J"
    world.config["data"]["nameservers"] = hostile
    Guest(world, "a", "c").stale_set()
    lab.load(world)
    lab.admission.append(lambda request: hostile if request["operation"] == "DELETE" else None)
    outcome = run("remediate", "--diff", vks_nameservers="10.9.9.9").succeeded()
    assert not (tmp_path / "ran").exists()
    assert "\x1b" not in outcome.output
    assert "lookup('pipe'" in outcome.findings["stale_machinesets/a/c-np0-old"]["evidence"][-1]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"kubeconfig": "missing.yml"}, "Cannot read the kubeconfig missing.yml: No such file"),
        ({"context": "lap"}, "Did you mean lab?"),
        ({"api_key": "expired"}, "the login has expired or is wrong"),
        ({"nameservers": "10.0.0.53, 10.0.0.999"}, "'10.0.0.999' is not an IP address"),
        ({"checks": "stale_machineset"}, "Did you mean stale_machinesets?"),
        ({"no_surge": "team-b/bach"}, "Did you mean team-b/batch?"),
        ({"namespaces": "team-a teem-b"}, "There is no namespace teem-b"),
    ],
)
def test_a_bad_option_is_named_by_the_scan(broken, lab, tmp_path, variables, message):
    assert message in run_module("supervisor_info", tmp_path, **{"kubeconfig": lab.kubeconfig()} | variables)["msg"]
