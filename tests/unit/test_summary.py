import re
from pathlib import Path

from ansible_collections.vks.remediation.plugins.plugin_utils._report.terminal import summary
from lab.reports import clean, fleet_report, unreachable


def lines_of(report):
    return summary(report, Path("run")).splitlines()


def applied(report):
    for finding in (each for entry in report["supervisors"] for each in entry["findings"]):
        if finding["outcome"] == "planned":
            finding["outcome"] = "fixed"
            finding["steps"] = [step | {"done": True} for step in finding["steps"]]
    return report | {"check_mode": False, "planned_at": None}


def test_thirty_supervisors_fit_in_sixty_lines_with_each_fault_once():
    report = fleet_report(30)
    for entry in report["supervisors"][24:]:
        unreachable(entry)
    lines = lines_of(report)
    assert len(lines) <= 60 and lines[0].startswith("Remediation (dry run): 30 Supervisors, 168 clusters.")
    text = "\n".join(lines)
    assert (text.count("No answer"), text.count("guaranteed-large"), "site-29" in text) == (1, 1, True)
    assert re.findall(r"stuck for (\d+ \w+)", text.partition("Needs a person")[2]) == ["2 days", "9 h", "5 h"]


def test_many_different_faults_give_way_and_are_counted():
    report = fleet_report(30)
    for number, entry in enumerate(report["supervisors"]):
        for finding in entry["findings"]:
            finding["summary"] += " " + "x" * number + "y"
    lines = lines_of(report)
    assert 55 <= len(lines) <= 60 and any("more in the report" in line for line in lines)


def test_no_change_and_no_failure_is_cut():
    report = applied(fleet_report(30, copies=4))
    failing = [entry["findings"][0] for entry in report["supervisors"]]
    for number, finding in enumerate(failing):
        finding |= {"outcome": "failed", "error": f"Denied by {'x' * number}y."}
    text = " ".join(" ".join(lines_of(report)).split())
    findings = [each for entry in report["supervisors"] for each in entry["findings"]]
    assert not [each["id"] for each in findings if each["outcome"] == "fixed" and each["id"] not in text]
    assert not [each for each in failing if each["error"] not in text]


def test_a_clean_fleet_takes_a_few_lines():
    report = fleet_report(30) | {"passed": True}
    for entry in report["supervisors"]:
        clean(entry)
    lines = lines_of(report)
    assert len(lines) < 6 and lines[0].endswith("Nothing needs a person.")


def test_troubles_are_told_apart_by_status_and_not_by_address():
    report = fleet_report(4)
    for number, (entry, status) in enumerate(zip(report["supervisors"], (403, 503, 403, 503), strict=True)):
        unreachable(entry)
        entry["errors"] = [f"The proxy 10.0.{number}.1:44{number} answered {status} after {number + 7} s."]
    text = "\n".join(lines_of(report))
    assert (text.count("answered 403"), text.count("answered 503")) == (1, 1)


def test_a_fix_that_stopped_halfway_is_not_said_to_have_cost_all_its_nodes():
    report = applied(fleet_report(1))
    finding = next(each for each in report["supervisors"][0]["findings"] if each["outcome"] == "fixed")
    finding["nodes_lost"] = 3
    assert any(", 3 nodes lost" in line for line in lines_of(report))
    finding |= {"outcome": "failed", "error": "The fix is half applied."}
    assert any(", up to 3 nodes lost" in line for line in lines_of(report))
