"""Two Supervisors with clusters for a campaign, and its passes, through Ansible or in this process."""

import json
from functools import partial

from ansible_collections.vks.remediation.plugins.module_utils._clients.vcenter.logins import Logins
from ansible_collections.vks.remediation.plugins.module_utils._runs.folder import Run
from ansible_collections.vks.remediation.plugins.module_utils._runs.report import build_report, save_report
from ansible_collections.vks.remediation.plugins.module_utils._tasks.campaign.on_each_host import act_task, observe_task
from ansible_collections.vks.remediation.plugins.module_utils._tasks.campaign.once import Steps
from ansible_collections.vks.remediation.plugins.module_utils._tasks.session import Session

from lab.releases import offer, ready_guest, with_next_minor

LAST_RELEASE = "v1.37.0+vmware.1-vkr.1"
DEAD = 2**22 + 1


def with_two_minors(world):
    with_next_minor(world).remove(world.validator)
    offer(world, LAST_RELEASE)
    world.addon_release(LAST_RELEASE, "2.7.0+vmware.1-tkg.1")
    world.new_class["metadata"]["labels"]["kubernetes.vmware.com/max-version-supported"] = "v1.37"
    return world


def member(world, namespace, name, **labels):
    guest = ready_guest(world, namespace, name)
    guest.cluster["metadata"]["labels"] |= {"env": namespace} | labels
    return guest


def spec(supervisor="localhost", **more):
    stages = [{"name": name, "select": {"labels": f"env={name}"}} for name in ("dev", "prod")]
    return {
        "name": "q1",
        "target": "v1.36",
        "state": {"supervisor": supervisor, "namespace": "vks-remediation"},
        "stages": stages,
    } | more


def forget(lab):
    lab.call("DELETE", "/api/v1/namespaces/vks-remediation/configmaps?labelSelector=vks.remediation/campaign")


def started(lab):
    return [
        event["objectRef"]["name"]
        for event in lab.write_events()
        if event["objectRef"]["resource"] == "clusters" and event["responseStatus"]["code"] < 300
    ]


def phases(report):
    return {each["name"]: each["phase"] for each in report["campaign"]["clusters"]}


def one_pass(folder, hosts, campaign, check_mode=False, after=lambda _step: None, **options):
    """The playbook's steps but for the hooks. after may raise, as a kill would end it. Returns the report."""
    run = Run.start(str(folder), purpose="campaign", check_mode=check_mode, hosts=list(hosts))
    usual = {"guests": "off", "settle_seconds": 0, "wait_timeout": 20}
    own = {
        key: value
        for key, value in options.items()
        if key not in ("command", "plan") and (key, options.get("command")) != ("clusters", "skip")
    }

    def session_on(name):
        return Session(usual | own | hosts[name] | {"name": name}, check_mode, Logins(), run)

    def once(step, *arguments):
        # The process that it names has no life of its own, so a lock that it leaves is free at once.
        steps = Steps(run, session_on, "test", DEAD)
        steps.step(partial(getattr(steps, step), *arguments))
        after(step)
        return steps

    goes_on = once("open", {"campaign": campaign} | options, []).current.mode != "idle"
    for name in hosts:
        observe_task(session_on(name))
    if goes_on and once("decide").current.mode != "idle":
        for name in once("confirm").acting_hosts():
            act_task(session_on(name))
            after("act")
        once("save"), once("close")
    report = build_report(run)
    save_report(run, report)
    assert "Unexpected" not in json.dumps(report), (run.path / "run.log").read_text()
    return report
