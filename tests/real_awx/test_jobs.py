import json
import re
import threading

from lab import campaigns
from lab.guest import Guest
from lab.releases import ready_guest, with_next_minor
from lab.rollout import Rollouts
from lab.server import eventually, free_port
from lab.vcenter import USER

from real_awx.controller import wait_for
from real_awx.organization import PASSWORD

WORKFLOW = "VKS remediation"
PARIS = "Paris DC1"


def break_both(sites, *names):
    for site in sites.values():
        for name in names or ("shop",):
            Guest(site.world, "007", name).stale_set()
        site.load()


def approved(fleet, workflow_job, identifier="apply"):
    fleet.awx.post(fleet.approval(workflow_job))
    job = fleet.awx.ended(fleet.step(workflow_job, identifier))
    fleet.awx.ended(workflow_job)
    return job


def test_one_user_launches_and_another_approves(fleet, sites, awx):
    break_both(sites, "shop", "shielded")
    down = {"down": {"vks_host": f"127.0.0.1:{free_port()}"}}
    fleet.set_hosts(fleet.hosts | down, vks_settle_seconds=0, vks_ignore=["stale_machinesets/007/shielded"])
    workflow, plan_template = fleet.get("workflow_job_templates", WORKFLOW), fleet.get("job_templates", "VKS plan")
    launcher = fleet.user((workflow, "execute"), (plan_template, "read"))
    approver = fleet.user((workflow, "approval"), (plan_template, "read"))
    assert approver.request("POST", workflow["related"]["launch"], {}).status == 403
    assert (
        launcher.request("POST", workflow["related"]["launch"], {"extra_vars": {"vks_require_plan": False}}).status
        == 400
    )

    started = fleet.launch(WORKFLOW, by=launcher, ignore="", clusters="", ticket="#0012345", max_deletions=50)
    plan = approver.ended(fleet.step(started, "plan")).was("failed")
    assert plan.hosts == {PARIS: (False, True), "austin": (False, True), "down": (True, False)}
    assert 'approve the next step of "VKS remediation"' in plan.output and "report.html" not in plan.output
    assert launcher.request("POST", fleet.approval(started)).status == 403
    assert [site.writes() for site in sites.values()] == [[], []]

    approver.post(fleet.approval(started))
    apply = awx.ended(fleet.step(started, "apply")).was("failed")
    assert apply.hosts == plan.hosts, apply.output
    assert [site.writes() for site in sites.values()] == [["shop-np0-old"]] * 2
    again = awx.ended(awx.post(apply.data["related"]["relaunch"], hosts="failed"))
    assert again.hosts == {"down": (True, False)}


def test_an_answer_does_not_lift_the_inventorys_limit(fleet, sites):
    break_both(sites)
    fleet.set_hosts(fleet.hosts, vks_max_deletions=0)
    started = fleet.launch(WORKFLOW, max_deletions=50)
    assert "vks_max_deletions" in fleet.awx.ended(fleet.step(started, "plan")).was("failed").output
    approved(fleet, started)
    assert [site.writes() for site in sites.values()] == [[], []]


def test_one_approval_covers_two_slices(fleet, sites, awx):
    break_both(sites)
    fleet.change("VKS plan", job_slice_count=2)
    fleet.change("VKS apply", job_slice_count=2)
    refused = approved(fleet, fleet.launch(WORKFLOW)).was("failed")
    assert (len(refused.parts), "one slice of the fleet" in refused.output) == (2, True)
    assert [site.writes() for site in sites.values()] == [[], []]
    approved(fleet, fleet.launch(WORKFLOW, serial="100%")).was("successful")
    assert [site.writes() for site in sites.values()] == [["shop-np0-old"]] * 2


def test_a_missing_slice_fails_the_apply(fleet, sites, awx):
    break_both(sites)
    fleet.change("VKS plan", job_slice_count=2)
    asked, go_on = threading.Event(), threading.Event()
    sites["austin"].front.after = lambda _request: (asked.set(), go_on.wait(300))
    started = fleet.launch(WORKFLOW)
    assert asked.wait(300)
    plans = {"job_template": fleet.get("job_templates", "VKS plan")["id"], "status": "running"}
    # Hosts go to slices in the order of their names, which depends on the database's collation.
    number = [host["name"] for host in awx.all(fleet.inventory["related"]["hosts"], order_by="name")].index(
        "austin"
    ) + 1
    awx.post(awx.one("jobs", job_slice_number=number, **plans)["related"]["cancel"])
    wait_for(lambda: not awx.all("jobs", job_slice_number=number, **plans))
    go_on.set()
    assert "a slice is missing" in approved(fleet, started).was("failed").output
    assert [site.writes() for site in sites.values()] == [[], []]

    assert len(awx.ended(fleet.step(started := fleet.launch(WORKFLOW), "plan")).was("successful").parts) == 2
    assert approved(fleet, started).was("successful").hosts == {PARIS: (False, True), "austin": (False, True)}


def test_the_second_night_passes_and_a_new_blocker_fails_the_third(fleet, sites):
    break_both(sites)
    fleet.run("VKS nightly").was("failed")
    assert fleet.run("VKS nightly").was("successful").data["artifacts"]["vks_result"]["totals"]["blockers"] == 2
    fleet.change("VKS nightly", job_slice_count=2)
    Guest(sites["austin"].world, "007", "late").stale_set()
    sites["austin"].load()
    third = fleet.run("VKS nightly").was("failed")
    assert sorted(job.data["artifacts"]["vks_result"]["new"] for job in third.parts) == [
        [],
        ["austin: stale_machinesets/007/late-np0-old"],
    ]
    fleet.run("VKS nightly").was("successful")


def test_all_clusters_are_upgraded(fleet, sites):
    paris, austin = sites.values()
    with_next_minor(paris.world), with_next_minor(austin.world)
    ready_guest(austin.world, "a", "shop"), ready_guest(austin.world, "a", "search")
    paris.load(), austin.load()
    answers = {
        "target_version": "1.36",
        "clusters": "*/*",
        "guests": "none",
        "start_until": "2999-01-01T04:00:00+01:00",
    }
    fleet.change("VKS readiness", job_slice_count=2)
    assert "one slice of the fleet" in fleet.run("VKS readiness", **answers).was("failed").output
    fleet.change("VKS readiness", job_slice_count=1)
    with Rollouts(austin.lab):
        upgrade = approved(fleet, fleet.launch("VKS upgrade night", **answers), "upgrade").was("successful")
    assert upgrade.hosts == {PARIS: (False, False), "austin": (False, True)}
    assert sorted(austin.writes()) == ["search", "shop"]


def test_a_cancelled_apply_is_restored(fleet, sites, awx):
    paris, written, go_on = sites[PARIS], threading.Event(), threading.Event()
    paris.world.config["data"]["nameservers"] = ""
    for site in sites.values():
        site.load()
    paris.front.after = lambda request: (
        request.writes and "/configmaps/" in request.path and (written.set(), go_on.wait(300))
    )
    started = fleet.launch(WORKFLOW, nameservers="10.0.0.53")
    awx.post(fleet.approval(started))
    assert written.wait(300)
    awx.post(f"{fleet.step(started, 'apply')['url']}cancel/")
    cancelled = awx.ended(fleet.step(started, "apply")).was("canceled")
    go_on.set()
    run_id = re.search(r"Run (\S+) starts", cancelled.output)[1]
    assert paris.lab.get(paris.world.config)["data"]["nameservers"] == "10.0.0.53"

    assert run_id in fleet.run("VKS restore", restore_from="20270101-000000-abcdef").was("failed").output
    fleet.run("VKS restore", restore_from=run_id, fields={"job_type": "run"}).was("successful")
    assert paris.lab.get(paris.world.config)["data"]["nameservers"] == ""


def test_the_fleet_from_a_verified_vcenter(fleet, sites, source, awx, vcenter):
    paris = sites[PARIS]
    Guest(paris.world, "a", "shop").stale_set()
    paris.load()
    vcenter.add("lyon", paris.lab, paris.front.url).add_network()
    given = vcenter.environment
    login = fleet.credential(
        "vCenter", "vmware", host=given["VMWARE_HOST"], username=USER, password=given["VMWARE_PASSWORD"]
    )
    plugin = "plugin: vks.remediation.vcenter\nca_cert: {}\n"
    source.add(
        {
            "roots.pem": vcenter.ca_file.read_text(), "other.pem": sites["austin"].lab.ca_file.read_text(),
            "fleet.vcenter.yml": plugin.format("roots.pem"), "wrong.vcenter.yml": plugin.format("other.pem"),
        }
    )  # fmt: skip
    project, inventory = fleet.get("projects", "VKS remediation"), fleet.make("inventories", "From vCenter")
    awx.ended(awx.post(project["related"]["update"])).was("successful")

    def sync(name):
        fields = {"source": "scm", "source_project": project["id"], "source_path": name, "credential": login["id"]}
        made = awx.post("inventory_sources", name=name, inventory=inventory["id"], **fields)
        return awx.ended(awx.post(made["related"]["update"]))

    assert "certificate" in sync("wrong.vcenter.yml").was("failed").output and vcenter.requests == []
    sync("fleet.vcenter.yml").was("successful")
    assert json.loads(awx.one(inventory["related"]["hosts"])["variables"])["vks_vcenter_validate_certs"] is True
    fleet.set_up(vks_awx_inventory="From vCenter", vks_awx_vcenter_credential="vCenter")
    try:
        plan = fleet.run("VKS plan").was("successful")
    finally:
        fleet.set_up(vks_awx_inventory="Fleet")
    assert plan.hosts == {"lyon": (False, True)} and "not verified" not in plan.output and PASSWORD not in plan.output


def test_a_campaign_is_approved_once_and_runs_from_a_schedule(fleet, sites, awx):
    for site, stage in zip(sites.values(), ("dev", "prod"), strict=True):
        campaigns.forget(site.lab)
        campaigns.member(campaigns.with_two_minors(site.world), stage, "shop")
        site.load()
    spec = campaigns.spec(PARIS)
    spec["stages"][1]["approval"] = True
    fleet.set_hosts(fleet.hosts, vks_campaign=spec, vks_guests="none")
    template = fleet.get("job_templates", "VKS campaign pass")

    def passes_until(text):
        def found():
            jobs = awx.all(template["related"]["jobs"], status="successful", launch_type="scheduled")
            return any(text in awx.ended(job).output for job in jobs[-2:])

        eventually(found, 600, 5)

    with Rollouts(sites[PARIS].lab), Rollouts(sites["austin"].lab):
        assert (
            "It is running"
            in approved(fleet, fleet.launch("VKS campaign", command="start"), "start").was("successful").output
        )
        fleet.set_up(vks_awx_pass_minutes=1)
        passes_until('To approve the stage that waits, launch "VKS campaign command"')
        assert [campaigns.started(site.lab) for site in sites.values()] == [["shop"], []]
        fleet.run("VKS campaign command", command="approve").was("successful")
        passes_until("It is done: 2 of 2 clusters")
        fleet.set_up(vks_awx_pass_minutes=0)
    assert [campaigns.started(site.lab) for site in sites.values()] == [["shop"], ["shop"]]
