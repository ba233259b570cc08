import pytest
from ansible_collections.vks.remediation.plugins.module_utils._options.settings import Settings
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal


@pytest.mark.parametrize(
    "typed",
    [["10.0.0.1", "10.0.0.2"], "10.0.0.1,10.0.0.2", " 10.0.0.1 ,\t10.0.0.2, ", "10.0.0.1\r\n10.0.0.2\r\n",
     '["10.0.0.1", "10.0.0.2"]', ["['10.0.0.1'", " '10.0.0.2']"], "- 10.0.0.1\n- 10.0.0.2", "10.0.0.1\u00a010.0.0.2 10.0.0.1"],
)  # fmt: skip
def test_a_list_as_people_type_it(typed):
    assert Settings.from_options({"nameservers": typed}).nameservers == ("10.0.0.1", "10.0.0.2")


@pytest.mark.parametrize(
    "typed",
    [
        {"a/c": {"pods": " 10.0.0.0/16"}},
        '{"a/c": {"pods": "10.0.0.0/16"}}',
        "{a/c: {pods: 10.0.0.0/16}}",
        "a/c:\n  pods: 10.0.0.0/16\n",
    ],
)
def test_ranges_as_a_mapping_or_a_surveys_text(typed):
    assert Settings.from_options({"widen_cidrs": typed}).plan_inputs()["widen_cidrs"] == {
        "a/c": {"pods": "10.0.0.0/16"}
    }


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"nameservers": "10.0.0.1 10.0.0"}, "'10.0.0' is not an IP address"),
        ({"nameservers": "10.0.0.1/24"}, "is not an IP address"),
        ({"nameservers": "224.0.0.1"}, "is not an IP address"),
        ({"widen_cidrs": {"a/c": {"pods": "10.0.0.1/16"}}}, "has host bits set"),
        ({"widen_cidrs": {"a/c": {"pod": "10.0.0.0/16"}}}, "must look like"),
        ({"widen_cidrs": {"c": {"pods": "10.0.0.0/16"}}}, "is not namespace/cluster"),
        ({"widen_cidrs": "{a/c: {pods"}, "not valid YAML"),
        ({"no_surge": "shop"}, "is not namespace/cluster"),
        ({"namespaces": "../secrets"}, "is not a namespace's name"),
        ({"max_deletions": -1}, "0 or more"),
        ({"node_cidr_mask": 33}, "from 0 to 32"),
    ],
)
def test_bad_input_names_its_cause(options, says):
    with pytest.raises(Refusal, match=says):
        Settings.from_options(options)
