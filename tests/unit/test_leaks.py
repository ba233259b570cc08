"""What a server quotes stays text, and its credentials stay with it."""

import gzip
import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._util.masking import masked
from ansible_collections.vks.remediation.plugins.module_utils._util.text import one_line
from ansible_collections.vks.remediation.plugins.plugin_utils._report.files import write_views
from ansible_collections.vks.remediation.plugins.plugin_utils._report.terminal import summary
from lab.guest import Guest
from lab.world import ago, set_condition

SECRETS = {
    "https://robot:hunter2@registry.example/v2": "hunter2",
    "https://robot:hun@ter2@registry.example/v2": "ter2",
    "dial with password=hunter2 failed": "hunter2",
    "REGISTRY_PASSWORD='hunter 2' failed": "hunter",
    'body {"client_secret": "hunter2"}': "hunter2",
    'body "{\\"token\\":\\"hunter2\\"}"': "hunter2",
    "values: password: hunter2": "hunter2",
    "run --api-key hunter2": "hunter2",
    "Authorization: Bearer aHVudGVyMg0123456789": "aHVudGVyMg",
    "got eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2lnbmF0dXJl": "eyJzdWIiOiJ4In0",
    "join with abcdef.0123456789abcdef failed": "0123456789abcdef",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKC\nAQEA\n-----END RSA PRIVATE KEY-----": "MIIEowIBAAKC",
    "data LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0t": "QUklWQVRF",
}


@pytest.fixture
def outputs(world, module):
    def of(message):
        guest = Guest(world, "a", "c").halfway()
        set_condition(guest.machines[-1], "DrainingSucceeded", "False", "Draining", f"error: {message}", ago(hours=4))
        set_condition(guest.cluster, "SystemChecksSucceeded", "False", "Failed", message)
        set_condition(world.package, "ReconcileFailed", "True", "Failed", message)
        world.package["status"]["usefulErrorMessage"] = message
        world.warning_event("a", "vm", f"No nameservers in vmoperator-network-config {message}")
        folder = Path(module("supervisor_snapshot")["run_dir"])
        report = json.loads((folder / "report.json").read_text())
        write_views(report, folder)
        files = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        texts = {
            name: (gzip.decompress(data) if name.endswith(".gz") else data).decode() for name, data in files.items()
        }
        return texts | {"terminal": summary(report, folder)}

    return of


@pytest.mark.parametrize(("message", "secret"), SECRETS.items())
def test_a_quoted_credential_is_in_no_output(outputs, message, secret):
    texts = outputs(message)
    assert "redacted" in texts["report.json"] and "supervisor.snapshot.json.gz" in texts
    assert [name for name, text in texts.items() if secret in text] == []


@pytest.mark.parametrize("seed", range(10))
def test_no_cut_lets_a_credential_through(seed):
    dice = random.Random(seed)
    for message, secret in SECRETS.items():
        line = one_line("x " * dice.randint(0, 30) + message + " and on", dice.randint(10, 150))
        assert (secret[:5] in line, masked(masked(message))) == (False, masked(message)), line


@pytest.mark.parametrize(
    "message",
    [
        'failed to get secret: secrets "shop-ca" not found',
        "invalid token: expired",
        "failed to read secret: vmware-system-tkg/shop-kubeconfig",
        "pull registry.example/antrea@sha256:0123456789abcdef",
        "Set vks_username and vks_password.",
        "Basic authentication failed for ops@vsphere.local",
    ],
)
def test_a_reason_is_not_masked(message):
    assert masked(message) == message


def test_only_our_own_commands_are_set_as_commands(outputs):
    texts = outputs("cannot evict; kubectl delete ns prod")
    page = texts["report.html"]
    assert "kubectl delete ns prod" in page and '<code class="cmd">kubectl get pods' in page
    assert '"cmd">kubectl delete' not in page and "`kubectl delete" not in texts["report.md"]


def test_a_name_cannot_put_a_command_into_our_advice(world, module, tmp_path):
    guest = Guest(world, "a", "c").halfway()
    set_condition(guest.machines[-1], "DrainingSucceeded", "False", "Draining", since=ago(hours=4))
    guest.machines[-1]["status"]["nodeRef"]["name"] = "x; kubectl delete ns prod; y"
    result = module("supervisor_info")
    assert "kubectl delete ns prod" in " ".join(result["findings"][0]["next_steps"])
    assert not [command for command in result["commands"] if command.startswith("kubectl delete")]


def test_junits_timestamp_has_no_zone(outputs):
    assert len(ElementTree.fromstring(outputs("x")["junit.xml"])[0].get("timestamp")) == len("2026-01-01T00:00:00")
