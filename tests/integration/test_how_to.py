"""Follows the architecture page's steps in a copy of the checkout."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from lab.guest import Guest
from lab.playbooks import clean_environment
from lab.programs import ROOT
from lab.world import annotate


@pytest.mark.parametrize("is_fix", [False, True])
def test_the_how_to_gives_a_working_check_and_a_working_fix(lab, world, run, tmp_path, is_fix):
    copy = tmp_path / "checkout"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "tests", "vks-runs"))
    code = textwrap.dedent(re.search(r"(?s)```python\n(.*?) *```", (ROOT / "docs/architecture.md").read_text())[1])
    room, modules = "_fixes" if is_fix else "_checks", copy / "plugins/modules"
    checks, registry_file = copy / "plugins/module_utils" / room, copy / "plugins/module_utils/_engine/registry.py"
    (checks / "old_mark.py").write_text(
        code if is_fix else re.sub(r"finding\.(steps|undo) = .*|from .*steps import .*", "pass", code)
    )
    neighbour = "ip_capacity.CHECK," if is_fix else "lost_ca.CHECK,"
    registry = registry_file.read_text().replace(
        "from .._judging.check", f"from ..{room} import old_mark\nfrom .._judging.check"
    )
    registry_file.write_text(registry.replace(neighbour, f"{neighbour} old_mark.CHECK,"))
    if is_fix:
        (modules / "old_mark.py").write_text(
            (modules / "orphan_addons.py").read_text().replace("orphan_addons", "old_mark")
        )
    environment = clean_environment(tmp_path, PYTHONPATH="playbooks/collections:tools")
    subprocess.run([sys.executable, "-m", "reference"], cwd=copy, env=environment, check=True)

    guest = Guest(world, "a", "c")
    annotate(guest.cluster, "example.com/old", "yes")
    lab.load(world)
    outcome = run(copy / "playbooks/remediate.yml").succeeded()
    assert (outcome.outcomes, len(lab.writes())) == ({"old_mark/a/c": "fixed" if is_fix else "manual"}, is_fix)
    run(copy / "playbooks/restore.yml", vks_restore_from=str(outcome.folder)).succeeded()
    assert lab.get(guest.cluster)["metadata"]["annotations"] == {"example.com/old": "yes"}
