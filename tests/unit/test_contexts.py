import pytest
from ansible_collections.vks.remediation.plugins.module_utils._clients.kubeconfig import Context
from ansible_collections.vks.remediation.plugins.plugin_utils._input.kubeconfig_contexts import one_for_each_supervisor


def context(name, server, namespace=None, login=None):
    user = f"wcp:{login or server.partition(':')[0]}:ops@vsphere.local" if login is not False else name
    return Context(name, namespace, {"server": f"https://{server}"}, {"token": user}, user)


PLAIN, TEAM = context("192.0.2.1", "192.0.2.1:443"), context("team", "192.0.2.1:443", "team")
PROXY = "vcfa.example.com/proxy/k8s/namespaces/urn:vcloud:namespace:1"
CASES = {
    "guest": ([PLAIN, TEAM, context("shop", "192.0.2.9:6443")], ["192.0.2.1"]),
    "guest with a namespace": ([PLAIN, context("shop", "192.0.2.9:6443", "default")], ["192.0.2.1"]),
    "guest with a namespace of its name": ([PLAIN, TEAM, context("shop", "192.0.2.9:6443", "shop")], ["192.0.2.1"]),
    "guest under the Supervisor's user": ([PLAIN, context("shop", "192.0.2.9:6443", login="192.0.2.1")], ["192.0.2.1"]),
    "two ports": ([PLAIN, context("team", "192.0.2.1:6443", "team")], ["192.0.2.1"]),
    "two addresses": ([context("sup.example.com", "sup.example.com"), TEAM], ["sup.example.com"]),
    "two addresses, one user": (
        [context("sup.example.com", "sup.example.com"), context("team", "192.0.2.1:6443", "team", "sup.example.com")],
        ["sup.example.com"],
    ),
    "another Supervisor's namespace": (
        [PLAIN, TEAM, context("far", "192.0.2.2", "far", "192.0.2.1")],
        ["192.0.2.1", "far"],
    ),
    "two Supervisors": ([PLAIN, context("192.0.2.2", "192.0.2.2:6443")], ["192.0.2.1", "192.0.2.2"]),
    "only namespaces": ([context("team", "192.0.2.1:6443", "team")], ["team"]),
    "admin.conf": (
        [context("kubernetes-admin@kubernetes", "192.0.2.1:6443", login=False)],
        ["kubernetes-admin@kubernetes"],
    ),
    "vcf": (
        [
            context("sup", "192.0.2.1", login=False),
            context("sup:team", "192.0.2.1", "team", login=False),
            context("vcf-cli-shop-team@shop-team", "192.0.2.8:6443", login=False),
            context("shop-admin@shop", "192.0.2.9:6443", login=False),
        ],
        ["sup"],
    ),
    "VCF Automation": (
        [context("org", "vcfa.example.com", login=False), context("org:team:p", PROXY, "team", login=False)],
        ["org:team:p"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_one_context_for_each_supervisor(case):
    contexts, expected = CASES[case]
    assert [each.name for each in one_for_each_supervisor(contexts, ()).values()] == expected
