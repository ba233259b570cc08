# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables of a run that is repeated: what it is compared with, what fails it, and where its metrics go."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...module_utils._model.objects import Json
from ...module_utils._runs.baseline import LATEST, Baseline, load
from ...module_utils._runs.coverage import narrowings
from ...module_utils._runs.folder import Run
from ...module_utils._util.errors import Refusal
from ...module_utils._util.files import StorageError, replace_file
from ...module_utils._util.text import did_you_mean, listed
from .._awx.artifacts import RESULT, names_of_slices, received
from .._awx.facts import fact_folder, store_baseline, stored_baselines
from .metrics import metrics

_WRITTEN_BY = "# Written by a run with: "
_SCOPES = ("purpose", "limit", "source", "namespaces", "clusters", "checks")
_FAIL_ON = ("blocker", "new")


def fails_only_on_new(fail_on: Any) -> bool:
    word = str(fail_on or _FAIL_ON[0]).strip().lower() or _FAIL_ON[0]
    if word not in _FAIL_ON:
        raise Refusal(f"vks_fail_on is {fail_on!r}, and must be blocker or new.{did_you_mean(word, _FAIL_ON)}")
    return word == "new"


def baseline_for(given: Any, run: Run, task_vars: Json, report: Json) -> Baseline:
    results = (received(task_vars.get(name)) for name in (RESULT, *names_of_slices(RESULT, task_vars)))
    # Read without templating, since the ids in them came from servers.
    handed_on = [each.get("baseline") for each in results if isinstance(each, Mapping)]
    if run.under_awx and (folder := fact_folder()):
        handed_on += stored_baselines(folder, run.hosts, _narrowings_on_a_host(report))
    return load(str(given), run.path.parent, narrowings(report | {"baseline": True}), handed_on)


def keep_baseline(report: Json, run: Run, given: Any) -> None:
    """For tomorrow's job, which has another disk."""
    if run.under_awx and (folder := fact_folder()):
        try:
            store_baseline(folder, Baseline.left_by(report), run.hosts, _narrowings_on_a_host(report))
        except StorageError as error:
            report["warnings"].append(f"No baseline can be kept for the next job. {error}")
    elif not (run.is_kept or report["baseline"]["run_id"]) and str(given).strip().lower() == LATEST:
        report["warnings"].append(
            "No baseline can be kept for the next job, so everything will be new again. "
            "Enable the template's fact storage, or set vks_output_dir to a mounted folder."
        )


def _narrowings_on_a_host(report: Json) -> set[str]:
    """A host's facts belong to its inventory."""
    return narrowings(report | {"baseline": True, "inventory": None})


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
