# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A survey's answer to vks_x is vks_survey_x. Under its own name it would beat the inventory, also when it is empty."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...module_utils._options import parsing
from ...module_utils._options.parsing import words
from ...module_utils._util.errors import Refusal

ANSWER = "survey_"
SCOPES = ("clusters", "namespaces", "checks")


def outside(given: Any, answer: Any, supervisor: str) -> list[str]:
    """The entries of an answer that the scope which is given does not have."""
    if parsing.says_all(given) or parsing.says_all(answer):
        return []
    scope, entries = (parsing.on_supervisor(words(each), supervisor) for each in (given, answer))
    return [entry for entry in entries if entry.count("/") < 2 and not _within(entry, scope)]


def _within(entry: str, scope: tuple[str, ...]) -> bool:
    return entry in scope or entry.rpartition("/")[2] in scope


def _fewer(given: Any, answer: Any) -> int:
    try:
        return min(int(given), int(answer))
    except (TypeError, ValueError):
        raise Refusal(f"vks_max_deletions is {given!r}, and the answer {answer!r}. Both must be numbers.") from None


def _smaller_sizes(given: Any, answer: Any) -> list[str]:
    """The last size repeats. A number and a share cannot be compared here, so the one that is given stays."""
    lists = [parsing.wave_sizes("waves", given), parsing.wave_sizes(f"{ANSWER}waves", answer)]
    sizes = []
    for index in range(max(map(len, lists))):
        ours, theirs = (each[min(index, len(each) - 1)] for each in lists)
        is_smaller = ours.endswith("%") == theirs.endswith("%") and int(theirs.rstrip("%")) < int(ours.rstrip("%"))
        sizes.append(theirs if is_smaller or theirs == "1" else ours)
    return sizes


def _guests(given: Any, answer: Any) -> Any:
    """One would read Secrets, and the other would start upgrades unseen."""
    return given if parsing.guest_access(f"{ANSWER}guests", answer) in ("secret", "off") else answer


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _answer(_given: Any, answer: Any) -> Any:
    return answer


# Each question, and what counts where its variable is also given.
QUESTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "ignore": lambda given, answer: [*_listed(given), *_listed(answer)],
    "max_deletions": _fewer,
    "serial": _smaller_sizes,
    "waves": _smaller_sizes,
    "start_until": lambda *both: min(str(parsing.moment("start_until", each)) for each in both),
    "guests": _guests,
    "wait_for_upgrade": lambda *both: any(parsing.flag("wait_for_upgrade", each) for each in both),
    **dict.fromkeys(SCOPES, lambda given, answer: given if parsing.says_all(answer) else answer),
    **dict.fromkeys(("ticket", "target_version", "restore_from", "wait_timeout", "accept", "command"), _answer),
    **dict.fromkeys(("nameservers", "retire", "make_room", "no_surge", "add_addresses", "widen_cidrs"), _answer),
}
