from types import SimpleNamespace

import pytest
from ansible_collections.vks.remediation.plugins.plugin_utils._input.errors import input_errors_in
from ansible_collections.vks.remediation.plugins.plugin_utils._input.variables import VARIABLES, Variables
from lab.guest import Guest
from lab.in_process import run_module

AS_IT_IS = SimpleNamespace(template=lambda value: value)
UNKNOWN = "vks_label_selector vks_maintenance_window vks_soak vks_pause vks_region vks_check_mode VKS_PLAN vks-dry-run"


def errors(variables):
    return input_errors_in(Variables(variables, AS_IT_IS))


@pytest.mark.parametrize("name", UNKNOWN.split())
def test_any_name_with_our_prefix_must_be_ours_or_declared(name):
    (message,) = errors({name: "x"})
    assert f"There is no variable {name}." in message
    assert errors({name: "x", "vks_other_variables": f"other, {name[:-1]}*"}) == []


@pytest.mark.parametrize(
    "name", ["vks_ingore", "VKS_Ignore", "\u00a0vks_ignore", "\ufeffvks_ignore", "vks_ignore\u00a0"]
)
def test_the_nearest_name_is_given(name):
    assert "Did you mean vks_ignore?" in errors({name: "x"})[0]


def test_a_key_that_no_break_spaces_made_a_group_of():
    assert errors({"groups": {"all": ["vks-paris"], "vks_prod": [], "\u00a0\u00a0vks_ignore": []}}) == [
        "There is no variable '\\xa0\\xa0vks_ignore'. Did you mean vks_ignore? If it is your own, list it in vks_other_variables."
    ]


@pytest.mark.parametrize("value", ["", " ", ",", " , ", "[]", '[""]', "''", "\u00a0", [""], [None], [[]], {}, None])
@pytest.mark.parametrize(
    "name", ["clusters", "namespaces", "checks", "plan", "planned", "context", "dry_run", "ignore"]
)
def test_an_empty_value_is_an_error_however_it_is_empty(name, value):
    assert errors({f"vks_{name}": value})[0].startswith(f"vks_{name} is empty.")


def test_what_may_be_empty():
    assert errors({"vks_ignore": [], "vks_ticket": "", "vks_accept": "", "vks_nameservers": ""}) == []
    assert errors({"vks_clusters": []}) != []


@pytest.mark.parametrize("name", VARIABLES)
def test_each_variable_is_known_and_one_lost_letter_is_caught(name):
    assert errors({f"vks_{name}": "true"}) == []
    typos = {name[:position] + name[position + 1 :] for position in range(len(name))} - set(VARIABLES)
    assert [typo for typo in typos if not errors({f"vks_{typo}": "x"})] == []


def test_other_prefixes_and_results_are_none_of_our_business():
    assert errors(dict.fromkeys(["vcs_hostname", "vsk_plan", "ks_cluster", "clusters", "vks_awx_inventory"], "x")) == []
    assert errors({"vks_plan_result": {"changed": False}, "vks_orphan_addons": {"skipped": True}}) == []


@pytest.mark.parametrize(
    "typed", [True, 1, "true", "True", "TRUE", " yes ", "Y", "on", "1", "'true'", ["true"], "enabled"]
)
def test_true_as_people_write_it(typed):
    assert Variables({"vks_dry_run": typed}, AS_IT_IS).is_dry_run


@pytest.fixture
def two_sets(world):
    for name in ("shop", "shop2"):
        Guest(world, "prod", name).stale_set()
    Guest(world, "prod", "shop3"), Guest(world, "prod2", "fine")


@pytest.mark.parametrize(
    ("entry", "deleted"),
    [
        ("stale_machinesets", []),
        ("Stale_MachineSets/", []),
        ("stale", []),
        ("stale_machinesets/prod", []),
        ("stale_machinesets/prod/shop", ["shop2-np0-old"]),
        ("stale_machinesets/prod/shop-np0", ["shop2-np0-old"]),
        ("*/shop2-*", ["shop-np0-old"]),
        ("stale_machinesets/supervisor/prod/shop", ["shop2-np0-old"]),
        ({"id": "stale_machinesets/prod/shop", "until": "2999-01-01", "reason": "a, b"}, ["shop2-np0-old"]),
        *(
            (gone, ["shop-np0-old", "shop2-np0-old"])
            for gone in (
                "stale_machinesets/prod/mended-last-week",
                "stale_machinesets/prod/gone-np0-old",
                "stale_machinesets/prod2",
                "stale_machinesets/prod/shop3",
                "stale_machinesets/prod/shop3-np0-old",
                "orphan_addons/prod/shop",
                {"id": "stale_machinesets", "until": "2026-01-15"},
            )
        ),
    ],
)
def test_what_an_ignore_entry_matches(two_sets, api, module, entry, deleted):
    assert not module("stale_machinesets", ignore=[entry])["failed"]
    assert [name for _verb, name in api.writes] == deleted


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("shop-np0-old", "every id starts with its check"),
        ("prod/shop", "try */prod/shop*"),
        ("stale_machineset/prod/shop-np0-old", "Did you mean stale_machinesets?"),
        *(
            (entry, "is close to stale_machinesets/prod/shop")
            for entry in (
                "stale_machinesets/shop-np0-old",
                "stale_machinesets/prod/shop/shop-np0-old",
                "stale_machinesets/prdo",
                "stale_machinesets/prod/shpo",
                "stale_machinesets/production",
                "stale_machinesets/prod/shop-np1-old",
                "*/prdo/*",
                "*shpo*",
            )
        ),
        ("stale_machinesets/prod/shop-np0-old@0123", "is a consent token"),
        ("stale_machinesets/prod/a;stale_machinesets/prod/b", "with commas between them"),
    ],
)
def test_an_ignore_entry_that_could_never_match_stops_a_real_run_and_warns_a_dry_one(
    two_sets, api, module, entry, says
):
    assert (says in module("stale_machinesets", ignore=[entry])["msg"], api.writes) == (True, [])
    dry = module("stale_machinesets", ignore=[entry], check_mode=True)
    assert (dry["failed"], says in dry["warnings"][0]) == (False, True)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"clusters": []}, "vks_clusters is empty"),
        ({"namespaces": [""]}, "vks_namespaces is empty"),
        ({"plan": ""}, "vks_plan is empty"),
        ({"context": ""}, "vks_context is empty"),
        ({"ignore": [""]}, "vks_ignore is empty"),
        ({"ignore": [{"id": "stale", "untill": "2999-01-01"}]}, "an entry has id, untill"),
        ({"ignore": [{"id": "stale", "until": "soon"}]}, "which is no date"),
        ({"clusters": ["shop"], "name": "paris", "batch": ["paris", "austin"]}, "may also fit"),
        ({"clusters": ["austin/prod/shop"]}, "There is no cluster austin/prod/shop"),
    ],
)
def test_a_modules_own_options_are_held_to_the_same(two_sets, api, module, options, says):
    assert says in module("stale_machinesets", **options)["msg"]
    assert api.writes == []


def test_an_empty_context_in_the_environment(two_sets, api, tmp_path, monkeypatch):
    monkeypatch.setenv("K8S_AUTH_CONTEXT", "")
    config = {"clusters": [{"name": "a", "cluster": {"server": "127.0.0.1"}}], "current-context": "a"}
    config["contexts"] = [{"name": "a", "context": {"cluster": "a"}}]
    assert "K8S_AUTH_CONTEXT is empty" in run_module("stale_machinesets", tmp_path, kubeconfig=config)["msg"]
    assert api.writes == []


def test_strict_fails_a_run_that_only_reads(two_sets, module):
    assert not module("supervisor_info", clusters=[])["failed"]
    assert "vks_clusters is empty" in module("supervisor_info", clusters=[], strict=True)["msg"]


def test_a_cluster_is_named_with_its_supervisor(two_sets, api, module):
    assert not module("stale_machinesets", name="Paris_DC1", clusters=["Paris_DC1/prod/shop"])["failed"]
    assert api.writes == [("delete", "shop-np0-old")]
