# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps the nightly baseline in the files that AWX saves as each host's facts.

AWX exchanges plain JSON that is named after the host. Ansible's own cache has another name and format from 2.19 on.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...module_utils._model.objects import Json
from ...module_utils._runs.baseline import Baseline
from ...module_utils._util.documents import read_document
from ...module_utils._util.files import replace_json
from ...module_utils._util.text import digest

FACT = "__vks_baseline"


def fact_folder() -> Path | None:
    """ansible-runner names it where the template has fact storage."""
    folder = os.environ.get("ANSIBLE_CACHE_PLUGIN_CONNECTION")
    return Path(folder) if folder and os.environ.get("ANSIBLE_CACHE_PLUGIN") == "jsonfile" else None


def stored_baselines(folder: Path, hosts: Iterable[str], narrowed_by: set[str]) -> Iterator[Json]:
    """Those of runs that watched at least as much."""
    for host in hosts:
        for key, fact in _facts(folder, host).items():
            if key.startswith(FACT) and _narrowings(fact) <= narrowed_by:
                yield fact


def store_baseline(folder: Path, whole: Baseline, hosts: Iterable[str], narrowed_by: set[str]) -> None:
    """It replaces those of runs that watched no more."""
    key = f"{FACT}_{digest(json.dumps(sorted(narrowed_by)))}" if narrowed_by else FACT
    for host in (host for host in hosts if "/" not in host):
        kept = {
            name: fact
            for name, fact in _facts(folder, host).items()
            if not (name.startswith(FACT) and _narrowings(fact) >= narrowed_by)
        }
        own = Baseline(whole.run_id, [each for each in whole.supervisors if each["name"] == host]).to_json()
        replace_json(folder / host, kept | {key: own | {"narrowed_by": sorted(narrowed_by)}})


def _narrowings(fact: Json) -> set[str]:
    return set(fact.get("narrowed_by", ()))


def _facts(folder: Path, host: str) -> Json:
    facts: Json = read_document(folder / host, "facts") if (folder / host).is_file() else {}
    return facts
