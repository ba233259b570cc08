# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables of a run that is repeated: what it is compared with, what fails it, and where its metrics go."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..module_utils._errors import Refusal
from ..module_utils._files import StorageError, replace_file
from ..module_utils._model.objects import Json
from ..module_utils._run.baseline import Baseline, load
from ..module_utils._run.coverage import narrowings
from ..module_utils._text import did_you_mean, listed
from ._views.metrics import metrics

FACT = "__vks_baseline"
_WRITTEN_BY = "# Written by a run with: "
_SCOPES = ("purpose", "limit", "source", "namespaces", "clusters", "checks")
_FAIL_ON = ("blocker", "new")


def fails_only_on_new(fail_on: Any) -> bool:
    word = str(fail_on or _FAIL_ON[0]).strip().lower() or _FAIL_ON[0]
    if word not in _FAIL_ON:
        raise Refusal(f"vks_fail_on is {fail_on!r}, and must be blocker or new.{did_you_mean(word, _FAIL_ON)}")
    return word == "new"


def baseline_for(given: Any, runs: Path, task_vars: Json, report: Json) -> Baseline:
    hosts = [entry["name"] for entry in report["supervisors"] if entry["name"] in task_vars["hostvars"]]
    return load(str(given), runs, narrowings(report | {"baseline": True}), _handed_on(hosts, task_vars))


def publish_metrics(report: Json, path: Path, is_chosen: bool) -> None:
    """The file says what wrote it, so that a run which watches less leaves it alone."""
    path, own = path / "metrics.prom" if path.is_dir() else path, narrowings(report)
    with suppress(OSError, ValueError):
        first = path.read_text().partition("\n")[0]
        theirs = set(json.loads(first.removeprefix(_WRITTEN_BY))) if first.startswith(_WRITTEN_BY) else None
        # A file that does not say is left to scans of everything.
        if more := sorted(own - theirs if theirs is not None else {each for each in own if each.startswith(_SCOPES)}):
            if is_chosen:
                report["warnings"].append(
                    f"{path} is kept: it is from a run that watched more than this one ({listed(more)}). To replace it, delete it."
                )
            return
    try:
        replace_file(path, f"{_WRITTEN_BY}{json.dumps(sorted(own))}\n".encode() + metrics(report), for_all=True)
    except StorageError:
        report["warnings"].append(f"Cannot write the metrics to {path}. Set vks_metrics_file to a writable place.")


def _handed_on(hosts: list[str], task_vars: Json) -> Iterator[Any]:
    """Read without templating, since the ids in them came from servers."""
    artifact = task_vars.get("vks_result")
    if isinstance(artifact, Mapping):
        yield artifact.get("baseline")
    for host in hosts:
        yield task_vars["hostvars"].raw_get(host).get("ansible_facts", {}).get(FACT)
