# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which findings an entry of vks_ignore names, and which entries could name none."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import SequenceMatcher
from fnmatch import fnmatchcase

from .._model.diagnosis import Diagnosis
from .._util.text import did_you_mean

_GLOB = re.compile(r"[*?\[]")
_IN_NO_ID = re.compile(r"[^a-z0-9_./*?\[\]!:-]|//|/\.|^[./]")


def _spellings(diagnosis: Diagnosis, supervisor: str) -> list[str]:
    by_cluster = [f"{diagnosis.check}/{diagnosis.cluster_path}"] if diagnosis.cluster else []
    ids = [diagnosis.id, *diagnosis.aliases, *by_cluster]
    return [text.lower() for text in (*ids, *(text.replace("/", f"/{supervisor}/", 1) for text in ids if supervisor))]


def place_of(entry: str, supervisor: str) -> str:
    """What follows its check, and this Supervisor's name."""
    place = entry.lower().rstrip("/").partition("/")[2]
    return place.removeprefix(f"{supervisor.lower()}/") if place.count("/") > 1 else place


def names(entry: str, diagnosis: Diagnosis, supervisor: str, is_taken: Callable[[str], bool]) -> bool:
    """is_taken says whether a namespace, or a namespace/cluster, exists. The entry for shop then leaves shop2 out."""
    entry = entry.lower().rstrip("/")
    ids = _spellings(diagnosis, supervisor if entry.count("/") > 2 else "")
    if any(fnmatchcase(text, entry) or fnmatchcase(text, f"{entry}/*") for text in ids):
        return True
    place = place_of(entry, supervisor)
    return any(text.startswith(entry) for text in ids) and not (place and is_taken(place))


def impossible(entries: Iterable[str], check_ids: Collection[str]) -> Iterator[str]:
    """A message for each entry that no finding's id could ever fit."""
    for entry in entries:
        text = entry.lower()
        fixed = _GLOB.split(text)[0]
        if "@" in text:
            yield f"vks_ignore: {entry!r} is a consent token. The finding's id is the part before the @."
        elif _IN_NO_ID.search(text):
            yield f"vks_ignore: {entry!r} can match no finding. Give ids or globs, with commas between them."
        elif not any(f"{check}/".startswith(fixed) or fixed.startswith(f"{check}/") for check in check_ids):
            hint = did_you_mean(text.partition("/")[0], check_ids) or f" For a cluster or an object, try */{entry}*."
            yield f"vks_ignore: {entry!r} can match no finding, since every id starts with its check.{hint}"


def resembles(entry: str, diagnosis: Diagnosis, supervisor: str) -> bool:
    """Each part of the entry is, or nearly is, a part of the finding's id, whatever their number and order."""
    own = {part for text in _spellings(diagnosis, supervisor) for part in text.split("/")}
    for part in entry.lower().rstrip("/").split("/"):
        among = own | {word for each in own for word in each.split("-")} if "*" in part else own
        if not any(fnmatchcase(each, part) or _is_close(part.replace("*", ""), each) for each in among):
            return False
    return True


def _is_close(typed: str, real: str) -> bool:
    short, long = sorted((typed, real), key=len)
    ratio = SequenceMatcher(None, typed, real).ratio()
    wrong_letters = len(long) - round(ratio * (len(short) + len(long)) / 2)
    return ratio >= 0.85 or (ratio >= 0.6 and wrong_letters <= 2) or (len(short) > 2 and long.startswith(short))
