import re

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._checks.rules.schema import load_rules
from ansible_collections.vks.remediation.plugins.module_utils._engine.registry import all_checks
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal
from lab.guest import Guest
from lab.in_process import MemorySource, result_on
from lab.programs import ROOT
from lab.world import set_condition


@pytest.fixture
def verdicts(world, tmp_path):
    def judge(text, encoding="utf-8"):
        (tmp_path / "site.yml").write_text(text, encoding)
        rules = load_rules(str(tmp_path))
        checks = all_checks(rules)
        return [result_on(MemorySource(world), checks[rule.id]) for rule in rules]

    return judge


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_manuals_example(world, verdicts, encoding):
    Guest(world, "a", "big")
    small = Guest(world, "a", "small", control_plane=1)
    set_condition(small.vms[0], "VirtualMachineTools", "False", message="not running")
    example = re.search(r"```yaml\n(# rules.*?)```", (ROOT / "docs/rules.md").read_text(), re.DOTALL)[1]
    single, tools = (verdict.findings for verdict in verdicts(example, encoding))
    assert [(finding.id, finding.evidence, finding.steps) for finding in single] == [
        ("single_control_plane/a/small", ["Cluster a/small: v1.35.2+vmware.1"], [])
    ]
    assert [(finding.id, finding.severity) for finding in tools] == [("tools_down/a/small", "blocker")]


def rule(match="{kind: Cluster, when: spec}", more="", rule_id="mine"):
    return f"rules:\n  - id: {rule_id}\n    summary: Mine\n    match: {match}\n    {more}\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rule(more="steps: [{delete: everything}]"), "'steps' is not one of"),
        (rule(more="severity: fatal"), "severity is 'fatal'"),
        (rule(more="next_steps: [Run: this]"), "Put text that holds a colon in quotes"),
        (rule("{kind: Cluster, when: 'spec.['}"), "Invalid jmespath expression"),
        (rule("{kind: Cluster, when: 'lenght(spec)'}"), "no function lenght"),
        (rule("{kind: Custer, when: spec}"), "Did you mean Cluster"),
        (rule("{kind: Secret, when: data}"), "may not read Secrets"),
        (rule("{kind: Cluster}"), "needs condition, when, or both"),
        (rule("{kind: Cluster, condition: {typ: Ready}}"), "Did you mean type"),
        (rule(rule_id="stale_machinesets"), "already taken"),
        (rule(rule_id="My Rule"), "id must be"),
        ("rules:\n  - id: [", "not valid YAML"),
        ("- id: mine", "a list under the key rules"),
        ("schema_version: 2\n" + rule(), "has schema_version 2"),
    ],
)
def test_a_bad_rule_is_refused_with_its_file_and_the_cause(verdicts, text, cause):
    with pytest.raises(Refusal, match=rf"site\.yml.*{cause}"):
        verdicts(text)


def test_a_rule_that_fails_on_an_object_is_unknown(world, verdicts):
    Guest(world, "a", "c")
    (verdict,) = verdicts(rule("{kind: Cluster, when: 'length(spec.nothing)'}"))
    assert (verdict.state, "site.yml, rule 1 cannot be evaluated" in verdict.causes[0]) == ("unknown", True)
