import base64
import json
import select
import socket
import socketserver
import sys
import threading
from pathlib import Path

import pytest
import trustme
from lab.in_process import run_module
from lab.server import free_port


@pytest.fixture
def scan(lab, world, tmp_path, monkeypatch):
    lab.load(world, validate=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    return lambda **options: run_module("supervisor_info", tmp_path, checks="stale_machinesets", **options)


def with_user(lab, user):
    return lab.kubeconfig_data() | {"users": [{"name": "lab", "user": user}]}


def test_a_password_logs_in_and_shows_nowhere(lab, world, front, play):
    lab.load(world, validate=False)
    front.accounts["ops@vsphere.local:pä55 {x}:9"] = lab.tokens["reader"]
    login = {"vks_host": front.url, "vks_ca_cert": str(lab.ca_file), "vks_username": "ops@vsphere.local"}
    outcome = play("preflight", "-vvv", vks_password="pä55 {x}:9", **login).succeeded()
    assert "55 {x}" not in outcome.output + "".join(path.read_text() for path in outcome.folder.rglob("*.*"))


@pytest.mark.parametrize("answer", [429, 503, "cut"])
def test_no_answer_to_a_login_brings_a_second_try(lab, front, scan, answer):
    front.fault = lambda _request: answer
    assert scan(host=front.url, ca_cert=str(lab.ca_file), username="ops", password="right-one")["failed"]
    assert [request.path for request in front.requests] == ["/wcp/login"]


def test_a_refused_login_is_never_tried_again(lab, front, play):
    outcome = play(
        "remediate", vks_host=front.url, vks_ca_cert=str(lab.ca_file), vks_username="ops", vks_password="wrong-one"
    )
    outcome.failed("refused the login of ops")
    assert [request.path for request in front.requests] == ["/wcp/login"]


def test_admin_conf_with_another_address(lab, run, world):
    lab.load(world, validate=False)
    certificate = lab.authority.issue_cert("admin", common_name="kubernetes-admin", organization_name="system:masters")
    user = {
        "client-certificate-data": base64.b64encode(certificate.cert_chain_pems[0].bytes()).decode(),
        "client-key-data": base64.b64encode(certificate.private_key_pem.bytes()).decode(),
    }
    config = with_user(lab, user)
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    variables = {"vks_kubeconfig": json.dumps(config), "vks_host": lab.url.replace("127.0.0.1", "localhost")}
    run("preflight", **variables).failed("Set vks_tls_server_name")
    outcome = run("preflight", "-vvv", vks_tls_server_name="kubernetes", **variables).succeeded()
    assert {event["user"]["username"] for event in lab.audit()} == {"kubernetes-admin"}
    assert user["client-key-data"][40:80] not in outcome.output


def exec_user(script):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    }


def test_an_exec_plugin_is_asked_again_when_its_token_is_refused(lab, scan, tmp_path):
    script = f"""
import json, pathlib
asked = pathlib.Path({str(tmp_path / "asked")!r})
token = {lab.tokens["reader"]!r} if asked.exists() else "stale"
asked.touch()
print(json.dumps({{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {{"token": token}}}}))
"""
    assert scan(kubeconfig=with_user(lab, exec_user(script)))["checks"] == {"stale_machinesets": "clear"}


@pytest.mark.parametrize(
    ("user", "message"), [(exec_user("raise SystemExit('please log in')"), "please log in"), ({}, "No credentials")]
)
def test_without_credentials_no_request_goes_out(lab, scan, user, message):
    assert message in scan(kubeconfig=with_user(lab, user))["msg"]
    assert lab.audit() == []


def test_an_expired_token_says_when(lab, scan):
    claims = base64.urlsafe_b64encode(b'{"exp": 1700000000}').decode()
    assert "expired at 2023-11-14T22:13:20Z" in scan(kubeconfig=with_user(lab, {"token": f"e30.{claims}.x"}))["msg"]


def test_verification_is_off_only_on_request_and_then_warns(lab, scan, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    options = {"host": lab.url, "api_key": f"Bearer {lab.tokens['reader']}\n", "ca_cert": str(tmp_path / "other.pem")}
    assert "is not trusted" in scan(**options)["msg"]
    assert scan(validate_certs=False, **options)["warnings"] == ["The server's TLS certificate is not verified."]


def test_a_proxy_is_used_unless_the_server_is_exempt(lab, scan, monkeypatch):
    tunnels = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            tunnels.append(b"".join(iter(self.rfile.readline, b"\r\n")))
            with socket.create_connection(("127.0.0.1", int(lab.url.rpartition(":")[2]))) as server:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {server: self.request, self.request: server}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.0/8")
        assert (scan(kubeconfig=lab.kubeconfig())["status"], tunnels) == ("ok", [])
        monkeypatch.delenv("NO_PROXY")
        assert scan(kubeconfig=Path(lab.kubeconfig()).read_text())["status"] == "ok"
        proxy.shutdown()
    assert base64.b64encode(b"me:p@ss") in tunnels[0]
