"""Logins that are refused, end or are out of service, and servers that ask for patience."""

import json
import ssl
from contextlib import ExitStack

import pytest
import urllib3
from ansible_collections.vks.remediation.plugins.module_utils._clients.kubernetes import discovery
from ansible_collections.vks.remediation.plugins.module_utils._clients.kubernetes.client import Client
from ansible_collections.vks.remediation.plugins.module_utils._clients.target import resolve
from ansible_collections.vks.remediation.plugins.module_utils._model import kinds
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Unknown
from lab.guest import Guest
from lab.in_process import run_module
from lab.programs import ROOT
from lab.web import Front


def logins(*fronts):
    return sum(request.path == "/wcp/login" for front in fronts for request in front.requests)


@pytest.fixture
def login(lab, front):
    front.accounts["ops:right"] = lab.tokens["remediator"]
    return {"host": front.url, "username": "ops", "password": "right", "ca_cert": str(lab.ca_file)}


@pytest.mark.parametrize("playbook", ["preflight", "own.yml"])
def test_a_wrong_password_is_sent_once_in_a_run(lab, play, tmp_path, playbook):
    with ExitStack() as stack:
        fronts = [Front(lab) for _number in range(8)]
        for front in fronts:
            stack.callback(front.stop)
        hosts = {f"site{number}": {"vks_host": front.url} for number, front in enumerate(fronts)}
        # Another domain has the same user name.
        hosts["site7"]["vks_password"] = "right"
        fronts[7].accounts["ops:right"] = lab.tokens["reader"]
        shared = {"vks_username": "ops", "vks_password": "wrong", "vks_ca_cert": str(lab.ca_file)}
        (tmp_path / "fleet.yml").write_text(json.dumps({"supervisors": {"hosts": hosts, "vars": shared}}))
        own = {"hosts": "all", "gather_facts": False, "roles": ["vks.remediation.stale_machinesets"]}
        (tmp_path / "own.yml").write_text(json.dumps([own]))
        collections = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")}
        play(playbook, "-i", "fleet.yml", "-f", "8", env=collections).failed("refused the login of ops")
        assert (logins(*fronts[:7]), logins(fronts[7])) == (1, 1)


def test_a_login_service_that_is_down_is_no_wrong_password(front, login, tmp_path):
    front.fault = lambda _request: 503
    result = run_module("supervisor_info", tmp_path, **login)
    assert (result["status"], "refused" in result["msg"], logins(front)) == ("unreachable", False, 1)


@pytest.mark.parametrize("means", ["password", "token file"])
def test_a_login_that_ends_in_the_middle_of_a_fix_is_renewed(lab, world, front, login, tmp_path, means):
    Guest(world, "a", "c").stale_set()
    lab.load(world, validate=False)
    old, new = lab.tokens["remediator"], lab.token_for("remediator", 7200)
    config = lab.kubeconfig_data(server=front.url)
    config["users"][0]["user"] = {"tokenFile": str(tmp_path / "token")}
    (tmp_path / "token").write_text(old)

    def end_it(request):
        if "dryRun" in request.path:
            front.accounts["ops:right"] = new
            (tmp_path / "token").write_text(new)
            front.fault = lambda later: 401 if old in later.headers.get("Authorization", "") else None

    front.after = end_it
    result = run_module("stale_machinesets", tmp_path, **login if means == "password" else {"kubeconfig": config})
    assert (result["msg"], len(lab.writes()), logins(front)) == ("", 1, 2 * (means == "password"))


def test_a_token_that_is_refused_at_once_is_asked_for_only_once_more(front, login, tmp_path):
    front.fault = lambda request: None if request.path == "/wcp/login" else 401
    assert ("HTTP 401" in run_module("supervisor_info", tmp_path, **login)["msg"], logins(front)) == (True, 2)


def test_discovery_asks_again_after_a_failure(lab, front, login, monkeypatch):
    found = discovery.Discovery(Client(resolve(login), 10))
    front.fault = lambda _request: 503
    with pytest.raises(Unknown):
        found.endpoint(kinds.CLUSTER)
    front.fault = lambda _request: None
    monkeypatch.setattr(discovery, "FAILURE_LASTS", 0, raising=False)
    assert found.endpoint(kinds.CLUSTER).plural == "clusters"


def test_retry_after_is_heeded_for_as_long_as_a_server_asks(login):
    policy = Client(resolve(login), 10)._retry_policy(True, False)
    waits = [policy.get_retry_after(urllib3.HTTPResponse(headers={"Retry-After": each})) for each in ("32", "3600")]
    assert waits == [32, 32]


def test_an_authority_that_kubectl_takes_is_taken_on_every_python(login, monkeypatch):
    def as_in_3_13(**arguments):
        context = usual(**arguments)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    usual = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", as_in_3_13)
    context = Client(resolve(login), 10)._tls_context()
    assert (context.verify_flags & ssl.VERIFY_X509_STRICT, context.verify_mode) == (0, ssl.CERT_REQUIRED)
