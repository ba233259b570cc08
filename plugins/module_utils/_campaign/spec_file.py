# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads vks_campaign. Each mistake is one message that names its place."""

from __future__ import annotations

import re
import zoneinfo
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._model.objects import Json
from .._model.selectors import parse_selector
from .._model.versions import NEXT
from .._options import parsing
from .._options.parsing import as_word, is_empty, words
from .._util.documents import parse_document, read_document
from .._util.errors import Refusal
from .._util.text import did_you_mean, listed, one_line
from .spec import HOOKS, Selector, Spec, Stage, Window

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def read_spec(given: Any, fix_ids: Collection[str]) -> tuple[Spec, dict[str, Path]]:
    """Also returns each hook's file."""
    folder = Path.cwd()
    if isinstance(given, str) and ("\n" in given.strip() or given.lstrip().startswith("{")):
        given = parse_document(given, "vks_campaign", as_text=True)
    elif isinstance(given, str):
        path = Path(given.strip()).expanduser().absolute()
        given, folder = read_document(path, "campaign file", as_text=True), path.parent
    spec = _spec(given, fix_ids)
    files = {name: folder / Path(path).expanduser() for name, path in spec.hooks.items()}
    for name, file in files.items():
        tasks = read_document(file, f"file of hooks.{name}", as_text=True)
        if not (isinstance(tasks, list) and all(isinstance(task, dict) and "hosts" not in task for task in tasks)):
            raise _mistake(f"hooks.{name}", f"names {file}, which is no list of Ansible tasks.")
    return spec, files


def _mistake(place: str, problem: str) -> Refusal:
    return Refusal(one_line(f"vks_campaign: {place} {problem}"))


def _mapping(place: str, value: Any, needed: tuple[str, ...], *optional: str) -> Json:
    known = (*needed, *optional)
    if not isinstance(value, Mapping):
        raise _mistake(place, f"must be a mapping with the keys {listed(known, 20)}.")
    for key, item in value.items():
        if key not in known:
            raise _mistake(
                place,
                f"has the unknown key {key!a}.{did_you_mean(str(key), known)} Its keys are {listed(known, 20)}.",
            )
        # An empty list of fixes or freezes says what it means. An empty selector or window would mean "all".
        if is_empty(item) and not (item in ([], {}) and key in ("fixes", "freezes", "apart", "hooks")):
            raise _mistake(place, f"has an empty {key}. Give it a value, or leave it out.")
    if missing := [key for key in needed if key not in value]:
        raise _mistake(place, f"lacks {listed(missing)}.")
    return dict(value)


def _entries(place: str, value: Any) -> Iterator[tuple[str, Any]]:
    return ((f"{place}[{index}]", item) for index, item in enumerate(value if isinstance(value, list) else [value]))


def _name(place: str, value: Any) -> str:
    if not (parsing.is_name(name := str(value).strip()) and len(name) <= 63):
        raise _mistake(place, f"is {name!r}. Use at most 63 lower-case letters, digits, dots and dashes.")
    return name


def _spec(value: Any, fix_ids: Collection[str]) -> Spec:
    top = _mapping(
        "the campaign",
        value,
        ("name", "target", "state", "stages"),
        "ticket",
        "freezes",
        "apart",
        "fixes",
        "hooks",
        "schema_version",
    )
    if str(top.get("schema_version", 1)) != "1":
        raise _mistake("schema_version", f"is {top['schema_version']}; this release reads 1.")
    state = _mapping("state", top["state"], ("supervisor", "namespace"))
    target = parsing.target_version("campaign: target", top["target"])
    if target in (None, NEXT):
        raise _mistake("target", "must name the version at which the campaign ends, such as v1.36.")
    if not isinstance(top.get("ticket", ""), str):
        raise _mistake("ticket", f"has arrived as the number {top['ticket']}. Put it in quotes.")
    for fix in (fixes := list(words(top.get("fixes")))):
        if fix not in fix_ids:
            raise _mistake(
                "fixes",
                f"has {fix!r}, which is no fix.{did_you_mean(fix, fix_ids)} The fixes are {listed(fix_ids, 20)}.",
            )
    stages = [_stage(*entry) for entry in _entries("stages", top["stages"])]
    if len({stage.name for stage in stages}) < len(stages):
        raise _mistake("stages", "has two stages of one name.")
    return Spec(
        name=_name("name", top["name"]),
        target=str(target),
        stages=stages,
        ticket=top.get("ticket"),
        supervisor=str(state["supervisor"]).strip(),
        namespace=_name("state.namespace", state["namespace"]),
        freezes=[_freeze(*entry) for entry in _entries("freezes", top.get("freezes", []))],
        apart=list(words(top.get("apart"))),
        fixes=fixes,
        hooks={name: str(path).strip() for name, path in _mapping("hooks", top.get("hooks", {}), (), *HOOKS).items()},
    )


def _stage(place: str, value: Any) -> Stage:
    stage = _mapping(place, value, ("name",), "select", "waves", "soak", "approval", "tolerate", "windows")
    soak, tolerate = (str(stage.get(key, 0)).strip() for key in ("soak", "tolerate"))
    if soak.isdecimal() and int(soak):
        raise _mistake(f"{place}.soak", f"is {soak}, without a unit. Write it like {soak}h or {soak}d.")
    if not tolerate.isdecimal():
        raise _mistake(f"{place}.tolerate", f"is {tolerate!r}. It must be a number of clusters, 0 or more.")
    return Stage(
        name=_name(f"{place}.name", stage["name"]),
        select=_selector(f"{place}.select", stage.get("select", {})),
        waves=list(parsing.wave_sizes(f"campaign: {place}.waves", stage.get("waves", Stage("").waves))),
        soak=parsing.duration(f"campaign: {place}.soak", soak) or 0,
        approval=parsing.flag(f"campaign: {place}.approval", stage.get("approval")),
        tolerate=int(tolerate),
        windows=[_window(*entry) for entry in _entries(f"{place}.windows", stage.get("windows", []))],
    )


def _selector(place: str, value: Any) -> Selector:
    select = _mapping(place, value, (), "labels", "supervisors", "namespaces", "clusters")
    given = select.get("labels", "")
    terms = [f"{key}={item}" for key, item in given.items()] if isinstance(given, Mapping) else given
    labels = ",".join(map(str, terms)) if isinstance(terms, list) else str(terms).strip()
    try:
        parse_selector(labels)
    except ValueError:
        raise _mistake(f"{place}.labels", f"is {labels!r}, which is no label selector like env=dev,tier!=db.") from None
    return Selector(
        labels,
        _supervisors(select.get("supervisors")),
        list(parsing.namespaces(f"campaign: {place}.namespaces", select.get("namespaces"))),
        list(parsing.cluster_names(f"campaign: {place}.clusters", select.get("clusters"))),
    )


def _supervisors(value: Any) -> list[str]:
    return list(words(list(map(as_word, value)) if isinstance(value, list) else value))


def _window(place: str, value: Any) -> Window:
    window = _mapping(place, value, ("from", "to", "zone"), "days", "supervisors")
    days = set()
    for word in words(window.get("days", _DAYS)):
        fitting = [number for number, day in enumerate(_DAYS) if len(word) > 2 and day.startswith(word.lower())]
        if not fitting:
            raise _mistake(f"{place}.days", f"has {word!r}. List the days one by one, like [sat, sun].")
        days.update(fitting)
    start, end = (_time_of_day(f"{place}.{key}", window[key]) for key in ("from", "to"))
    return Window(start, end, _zone(place, window["zone"]).key, sorted(days), _supervisors(window.get("supervisors")))


def _time_of_day(place: str, value: Any) -> int:
    if isinstance(value, int):
        raise _mistake(
            place,
            f'has arrived as the number {value}, since YAML reads a bare 22:00 as 1320. Put the time in quotes: "22:00".',
        )
    found = re.fullmatch(r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)(:00)?", str(value).strip())
    if not found:
        raise _mistake(place, f"is {str(value)!r}, which is no time of day like 22:00.")
    return int(found[1]) * 60 + int(found[2])


def _zone(place: str, value: Any) -> ZoneInfo:
    try:
        return ZoneInfo(str(value).strip())
    except (OSError, ValueError, ZoneInfoNotFoundError):
        hint = did_you_mean(str(value), zoneinfo.available_timezones()) or " Write it like Europe/Paris or UTC."
        raise _mistake(
            f"{place}.zone", f"is {str(value)!r}, which this machine does not know as a time zone.{hint}"
        ) from None


def _freeze(place: str, value: Any) -> list[int]:
    freeze = _mapping(place, value, ("from", "to", "zone"))
    zone, span = _zone(place, freeze["zone"]), []
    for key in ("from", "to"):
        text = str(freeze[key]).strip()
        try:
            moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        except ValueError:
            raise _mistake(
                f"{place}.{key}", f"is {text!r}, which is no date like 2027-03-26 or 2027-03-26 18:00."
            ) from None
        # The last day is frozen to its end.
        moment += timedelta(days=key == "to" and ":" not in text)
        span.append(int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp()))
    if span[0] >= span[1]:
        raise _mistake(place, "ends before it begins.")
    return span
