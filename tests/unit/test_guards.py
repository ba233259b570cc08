"""Each guard around a write, met alone. Without that guard, its test fails."""

import copy
import time

import pytest
from ansible_collections.vks.remediation.plugins.module_utils._util.errors import ApiError, Unreachable
from lab.guest import Guest
from lab.world import DELETED_RELEASE, name_of, terminate

DENIAL = ApiError(403, 'admission webhook "vks.vmware.com" denied the request: no')
DELETED = [("delete", "c-np0-old")]


@pytest.fixture
def stale(world):
    return Guest(world, "a", "c").stale_set()


def failing(when, error, times=1000):
    """Raises for the first so many requests that fit. The function's seen has all that did."""

    def fault(request):
        if when(request):
            fault.seen.append(request)
            if len(fault.seen) <= times:
                raise error

    fault.seen = []
    return fault


def is_write(request):
    return request.writes


def only(result):
    (finding,) = result["findings"]
    return finding


@pytest.mark.parametrize(("limit", "outcome", "writes"), [(1, "failed", 0), (2, "fixed", 2)])
def test_past_the_limit_on_deletions_none_is_made(stale, world, api, module, limit, outcome, writes):
    Guest(world, "a", "d").stale_set()
    result = module("stale_machinesets", max_deletions=limit)
    assert ([each["outcome"] for each in result["findings"]], len(api.writes)) == ([outcome] * 2, writes)


def test_under_awx_a_write_needs_a_backup_that_lasts(stale, api, module, monkeypatch, tmp_path):
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert ("throws this job's disk away" in module("stale_machinesets", output_dir=None)["msg"], api.writes) == (
        True,
        [],
    )


@pytest.mark.parametrize(
    ("verb", "right"), [("delete", "machinesets.cluster.x-k8s.io in a"), ("create", "secrets in kept")]
)
@pytest.mark.parametrize(("check_mode", "outcome"), [(True, "planned"), (False, "failed")])
def test_without_a_right_not_even_a_dry_run_is_sent(stale, api, module, verb, right, check_mode, outcome):
    api.forbidden_verbs.add(verb)
    api.before = failing(lambda request: request.method != "GET", DENIAL)
    finding = only(module("stale_machinesets", check_mode=check_mode, backup_namespace="kept"))
    assert (finding["outcome"], finding["missing_rights"], api.before.seen) == (outcome, [f"{verb} {right}"], [])


@pytest.mark.parametrize("readable_at_first", [False, True])
def test_a_gate_that_cannot_be_checked_is_closed(world, api, module, readable_at_first):
    Guest(world, "a", "c").duplicate()
    forbid = failing(lambda request: "/secrets" in request.path, ApiError(403, "forbidden"))
    api.after = lambda request: (request.dry_run or not readable_at_first) and setattr(api, "before", forbid)
    finding = only(module("duplicate_control_plane"))
    assert (finding["outcome"], "Unchecked gate" in finding["error"], api.writes) == ("failed", True, [])


@pytest.mark.parametrize(("status", "tries", "writes"), [(409, 2, DELETED), (400, 1, []), (403, 1, [])])
def test_only_a_write_that_may_yet_succeed_is_sent_again(stale, api, module, status, tries, writes):
    api.before = failing(is_write, ApiError(status, "no"), times=1)
    result = module("stale_machinesets")
    assert (len(api.before.seen), api.writes, bool(result["lacks"])) == (tries, writes, status == 403)


@pytest.mark.parametrize(("has_moved", "outcome"), [(True, "fixed"), (False, "manual")])
def test_an_invalid_patch_is_a_conflict_only_if_the_object_has_moved(world, api, module, has_moved, outcome):
    guest = Guest(world, "a", "c").halfway()
    refuse = failing(is_write, ApiError(422, "invalid"), times=1)

    def move_and_refuse(request):
        guest.cluster["metadata"]["resourceVersion"] += "1" * (request.writes and has_moved)
        refuse(request)

    api.before = move_and_refuse
    assert only(module("ip_capacity", no_surge=["a/c"]))["outcome"] == outcome


def test_a_refused_deletion_is_not_ours_when_another_makes_it(stale, world, api, module):
    def refuse_and_delete(request):
        if request.writes:
            world.remove(stale.stale)
            raise ApiError(400, "bad")

    api.before = refuse_and_delete
    assert not module("stale_machinesets")["changed"]


@pytest.mark.parametrize("moment", ["scan", "dry run"])
def test_what_another_deletes_first_gets_no_write(stale, world, api, module, moment):
    def delete_it(request):
        is_due = request.dry_run if moment == "dry run" else request.path.endswith("/c-np0-old")
        if is_due and stale.stale in world.objects:
            world.remove(stale.stale)

    setattr(api, "after" if moment == "dry run" else "before", delete_it)
    result = module("stale_machinesets")
    assert (result["findings"], result["failed"], api.writes) == ([], False, [])


def test_a_deletion_that_hangs_is_left_to_a_person(stale, api, module):
    api.after = lambda request: request.dry_run and terminate(stale.stale)
    finding = only(module("stale_machinesets"))
    assert (finding["outcome"], "held by finalizer" in finding["summary"], api.writes) == ("manual", True, [])


def test_a_rollout_that_does_not_go_on_is_a_note_and_no_failure(world, module):
    Guest(world, "a", "c").stale_set().current_set["spec"]["replicas"] = 0
    finding = only(module("stale_machinesets"))
    assert (finding["outcome"], "has not scaled up yet" in finding["next_steps"][-1]) == ("fixed", True)


def test_a_wait_that_may_not_read_ends_at_once(stale, api, module):
    api.before = failing(lambda _request: api.writes, ApiError(403, "forbidden"))
    error = only(module("stale_machinesets"))["error"]
    assert "Cannot get machinesets" in error and "timed out" not in error


def test_an_edit_that_is_reverted_while_it_settles_is_not_a_fix(world, api, module, monkeypatch):
    cluster = Guest(world, "a", "c").halfway().cluster
    spec = copy.deepcopy(cluster["spec"])
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds == 7 and cluster.update(spec=spec))
    finding = only(module("ip_capacity", no_surge=["a/c"], settle_seconds=7))
    assert (finding["outcome"], "did not last" in finding["error"]) == ("failed", True)


def test_a_fix_fails_if_what_had_to_survive_it_did_not(world, api, module):
    guest = Guest(world, "a", "c").duplicate()
    api.after = lambda request: request.writes and len(api.writes) == 5 and world.remove(guest.secrets[0])
    assert "Secret a/c-ca did not survive" in only(module("duplicate_control_plane"))["error"]


def test_a_fault_that_ends_after_the_mark_is_not_called_fixed(world, api, module):
    world.addon_release()
    api.after = lambda request: request.writes and world.kubernetes_release(DELETED_RELEASE)
    finding = only(module("orphan_addons"))
    assert (finding["outcome"], finding["severity"], [verb for verb, _name in api.writes]) == (
        "manual",
        "info",
        ["patch"],
    )


def test_a_fix_does_without_an_optional_write_whose_dry_run_is_denied(world, api, module):
    world.addon_release()
    api.before = failing(lambda request: request.method == "PATCH", DENIAL)
    finding = only(module("orphan_addons"))
    assert (finding["outcome"], [verb for verb, _name in api.writes]) == ("fixed", ["delete", "delete"])


def test_a_write_that_depends_on_an_earlier_one_may_be_denied_until_its_turn(world, api, module):
    release, _definition = world.addon_release()
    api.before = failing(
        lambda request: request.method == "DELETE" and "definitions" in request.path and release in world.objects,
        DENIAL,
    )
    assert (only(module("orphan_addons"))["outcome"], len(api.before.seen)) == ("fixed", 1)


@pytest.mark.parametrize(("moment", "outcome", "writes"), [("before", "failed", 0), ("after", "fixed", 2)])
def test_nothing_is_deleted_unless_its_backup_has_arrived(stale, api, module, moment, outcome, writes):
    setattr(api, moment, failing(lambda request: request.writes and request.method == "POST", Unreachable("cut")))
    assert (only(module("stale_machinesets", backup_namespace="kept"))["outcome"], len(api.writes)) == (outcome, writes)


@pytest.mark.parametrize("falls_ill", [False, True])
def test_a_node_stays_if_its_replacement_falls_ill_after_the_wait_for_it(world, api, module, falls_ill):
    Guest(world, "a", "c", workers=0).frozen_set()
    replacement = [obj for obj in world.objects if obj["kind"] == "Machine"][-1]
    dry_run_checks = []

    def at_the_backup(request):
        dry_run_checks.append(request.method == "DELETE" and "/machinesets/" in request.path)
        if falls_ill and any(dry_run_checks) and "/machines/" in request.path:
            replacement["status"] = {}

    api.after = at_the_backup
    finding = only(module("stale_machinesets", retire=["a/c"]))
    assert (bool(api.writes), "healthy node" in finding["error"]) == (not falls_ill, True)


def test_a_step_that_the_run_never_showed_is_not_taken(world, api, module):
    guest = Guest(world, "a", "c").stale_set()
    api.after = lambda request: request.dry_run and guest.stale["metadata"].update(uid="another")
    finding = only(module("stale_machinesets"))
    assert (finding["outcome"], "Run again" in finding["next_steps"][0], api.writes) == ("manual", True, [])


def test_lists_that_straddle_a_controllers_change_do_not_stop_a_fix_halfway(world, api, module):
    guest = Guest(world, "a", "c").duplicate()

    def replace_the_template_once(request):
        if api.writes and request.path.endswith("/vspheremachinetemplates") and name_of(guest.template) == "c-cp":
            guest.template["metadata"]["name"] = "c-cp-new"
            guest.control_plane["spec"]["machineTemplate"]["spec"]["infrastructureRef"]["name"] = "c-cp-new"

    api.before = replace_the_template_once
    assert (only(module("duplicate_control_plane"))["outcome"], name_of(guest.template)) == ("fixed", "c-cp-new")
