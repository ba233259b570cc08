"""No upgrade starts without evidence that all before it are well. These look only at what the servers were sent."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from lab.guest import NEXT_VERSION
from lab.programs import ROOT
from lab.releases import NEXT_RELEASE, RELEASE_LABEL, offer, ready_guest, release_name, with_next_minor
from lab.rollout import Rollouts
from lab.server import eventually
from lab.web import Front
from lab.world import World, ago, annotate


@pytest.fixture
def fleet(labs, play, tmp_path):
    """paris has dev/shop, and austin has prod/shop."""
    with ExitStack() as stack:
        sites, hosts = {}, {}
        for name, namespace, generation in (("paris", "dev", "v1beta1"), ("austin", "prod", "v1beta2")):
            lab = labs(generation)
            world = with_next_minor(World.for_lab(lab))
            offer(world, "v1.37.0+vmware.1-vkr.1")
            world.new_class["metadata"]["labels"]["kubernetes.vmware.com/max-version-supported"] = "v1.37"
            cluster = ready_guest(world, namespace, "shop").cluster
            lab.load(world, validate=False)
            front = Front(lab)
            stack.callback(front.stop)
            sites[name] = SimpleNamespace(
                lab=lab, front=front, cluster=cluster, rollouts=stack.enter_context(Rollouts(lab))
            )
            hosts[name] = {"vks_kubeconfig": lab.kubeconfig(server=front.url)}
        (tmp_path / "fleet.yml").write_text(json.dumps({"supervisors": {"hosts": hosts}}))

        def upgrade(*arguments, playbook="upgrade", **variables):
            usual = {"vks_target_version": "v1.36", "vks_clusters": "dev/shop,prod/shop", "vks_guests": "off"}
            return play(
                playbook, "-i", "fleet.yml", *arguments, **({} if "vks_plan" in variables else usual) | variables
            )

        def upgraded():
            return [
                name for name, site in sites.items() if version_of(site) != site.cluster["spec"]["topology"]["version"]
            ]

        yield SimpleNamespace(**sites, upgrade=upgrade, upgraded=upgraded)


def version_of(site):
    return site.lab.get(site.cluster)["spec"]["topology"]["version"]


@pytest.mark.extended
def test_a_short_name_must_fit_one_cluster_of_the_whole_fleet(fleet):
    fleet.upgrade(vks_clusters="shop").failed("shop fits paris/dev/shop, austin/prod/shop")
    assert fleet.upgraded() == []
    fleet.upgrade(vks_clusters="austin/prod/shop").succeeded()
    assert fleet.upgraded() == ["austin"]


@pytest.mark.parametrize("unread", ["/", "/machines"])
def test_nothing_starts_while_the_canarys_supervisor_is_unread(fleet, unread):
    fleet.paris.rollouts.holds["shop"] = "start"
    fleet.upgrade(vks_wait_timeout=1)
    fleet.paris.front.fault = lambda request: 403 if unread in request.path else None
    fleet.upgrade().failed("cannot be read")
    assert fleet.upgraded() == ["paris"]


@pytest.mark.parametrize(
    "way",
    [
        "no plan",
        "plan, limited",
        *(pytest.param(each, marks=pytest.mark.extended) for each in ("plan", "plan, reordered", "plan, ignored")),
    ],
)
def test_nothing_starts_behind_a_canary_that_has_not_arrived(fleet, way):
    given = {} if way == "no plan" else {"vks_plan": str(fleet.upgrade("--check").succeeded().folder)}
    given |= {
        "plan, reordered": {"vks_clusters": "prod/shop,dev/shop"},
        "plan, ignored": {"vks_ignore": "*/dev/shop"},
    }.get(way, {})
    fleet.paris.lab.patch(fleet.paris.cluster, {"spec": {"paused": True}})
    if way == "plan, limited":
        fleet.upgrade("--limit", "austin", vks_clusters="prod/shop", **given).failed("has not arrived")
    else:
        fleet.upgrade(**given).failed("has not arrived")
    assert fleet.upgraded() == []


@pytest.mark.parametrize("how", ["include_role", "import_role"])
@pytest.mark.parametrize("chosen", ["paris", "austin"])
@pytest.mark.extended
def test_a_host_that_ansible_skips_is_not_touched(fleet, tmp_path, how, chosen):
    task = {how: {"name": "vks.remediation.cluster_upgrade"}, "when": f"inventory_hostname == '{chosen}'"}
    result = ["vks_cluster_upgrade is changed", "vks_cluster_upgrade.clusters[0].supervisor == inventory_hostname"]
    tasks = [task, {"assert": {"that": result}, "when": task["when"]}]
    (tmp_path / "own.yml").write_text(json.dumps([{"hosts": "supervisors", "gather_facts": False, "tasks": tasks}]))
    collections = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections")}
    fleet.upgrade(playbook="own.yml", env=collections, vks_clusters="*").succeeded()
    assert fleet.upgraded() == [chosen]


@pytest.mark.extended
def test_next_takes_no_second_minor_for_a_cluster_that_was_started_by_hand(fleet):
    site = fleet.paris
    site.rollouts.holds["shop"] = "start"
    site.lab.patch(
        site.cluster,
        {
            "metadata": {"labels": {RELEASE_LABEL: release_name(NEXT_RELEASE)}},
            "spec": {"topology": {"version": NEXT_VERSION}},
        },
    )
    fleet.upgrade(vks_target_version="next", vks_wait_timeout=1)
    site.rollouts.release(site.cluster)
    eventually(lambda: {machine["spec"]["version"] for machine in site.lab.list("Machine")} == {NEXT_VERSION})
    for _run in range(2):
        fleet.upgrade(vks_target_version="next").succeeded()
    assert version_of(site) == version_of(fleet.austin) == NEXT_VERSION


@pytest.mark.extended
def test_next_takes_no_second_minor_weeks_after_a_night_that_was_given_up(fleet):
    mark = {"metadata": {}}
    annotate(mark, "vks.remediation/taken-to-next", ago(days=20))
    fleet.paris.lab.patch(fleet.paris.cluster, mark)
    fleet.upgrade(vks_target_version="next").failed("Name the version")
    assert fleet.upgraded() == []


def test_no_wave_starts_on_a_login_that_will_not_last(fleet):
    lab = fleet.austin.lab
    short = {"vks_api_key": lab.token_for("remediator", 660), "vks_clusters": "prod/shop"}
    fleet.upgrade("--limit", "austin", **short).failed("The login expires")
    assert fleet.upgraded() == []
