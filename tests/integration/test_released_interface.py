import re

import pytest
from lab import scenarios
from lab.interface import offered, report_fields
from lab.programs import ROOT


@pytest.mark.quick
def test_all_that_the_first_release_offered_is_still_there(play):
    released = set((ROOT / "tests/data/format-1/interface.txt").read_text().splitlines())
    sample = play("remediate", vks_snapshot=str(ROOT / "samples/supervisor.snapshot.json.gz"), **scenarios.ANSWERS)
    assert len(released) > 550
    # These take more than they did. A default that the plan may replace is applied after the argument spec.
    released = {re.sub(r"(takes (?:max_deletions|node_cidr_mask): .* = )\d+", r"\1None", line) for line in released}
    released = {line.replace("takes ignore: list str", "takes ignore: list raw") for line in released}
    assert released - offered(ROOT) - report_fields(sample.report) == set()
