"""Never the wrong Supervisor, and never one Supervisor's credentials sent to another."""

import os

import pytest
import yaml
from ansible_collections.vks.remediation.plugins.module_utils._clients.kubeconfig import server_url
from ansible_collections.vks.remediation.plugins.module_utils._clients.target import resolve
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    return os.environ


@pytest.fixture
def config(tmp_path):
    def write(*names, encoding="utf-8", **cluster):
        document = {
            "current-context": names[0],
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.example", **cluster}} for name in names],
            "users": [{"name": name, "user": {"token": f"token-{name}"}} for name in names],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in names],
        }
        path = tmp_path / "-".join(names)
        path.write_text(yaml.safe_dump(document), encoding)
        return str(path)

    return write


def test_the_first_of_several_kubeconfigs_wins_and_names_no_target(config, environment):
    environment["KUBECONFIG"] = paths = f"{config('a')}:{config('b')}"
    for options in ({}, {"kubeconfig": paths}):
        assert (resolve(options).server, resolve(options).named) == ("https://a.example", False)
    assert (resolve({"context": "b"}).server, resolve({"context": "b"}).named) == ("https://b.example", True)


def test_a_pods_service_account_is_no_fallback(environment):
    environment.update(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT="443")
    with pytest.raises(Refusal, match="No Supervisor is named"):
        resolve({})


def test_the_environments_credentials_stay_with_their_server(config, environment):
    environment.update(
        K8S_AUTH_HOST="a.example", K8S_AUTH_API_KEY="for-a", K8S_AUTH_VERIFY_SSL="False", K8S_AUTH_SSL_CA_CERT="/a.pem"
    )
    for options in ({}, {"host": "https://A.example:443/"}):
        target = resolve(options)
        assert (target.server, target.user, target.verify, target.named) == (
            "https://a.example",
            {"token": "for-a"},
            True,  # An authority counts, whatever the environment's switch says.
            True,
        )
    for options, user in (({"host": "b.example"}, {}), ({"kubeconfig": config("b")}, {"token": "token-b"})):
        target = resolve(options)
        assert (target.server, target.user, target.verify, target.ca_file) == ("https://b.example", user, True, None)


def test_a_login_that_names_no_server_serves_every_host(environment):
    environment.update(K8S_AUTH_USERNAME="ops", K8S_AUTH_PASSWORD="pw")
    assert resolve({"host": "b.example"}).user == {"username": "ops", "password": "pw"}


def test_a_host_takes_a_stored_token_only_if_it_is_for_that_host(config, environment):
    environment["KUBECONFIG"] = config("a", "b")
    assert resolve({"host": "b.example"}).user == {"token": "token-b"}
    assert resolve({"host": "c.example"}).user == {}


def test_a_host_beside_a_kubeconfig_gets_its_own_context_and_not_the_current_one(config):
    assert resolve({"host": "b.example", "kubeconfig": config("a", "b")}).user == {"token": "token-b"}
    assert resolve({"host": "c.example", "kubeconfig": config("a")}).user == {"token": "token-a"}
    with pytest.raises(Refusal, match="Set vks_context"):
        resolve({"host": "c.example", "kubeconfig": config("a", "b")})


def test_the_environments_context_counts_only_for_its_own_file(config, environment):
    environment["K8S_AUTH_CONTEXT"] = "b"
    assert resolve({"kubeconfig": config("a", "b")}).server == "https://b.example"
    environment["K8S_AUTH_KUBECONFIG"] = config("b")
    assert resolve({"kubeconfig": config("a", "b")}).server == "https://a.example"


def test_the_proxy_is_the_options_then_the_kubeconfigs_then_the_environments(config, environment):
    environment["HTTPS_PROXY"] = "shell:3128"
    stored = config("a", **{"proxy-url": "http://stored:3128"})
    assert resolve({"kubeconfig": stored, "proxy": "http://option:3128"}).proxy == "http://option:3128"
    assert resolve({"kubeconfig": stored}).proxy == "http://stored:3128"
    assert resolve({"kubeconfig": config("b")}).proxy == "http://shell:3128"
    environment["NO_PROXY"] = ".example"
    assert resolve({"kubeconfig": config("b")}).proxy is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_as_windows_saves_it(config, encoding):
    assert resolve({"kubeconfig": config("a", encoding=encoding)}).user == {"token": "token-a"}


def test_paths_in_a_kubeconfig_start_from_its_folder(config, tmp_path):
    assert resolve({"kubeconfig": config("a", **{"certificate-authority": "ca.pem"})}).ca_file == str(
        tmp_path / "ca.pem"
    )


@pytest.mark.parametrize("content", ["users:\n- user: {token: s3cret\n", "- s3cret\n- b\n", "a: 1\nclusters: s3cret\n"])
def test_a_broken_kubeconfig_is_refused_without_quoting_it(content):
    with pytest.raises(Refusal) as refusal:
        resolve({"kubeconfig": content})
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("address", ["ftp://a", "a:port", "https://", "a b", "https://me:s3cret@a"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(Refusal) as refusal:
        server_url(address)
    assert "s3cret" not in str(refusal.value)
