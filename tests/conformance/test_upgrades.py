"""upgrade.yml, and whether a verdict predicts what the controllers do."""

import re

import pytest
from lab.releases import BOUNDS, RELEASE_LABEL
from lab.world import name_of

from conformance.manifests import RELEASES, VERSIONS, cluster_class
from conformance.site import version_of

ONE_OF_EACH_API = ("v1.9", "v1.11")
LOWER, _OWN, TARGET, BEYOND = RELEASES


def upgrade(sites, *arguments, **variables):
    scope = {
        "vks_namespaces": [site.name for site in sites],
        "vks_target_version": 1.31,
        "vks_wait_timeout": 900,
        "vks_guests": "off",
    }
    return sites[0].run("upgrade", *arguments, **scope | variables)


def add_a_newer_class(site):
    newer = cluster_class(site.lab, site.name)[-1]
    newer["metadata"] |= {
        "name": "builtin-generic-v3.3.0",
        "labels": dict(zip(BOUNDS, ("v1.30", "v1.32"), strict=True)),
    }
    site.lab.create(newer)
    site.until(lambda: site.lab.get(newer).get("status", {}).get("observedGeneration"))


@pytest.mark.lines(*ONE_OF_EACH_API)
def test_five_clusters_go_to_the_next_minor_in_waves(site):
    sites = site.with_neighbours(4)
    add_a_newer_class(site)
    site.until(lambda: all(each.readiness()["verdict"] == "go" for each in sites))
    plan = upgrade(sites, "--check", vks_target_version="next", vks_waves="1,2").succeeded()
    assert "from builtin to builtin-generic-v3.3.0" in plan.output
    applied = upgrade(sites, vks_plan=str(plan.folder), vks_target_version="next").succeeded()

    events = re.findall(r"(?m)^\[localhost\] (\S+): .*(started|finished)", applied.output)
    assert [event for _path, event in events] == [
        "started",
        "finished",
        *["started", "started", "finished", "finished"] * 2,
    ]
    assert [path for path, event in events if event == "started"] == [each.path for each in sites]
    for each in sites:
        assert {version_of(machine) for machine in each.all("Machine")} == {VERSIONS[1]}
        assert (each.irreplaceable_now(), each.writes()) == (each.irreplaceable, [("patch", "clusters")])
        assert each.cluster["metadata"]["labels"][RELEASE_LABEL] == TARGET.replace("+", "---")
    assert "changed=0" in upgrade(sites, vks_target_version="next").succeeded().output


@pytest.mark.lines(*ONE_OF_EACH_API)
def test_a_stall_stops_the_waves_and_a_rerun_finishes(site):
    sites = stalling, unready, last = site.with_neighbours(2)
    unready.lab.delete(unready.all("VirtualMachineClass")[0])
    stalling.guest.run_workload("app", name_of(stalling.machines(leading=False)[0]))
    stalling.guest.protect("app")
    site.until(lambda: all(each.readiness()["verdict"] == "go" for each in (stalling, last)))
    # With its guest read, the stall is foreseen.
    assert stalling.is_no_go("default/app", guests="secret")

    stopped = upgrade(sites, vks_waves=1, vks_stuck_after=90).failed("disruption budget")
    finding = stopped.findings[f"cluster_upgrade/{stalling.path}"]
    assert finding["outcome"] == "failed" and "default/app" in " ".join(finding["evidence"]), finding
    assert (unready.writes(), last.writes()) == ([], [])

    stalling.guest.unprotect("app")
    rerun = upgrade(sites, vks_waves=1, vks_stuck_after=90).failed(f"1 cluster not upgraded: {unready.path}")
    assert [rerun.outcomes[f"cluster_upgrade/{each.path}"] for each in sites] == ["fixed", "manual", "fixed"]
    assert [each.writes() for each in sites] == [[("patch", "clusters")], [], [("patch", "clusters")]]
    assert {version_of(machine) for each in (stalling, last) for machine in each.all("Machine")} == {VERSIONS[1]}


def test_what_is_no_go_is_refused_or_stands_when_started_by_hand(site):
    site.create(workers=1)
    site.until(lambda: site.readiness()["verdict"] == "go")
    assert site.is_no_go("would skip a minor", BEYOND) and "cannot be increased" in site.start_by_hand(BEYOND)
    assert site.readiness(LOWER)["verdict"] == "done" and "cannot be decreased" in site.start_by_hand(LOWER)

    site.lab.patch(site.manifest, {"spec": {"paused": True}})
    assert site.is_no_go("paused") and not site.start_by_hand(TARGET)
    site.stays(lambda: site.all("KubeadmControlPlane")[0]["spec"]["version"] == VERSIONS[0], 15)
    with site.slow_workers():
        site.lab.patch(site.manifest, {"spec": {"paused": False}})
        site.until(lambda: len(site.machines(leading=False)) == 2)
        assert site.is_no_go("is unfinished", BEYOND) and site.start_by_hand(BEYOND)
    site.until(lambda: site.readiness()["verdict"] == "done")
    assert site.finish() == set()
