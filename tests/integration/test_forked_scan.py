"""A playbook's scan runs in a copy of the controller, and must behave as the module does."""

import json
import os
import signal

import pytest
from lab import scenarios
from lab.playbooks import PROGRAMS, is_ansible, paste, process_at_work


def test_it_gives_what_the_module_gives_and_another_interpreter_gets_the_module(lab, world, front, run):
    lab.load(scenarios.five_faults(world), validate=False)
    kubeconfig, forked = lab.kubeconfig(server=front.url), []
    front.after = lambda request: request.path == "/apis" and forked.append(is_ansible(process_at_work()))
    usual, other = (
        run("remediate", "--check", vks_kubeconfig=kubeconfig, vks_nameservers="10.0.0.53", **variables).succeeded()
        for variables in ({}, {"ansible_python_interpreter": f"{PROGRAMS}/./python"})
    )
    assert forked == [True, False]
    assert "planned" in usual.outcomes.values() and usual.outcomes == other.outcomes
    assert (usual.supervisor["checks"], usual.supervisor["clusters"]) == (
        other.supervisor["checks"],
        other.supervisor["clusters"],
    )


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_its_death_fails_that_supervisor_alone(lab, world, vcenter, run, ending):
    lab.load(world, validate=False)
    vcenter.add("paris", lab)

    def end_it_once_it_has_a_session(request):
        if request.method == "GET":
            vcenter.after = lambda _request: None
            os.kill(process_at_work(), ending)

    vcenter.after = end_it_once_it_has_a_session
    outcome = run(
        "preflight",
        "-i",
        "first,second",
        "--forks",
        "1",
        vks_hosts="all",
        env=vcenter.environment,
        vks_vcenter_hostname=vcenter.address,
        vks_vcenter_ca_cert=str(vcenter.ca_file),
    )
    assert [each["status"] for each in outcome.failed("died before it finished").supervisors.values()] == [
        "failed",
        "ok",
    ]
    assert bool(vcenter.sessions) == (ending == signal.SIGKILL)


def test_it_takes_a_password_from_the_vault(lab, world, front, play, tmp_path):
    lab.load(world, validate=False)
    front.accounts["ops:open-sesame"] = lab.tokens["reader"]
    (tmp_path / "key").write_text("lab")
    vault = "ansible-vault encrypt_string --vault-password-file key open-sesame --name vks_password --output vault.yml"
    paste(tmp_path, vault).succeeded()
    login = {"vks_host": front.url, "vks_ca_cert": str(lab.ca_file), "vks_username": "ops"}
    outcome = play("preflight", "-vvv", "--vault-password-file", "key", "-e", "@vault.yml", **login).succeeded()
    assert outcome.supervisor["status"] == "ok" and "open-sesame" not in outcome.output


@pytest.mark.parametrize("playbook", ["preflight", "upgrade"])
def test_an_exec_plugins_key_is_not_left_on_the_disk(lab, world, run, tmp_path, playbook):
    lab.load(world, validate=False)
    certificate = lab.authority.issue_cert("admin", common_name="ops", organization_name="system:masters")
    status = {
        "clientCertificateData": certificate.cert_chain_pems[0].bytes().decode(),
        "clientKeyData": certificate.private_key_pem.bytes().decode(),
    }
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    answer = lab.file("credential.json", json.dumps(version | {"kind": "ExecCredential", "status": status}))
    user = {"exec": version | {"command": "cat", "args": [str(answer)]}}
    config = lab.kubeconfig_data() | {"users": [{"name": "lab", "user": user}]}
    (tmp_path / "tmp").mkdir()
    environment = {"TMPDIR": str(tmp_path / "tmp")}
    run(playbook, "--check", env=environment, vks_kubeconfig=config, vks_target_version="next").succeeded()
    assert {event["user"]["username"] for event in lab.audit()} == {"ops"}
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()] == []
