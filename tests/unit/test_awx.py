import json
import random

import pytest
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible_collections.vks.remediation.plugins.module_utils._engine.approval import Approval, joined_plan
from ansible_collections.vks.remediation.plugins.module_utils._options.settings import Settings
from ansible_collections.vks.remediation.plugins.module_utils._util.commands import extra_variable
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal
from ansible_collections.vks.remediation.plugins.plugin_utils._awx import artifacts, facts, surveys, wording
from ansible_collections.vks.remediation.plugins.plugin_utils._input.variables import Variables
from lab.awx import UnsafeDumper
from lab.programs import ROOT

MADE = yaml.safe_load((ROOT / "awx/vars/templates.yml").read_text())
QUESTIONS = [question for name, questions in MADE.items() if name.endswith("_questions") for question in questions]


class AsItIs:
    def template(self, value):
        return value


def through_awx(value):
    return DataLoader().load(yaml.dump(value, Dumper=UnsafeDumper))


def test_the_surveys_ask_what_the_collection_reads_and_the_summary_names():
    assert {each["variable"] for each in QUESTIONS} == {f"vks_survey_{name}" for name in surveys.QUESTIONS}
    assert all(each["question_name"].startswith(each["variable"].replace("survey_", "") + ":") for each in QUESTIONS)
    assert not [each for each in QUESTIONS if "default" in each]
    assert set(wording.TEMPLATES.values()) < {each["name"] for each in MADE["templates"] + MADE["workflows"]}


def test_no_answer_that_is_offered_is_misread():
    offered = ["*/*", "1, 25%", "v1.34", "next", *(choice for each in QUESTIONS for choice in each.get("choices", ()))]
    assert through_awx(offered) == offered


@pytest.mark.parametrize("seed", range(10))
def test_an_artifact_arrives_as_it_left(seed):
    dice = random.Random(seed)
    texts = ["*", "=", "<<", "", "007", "1.30", "no", "~", "1e3", "12:30", "2027-01-09T04:00:00Z", "\\x", "shop"]
    texts += ["".join(dice.choices("0123456789abe.:-_*\\", k=dice.randint(1, 4))) for _ in range(100)]
    sent = {"vks_planned": {text: [text, 7, None] for text in texts}}
    assert artifacts.received(through_awx(artifacts.published(sent, None))) == sent


@pytest.mark.parametrize(
    ("name", "given", "answer", "counts"),
    [
        ("ignore", ["a/b"], "", ("a/b",)),
        ("ignore", [{"id": "a/b"}], "c/d\ne/f", ("a/b", "c/d", "e/f")),
        ("max_deletions", 0, 50, 0),
        ("max_deletions", "50", 3, 3),
        ("max_deletions", None, 80, 80),
        ("waves", [1, "25%"], "100%", ("1", "25%")),
        ("waves", "2, 50%", "1, 10, 10%", ("1", "50%", "10%")),
        ("start_until", "2027-01-09T04:00Z", "2027-01-09T04:30+01:00", "2027-01-09T03:30:00Z"),
        ("start_until", "2027-01-09T04:00Z", "2027-01-10T00:00Z", "2027-01-09T04:00:00Z"),
        ("guests", "login", "none", "login"),
        ("guests", False, "secret", "off"),
        ("guests", False, "login", "login"),
        ("clusters", ["a/b", "a/c"], "*/*", ("a/b", "a/c")),
        ("clusters", ["a/b", "a/c"], "Paris_DC1/a/c", ("a/c",)),
        ("clusters", ["a/b"], "a/c", ("a/b",)),
        ("clusters", "*", "a/c", ("a/c",)),
        ("ticket", "standing", "CHG1", "CHG1"),
    ],
)
def test_the_stricter_of_a_variable_and_its_answer_counts(name, given, answer, counts):
    raw = {"inventory_hostname": "Paris DC1", f"vks_{name}": given, f"vks_survey_{name}": answer}
    options = Variables(raw, AsItIs()).options([name]) | {"name": "Paris DC1"}
    assert getattr(Settings.from_options(options), name) == counts


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            "Run remediate.yml -e vks_checks=lost_ca -e vks_clusters=a/b.c, first with --check.",
            'Run "VKS remediation" with the answer lost_ca to the question vks_checks and the answer a/b.c to the question vks_clusters.',
        ),
        (
            f"run again with {extra_variable('vks_make_room', {'a/b': 'np0'})}. Then wait.",
            'run again with the answer {"a/b": "np0"} to the question vks_make_room. Then wait.',
        ),
        ("add -e vks_stuck_after=60", "add vks_stuck_after: 60 in the inventory"),
        ('A server says -e \'{"vks_a": 1, "b": 2}\' and rbac/remediate.yml', None),
    ],
)
def test_advice_is_worded_for_awx(ours, theirs):
    assert wording.in_awx_words(ours) == (theirs or ours)


def plan_of_slice(host, **entry):
    plans = {host: {"server": f"https://{host}", "inputs": {}, "writes": {}} | entry}
    return {"schema_version": 1, "run_id": "20270101-000000-abc", "check_mode": True, "plans": plans}


@pytest.mark.parametrize(
    ("second", "says"),
    [
        (plan_of_slice("b", uid="same"), "are one Supervisor"),
        (plan_of_slice("b") | {"has_input_errors": True}, "input with errors"),
        (plan_of_slice("b") | {"schema_version": 2}, "version"),
    ],
)
def test_slices_that_cannot_be_one_plan(second, says):
    with pytest.raises(Refusal, match=says):
        Approval.load(joined_plan([plan_of_slice("a", uid="same"), second]), "a", "https://a")


def test_the_fact_of_the_last_release_is_still_read(tmp_path):
    fact = json.loads((ROOT / "tests/data/format-1/nightly-fact.json").read_text())
    (tmp_path / "paris").write_text(json.dumps({"__vks_baseline": fact, "other": 1}))
    assert list(facts.stored_baselines(tmp_path, ["paris"], set())) == [fact]
