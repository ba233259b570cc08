import json
import random

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._runs.baseline import load
from ansible_collections.vks.remediation.plugins.module_utils._runs.coverage import narrowings
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal
from lab.programs import ROOT

FAULTS = [f"{check}/{namespace}/c" for check in ("lost_ca", "certificates") for namespace in "ab"]


def site(name, faults=(), **fields):
    findings = [
        {"id": key, "namespace": key.split("/")[1], "cluster": "c", "severity": "blocker", "outcome": "manual"}
        for key in faults
    ]
    entry = {"name": name, "server": f"https://{name}", "source": "live", "status": "ok", "inputs": {}}
    return entry | {"checks": {"lost_ca": "clear", "certificates": "clear"}, "findings": findings} | fields


@pytest.fixture
def night(tmp_path):
    def run(*supervisors, baseline="latest", **fields):
        number = len(list(tmp_path.iterdir()))
        run_id = f"20270101-{number:06}-abc"
        report = {
            "schema_version": 1,
            "run_id": run_id,
            "started": str(number),
            "supervisors": list(supervisors),
        } | fields
        if baseline:
            load(
                str(max(tmp_path.iterdir())) if baseline == "path" else baseline,
                tmp_path,
                narrowings(report | {"baseline": True}),
            ).mark(report)
        (tmp_path / run_id).mkdir()
        (tmp_path / run_id / "report.json").write_text(json.dumps(report))
        return report["supervisors"]

    return run


@pytest.mark.parametrize("seed", range(20))
def test_whatever_goes_unseen_for_a_while_is_neither_resolved_nor_new(night, seed):
    dice, known = random.Random(seed), {"x": {}, "y": {}}
    for number in range(12):
        entries, expected = [], []
        for name in dice.sample(sorted(known), dice.randint(1, 2)):
            seen, fields = dice.choice(
                [
                    (FAULTS, {}),
                    ([], {"status": "unreachable"}),
                    (FAULTS[:2], {"checks": {"lost_ca": "clear", "certificates": "unknown"}}),
                    (FAULTS[2:], {"checks": {"certificates": "clear"}}),
                    (FAULTS[1::2], {"limited_to": ["b"]}),
                ]
            )
            found = [key for key in seen if dice.random() < 0.6]
            gone = sorted(key for key in known[name] if key in seen and key not in found)
            known[name] = {key: str(number) for key in found} | {k: v for k, v in known[name].items() if k not in gone}
            entries.append(site(name, found, **fields))
            expected.append((gone, [(known[name][key], known[name][key] == str(number)) for key in found]))
        night(*entries, baseline=dice.choice(["latest", "path"]) if number else "latest")
        assert expected == [
            (entry["resolved"], [(each["first_seen"], each["new"]) for each in entry["findings"]]) for entry in entries
        ]


@pytest.mark.parametrize(
    ("entry", "run"),
    [
        ({}, {"baseline": None}),
        ({}, {"purpose": "remediate"}),
        ({}, {"fail_on": "blocker"}),
        ({}, {"limit": "x"}),
        ({}, {"inventory": ["mine.yml"]}),
        ({"inputs": {"namespaces": ["a"]}}, {}),
        ({"inputs": {"clusters": ["a/c"]}}, {}),
        ({"inputs": {"checks": ["lost_ca"]}}, {}),
    ],
)
def test_a_run_by_day_makes_nothing_known_to_the_night(night, entry, run):
    night(site("x", FAULTS[1:2]))
    night(site("x", FAULTS[:2], **entry), **run)
    assert [each["new"] for each in night(site("x", FAULTS[:2]))[0]["findings"]] == [True, False]


def test_a_narrowed_night_has_a_series_of_its_own_and_knows_what_the_whole_one_does(night):
    night(site("x", FAULTS[:1]))
    for expected in ([False, True], [False, False]):
        (entry,) = night(site("x", FAULTS[::2], inputs={"namespaces": ["a"]}))
        assert [each["new"] for each in entry["findings"]] == expected


def test_a_finding_that_was_ignored_is_new_once_it_is_not(night):
    ignored = site("x", FAULTS[:1])
    ignored["findings"][0]["outcome"] = "ignored"
    night(ignored)
    assert night(site("x", FAULTS[:1]))[0]["findings"][0]["new"]


def test_a_warning_that_becomes_a_blocker_is_new(night):
    mild = site("x", FAULTS[:1])
    mild["findings"][0]["severity"] = "warning"
    night(mild)
    (finding,) = night(site("x", FAULTS[:1]))[0]["findings"]
    assert (finding["new"], finding["first_seen"]) == (True, "0")


@pytest.mark.parametrize(
    ("before", "now", "is_new"),
    [
        ({"name": "x"}, {"name": "renamed"}, False),
        ({"name": "x"}, {"name": "x", "server": "https://moved"}, False),
        ({"name": "localhost"}, {"name": "localhost", "server": "https://another"}, True),
        ({"source": "snapshot"}, {}, True),
    ],
)
def test_which_supervisor_is_the_same(night, before, now, is_new):
    night(site("x", FAULTS[:1]) | before)
    assert night(site("x", FAULTS[:1]) | now)[0]["findings"][0]["new"] == is_new


def test_a_report_of_the_first_release_serves(night):
    path = ROOT / "tests/data/format-1/plan.json"
    old = json.loads(path.read_text())
    (entry,) = old["supervisors"]
    gone = entry["findings"].pop()
    night(entry, baseline=str(path))
    assert (entry["resolved"], entry["findings"][0]["first_seen"]) == ([gone["id"]], old["started"])


@pytest.mark.parametrize("content", [None, "", "[1]", '{"schema_version": 1}', '{"schema_version": 2}', "{broken"])
def test_a_baseline_that_cannot_be_read_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "report.json").write_text(content)
    with pytest.raises(Refusal, match="baseline"):
        load(str(tmp_path / "report.json"), tmp_path)
