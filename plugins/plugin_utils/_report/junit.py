# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The run as JUnit XML, for a pipeline."""

from __future__ import annotations

from xml.etree import ElementTree

from ...module_utils._model.objects import Json
from ...module_utils._util.text import one_line
from .fleet import blocks


def junit(report: Json) -> bytes:
    """A suite for each Supervisor and a case for each check. An open blocker fails its case."""
    root = ElementTree.Element("testsuites", name="vks.remediation")
    for supervisor in report["supervisors"]:
        name = one_line(supervisor["name"])
        suite = ElementTree.SubElement(root, "testsuite", name=name, timestamp=report["started"].removesuffix("Z"))
        overall = ElementTree.SubElement(suite, "testcase", classname=name, name="supervisor")
        if supervisor["errors"]:
            ElementTree.SubElement(overall, "error", message=one_line(" ".join(supervisor["errors"])))
        for check in supervisor["checks"]:
            _junit_case(ElementTree.SubElement(suite, "testcase", classname=name, name=check), supervisor, check)
    if not report["passed"]:
        case = ElementTree.SubElement(
            ElementTree.SubElement(root, "testsuite", name="run"), "testcase", classname="run", name="run"
        )
        ElementTree.SubElement(case, "failure", message=one_line(" ".join(report["problems"])))
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml


def _junit_case(case: ElementTree.Element, supervisor: Json, check: str) -> None:
    findings = [finding for finding in supervisor["findings"] if finding["check"] == check]
    text = "\n".join(
        one_line(f"{finding['id']} ({finding['outcome']}): {finding['error'] or finding['summary']}")
        for finding in findings
    )
    state = supervisor["checks"][check]
    if state == "unknown":
        ElementTree.SubElement(
            case, "error", message=one_line(" ".join(supervisor["unknown"].get(check, supervisor["errors"])))
        )
    elif state == "not_applicable":
        ElementTree.SubElement(case, "skipped", message="not applicable")
    elif any(finding["outcome"] == "failed" or blocks(finding) for finding in findings):
        ElementTree.SubElement(case, "failure", message=one_line(text, 200)).text = text
    elif text:
        ElementTree.SubElement(case, "system-out").text = text
