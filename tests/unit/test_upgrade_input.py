import json
from datetime import datetime, timezone

import pytest
import yaml
from ansible_collections.vks.remediation.plugins.module_utils._model.quantity import in_bytes
from ansible_collections.vks.remediation.plugins.module_utils._model.selectors import parse_selector, selects
from ansible_collections.vks.remediation.plugins.module_utils._options.settings import Settings
from ansible_collections.vks.remediation.plugins.module_utils._readiness.capacity import Claim
from ansible_collections.vks.remediation.plugins.module_utils._readiness.waves import how_many_fit, wave_size
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity
from lab.releases import ready_guest, with_next_minor

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("minor", range(16, 61))
def test_a_minor_survives_yaml(minor):
    assert Settings.from_options(yaml.safe_load(f"target_version: 1.{minor}")).target_version == f"v1.{minor}"


@pytest.mark.parametrize(
    ("typed", "target"),
    [
        ("1.30", "v1.30"),
        (" V1.34\n", "v1.34"),
        ("'1.34.x'", "v1.34"),
        ("1.34.1", "v1.34.1"),
        ("v1.33.6---vmware.1-fips-vkr.2", "v1.33.6+vmware.1-fips-vkr.2"),
        ("v1.21.6+vmware.1-tkg.1.b3d708a", "v1.21.6+vmware.1-tkg.1.b3d708a"),
        ("Next", "next"),
    ],
)
def test_targets_as_people_type_them(typed, target):
    assert Settings.from_options({"target_version": typed}).target_version == target


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("target_version", value) for value in ("latest", "1.3", "v1", 1, "1,34", "v1.34 v1.35", "2.1", True, "v1.34.1+", {"a": 1})),
        *(("waves", value) for value in (0, [1, 0], "0%", "150%", -1, "half", 1.5)),
        *(("start_until", value) for value in ("04:00", 1410, "tomorrow", "2027-13-01T00:00", "9999-12-31T23:59-12:00", True)),
        ("clusters", "*, a/b"),
    ],
)  # fmt: skip
def test_bad_input_names_its_variable(option, value):
    with pytest.raises(Refusal, match=f"^vks_{option}"):
        Settings.from_options({option: value})


@pytest.mark.parametrize(
    "typed",
    [
        "2027-01-09T04:00Z",
        "2027-01-09 04:00 UTC",
        "2027-01-09 05:00:00 +01:00",
        datetime(2027, 1, 9, 4, tzinfo=timezone.utc),
    ],
)
def test_times_as_people_type_them(typed):
    assert Settings.from_options({"start_until": typed}).start_until == "2027-01-09T04:00:00Z"


def test_a_lone_star_is_a_scope_that_a_plan_keeps():
    given = Settings.from_options({"namespaces": ["*"]})
    planned = Settings.from_options({}, given.plan_inputs())
    assert (planned.covers_all, planned.covers("any", "one"), Settings.from_options({}).covers_all) == (
        True,
        True,
        False,
    )


def test_the_last_size_repeats_and_a_share_is_never_nothing():
    assert [wave_size(("1", "25%"), number, 9) for number in (1, 2, 3)] == [1, 2, 2]
    assert wave_size(("10%",), 1, 3) == 1


@quick
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.integers(1, 3)), min_size=1), st.integers(3, 9)
)
def test_a_wave_is_the_longest_start_of_the_queue_that_has_room(queue, free):
    def has_room(wave):
        return all(
            sum(need for *where, need in wave if where == [site, source]) <= free for site, source, _need in wave
        )

    taken = how_many_fit((site, [Claim(source, need, free)]) for site, source, need in queue)
    assert has_room(queue[:taken]) and (taken == len(queue) or not has_room(queue[: taken + 1]))


@quick
@given(st.integers(0, 4096), st.sampled_from(["", "k", "Ki", "M", "Mi", "G", "Gi", "Ti", "e3", ".5Gi", "000m"]))
def test_quantities_are_read_as_the_kubernetes_package_reads_them(number, suffix):
    assert in_bytes(f"{number}{suffix}") == parse_quantity(f"{number}{suffix}")


@pytest.mark.parametrize(
    ("selector", "matches"),
    [("", True), ("a=1, b==2", True), ("a!=1", False), ("a in (0, 1),!c", True), ("b notin (2,3)", False), ("c", False), ("c!=1", True)],
)  # fmt: skip
def test_selectors(selector, matches):
    assert selects(parse_selector(selector), {"a": "1", "b": "2"}) == matches


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"namespaces": None}, "An upgrade needs a scope"),
        ({"target_version": ""}, "Set vks_target_version"),
        ({"target_version": "newest"}, "which is no version"),
        ({"start_until": "04:00"}, "no date with a time"),
        ({"waves": [1, 0]}, "is not a wave's size"),
        ({"clusters": ","}, "vks_clusters is empty"),
        ({"clusters": "c"}, "fits a/c, b/c"),
        ({"clusters": "a/c,a/cc"}, "There is no cluster a/cc"),
        ({"ignore": "a/c"}, "can match no finding"),
        ({"ignore": "cluster_upgrade/a/cc"}, "is close to cluster_upgrade/a/c"),
        ({"start_until": "2020-01-01 04:00"}, "has passed"),
    ],
)
def test_an_input_error_starts_nothing(world, api, module, options, message):
    with_next_minor(world)
    ready_guest(world, "a", "c"), ready_guest(world, "b", "c")
    result = module("cluster_upgrade", **{"target_version": 1.36, "namespaces": "*"} | options)
    assert (result["failed"], message in json.dumps(result), api.writes) == (True, True, []), result["msg"]
