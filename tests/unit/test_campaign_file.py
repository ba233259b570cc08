"""The file as people type it, and the calendar that follows from it."""

import json
import re
from dataclasses import asdict
from datetime import datetime

import pytest
import yaml
from ansible_collections.vks.remediation.plugins.module_utils._campaign.spec import Spec, Window, loosened
from ansible_collections.vks.remediation.plugins.module_utils._campaign.spec_file import read_spec
from ansible_collections.vks.remediation.plugins.module_utils._campaign.windows import Calendar
from ansible_collections.vks.remediation.plugins.module_utils._engine.registry import FIXES
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import Refusal

FILE = """
name: q1
target: 1.30
ticket: 0012345
state: {supervisor: Paris DC1, namespace: ops}
stages:
  - name: dev
    select: {labels: env=dev}
    soak: 24h
  - name: prod
    select: {labels: {env: prod}}
    approval: yes
    tolerate: 2
    windows:
      - {days: [Saturday], from: 22:00, to: 04:00, zone: Europe/Paris, supervisors: [Paris DC1]}
freezes:
  - {from: 2027-04-03, to: 2027-04-04, zone: Europe/Paris}
fixes: [stale_machinesets]
"""


def spec_in(tmp_path, text=FILE, encoding="utf-8"):
    (tmp_path / "q1.yml").write_bytes(text.encode(encoding))
    return read_spec(str(tmp_path / "q1.yml"), FIXES)[0]


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bare_times_and_numbers_mean_what_was_typed(tmp_path, encoding):
    spec = spec_in(tmp_path, FILE.replace("\n", "\r\n"), encoding)
    assert (spec.target, spec.ticket, spec.stages[1].select.labels) == ("v1.30", "0012345", "env=prod")
    assert spec.stages[1].windows == [Window(22 * 60, 4 * 60, "Europe/Paris", [5], ["Paris_DC1"])]
    assert spec.freezes == [[at("2027-04-03T00:00+02:00"), at("2027-04-05T00:00+02:00")]]
    assert spec == Spec.from_json(json.loads(json.dumps(asdict(spec))))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("soak:", "sock:", "stages[0] has the unknown key 'sock'. Did you mean soak?"),
        ("24h", "24", "stages[0].soak is 24, without a unit"),
        ("24h", "a day", "stages[0].soak is 'a day', which is no length of time"),
        ("04:00, zone: Europe/Paris", "04:00, zone: Europe/Pariss", "stages[1].windows[0].zone is 'Europe/Pariss'"),
        ("04:00, zone: Europe/Paris", "04:00", "stages[1].windows[0] lacks zone"),
        ("22:00", "2200", "stages[1].windows[0].from is '2200'"),
        ("[Saturday]", "[mon-fri]", "List the days one by one"),
        ("env=dev", "''", "stages[0].select has an empty labels"),
        ("env=dev", "'env:dev'", "stages[0].select.labels is 'env:dev'"),
        ("2027-04-04", "04/04/2027", "freezes[0].to is '04/04/2027'"),
        ("2027-04-04", "2027-04-01", "freezes[0] ends before it begins"),
        ("stale_machinesets", "stale_machineset", "Did you mean stale_machinesets?"),
        ("1.30", "next", "target must name the version"),
        ("yes", "maybe", "stages[1].approval is 'maybe'"),
        ("name: prod", "name: dev", "two stages of one name"),
        ("name: q1", "name: Q 1", "name is 'Q 1'"),
        ("    soak: 24h", "    soak: 24h\n    soak: 1h", "soak appears twice at line 10"),
        ("fixes:", "hooks: {on_event: gone.yml}\nfixes:", "Cannot read the file of hooks.on_event"),
        ("fixes:", "hooks: {on_event: q1.yml}\nfixes:", "no list of Ansible tasks"),
    ],
)
def test_a_mistake_is_one_message_with_its_place(tmp_path, right, wrong, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        spec_in(tmp_path, FILE.replace(right, wrong))


def test_a_time_that_ansible_has_made_a_number_is_refused():
    with pytest.raises(Refusal, match=r"windows\[0\].from has arrived as the number 1320"):
        read_spec(yaml.safe_load(FILE) | {"ticket": "1"}, FIXES)


@pytest.mark.parametrize(
    ("after", "hours", "first", "last"),
    [
        ("2027-03-20T12:00+01:00", 1, "2027-03-20T22:00+01:00", "2027-03-21T03:00+01:00"),
        # The night on which the clocks change, and then one that is frozen.
        ("2027-03-21T03:30+01:00", 1, "2027-03-27T22:00+01:00", "2027-03-28T03:00+02:00"),
        ("2027-03-28T03:30+02:00", 1, "2027-04-10T22:00+02:00", "2027-04-11T03:00+02:00"),
        # An upgrade that is longer than the window starts early in it.
        ("2027-03-20T12:00+01:00", 9, "2027-03-20T22:00+01:00", "2027-03-20T23:30+01:00"),
    ],
)
def test_the_next_opening(tmp_path, after, hours, first, last):
    assert Calendar(spec_in(tmp_path)).opening(1, "Paris DC1", at(after), hours * 3600) == (at(first), at(last))


@pytest.mark.parametrize(
    ("old", "new", "looser"),
    [
        ("24h", "12h", "soak of the stage dev"),
        ("24h", "48h", None),
        ("to: 04:00", "to: 05:00", "windows of the stage prod"),
        ("to: 04:00", "to: 03:00", None),
        ("tolerate: 2", "tolerate: 3", "tolerate of the stage prod"),
        ("approval: yes", "approval: no", "approval of the stage prod"),
        ("soak: 24h", "soak: 24h\n    waves: [5]", "waves of the stage dev"),
        ("2027-04-04", "2027-04-03", "freezes"),
        ("2027-04-04", "2027-04-09", None),
        ("[stale_machinesets]", "[stale_machinesets, orphan_addons]", "fixes"),
        ("[stale_machinesets]", "[]", None),
        ("1.30", "1.31", "target"),
    ],
)
def test_what_is_looser(tmp_path, old, new, looser):
    assert list(loosened(spec_in(tmp_path), spec_in(tmp_path, FILE.replace(old, new)))) == [looser] * bool(looser)
