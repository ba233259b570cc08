"""Types the manual's commands as a new user would: with the collection installed, outside the checkout."""

import re

import pytest
import yaml
from lab.guest import Guest
from lab.playbooks import paste
from lab.programs import ROOT
from lab.releases import ready_guest, with_next_minor
from lab.rollout import Rollouts
from lab.vcenter import USER
from lab.world import World

BLOCK = re.compile(r"(?ms)^ *```(\w+)\n(.*?)^ *```")
# These need an AWX, or are what runs the tests, or have a test of their own.
NOT_TYPED = ("make ", "pip install", "mkdir -p vks-dump", "   ansible-playbook awx/")
PAGES = (
    "README", "docs/stuck-now", "docs/upgrade-night", "docs/watch-a-fleet", "docs/offline", "docs/rules", "docs/safety",
    "docs/guests", "docs/vcenter", "docs/faults/stale-machinesets",
)  # fmt: skip


def commands_in(text):
    blocks = (body for language, body in BLOCK.findall(text) if language == "sh")
    return [
        line
        for body in blocks
        if not body.startswith(NOT_TYPED[2:])
        for line in body.splitlines()
        if not line.startswith(NOT_TYPED)
    ]


def test_every_page_with_a_command_is_followed_here():
    pages = [path for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")) if commands_in(path.read_text())]
    assert {str(path.relative_to(ROOT).with_suffix("")) for path in pages} == set(PAGES)


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert path.exists() and (not anchor or anchor in slugs), f"{page.name}: {target}#{anchor}"


@pytest.fixture(scope="module", params=["package"])
def installed(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    from_the_package = f"ansible-galaxy collection build {ROOT} && ansible-galaxy collection install *.tar.gz"
    paste(
        home, from_the_package if request.param == "package" else f"ansible-galaxy collection install git+file://{ROOT}"
    ).succeeded()
    return {"ANSIBLE_COLLECTIONS_PATH": str(home / ".ansible/collections")}


FIVE_JOBS = pytest.mark.parametrize("installed", ["package", "git"], indirect=True)


@pytest.fixture
def follow(installed, labs, lab, world, tmp_path):
    """Gives the outcome of each command on the page."""
    austin = labs("v1beta1")
    austin.load(World("v1beta1"), validate=False)
    first, second = lab.kubeconfig_data(name="paris"), austin.kubeconfig_data(name="austin")
    (tmp_path / ".kube").mkdir()
    merged = first | {key: first[key] + second[key] for key in ("clusters", "users", "contexts")}
    (tmp_path / ".kube/config").write_text(yaml.safe_dump(merged))
    (tmp_path / "fleet.yml").write_text("supervisors: {hosts: {paris: {vks_context: paris}}}")

    def go(page, with_a_target="", **environment):
        lab.load(world, validate=False)
        text, outcomes, folders = (ROOT / f"{page}.md").read_text(), [], {"NAME": "paris"}
        for _language, body in BLOCK.findall(text):
            if name := re.match(r"# (\S+\.yml)\n", body):
                (tmp_path / name[1]).write_text(body)
        for line in commands_in(text):
            typed = re.sub(r"\b(RUN|APPLIED|NAME)\b", lambda found, known=folders: known[found[0]], line)
            typed += f" {with_a_target}" * ("vks_target_version" in line)
            outcomes.append(paste(tmp_path, typed, installed | environment))
            if folder := outcomes[-1].folder:
                folders |= {"RUN": folder.name} | ({"APPLIED": folder.name} if "vks_plan" in line else {})
        return outcomes

    return go


def all_succeeded(outcomes):
    return [outcome.succeeded() for outcome in outcomes]


@FIVE_JOBS
def test_an_upgrade_is_stuck_now(follow, lab, world, tmp_path):
    guest = Guest(world, "a", "c").stale_set()
    plan, _applied, _scan, undo = all_succeeded(follow("docs/stuck-now"))
    assert not lab.get(guest.stale) and list(undo.outcomes.values()) == ["needs_consent"]
    typed = commands_in((ROOT / "docs/stuck-now.md").read_text())[1]
    assert plan.summary[-1].replace(str(plan.folder), "vks-runs/RUN").replace(str(tmp_path), "~").strip() == typed


@FIVE_JOBS
def test_plan_an_upgrade_night(follow, lab, world):
    with_next_minor(world).remove(world.validator)
    ready_guest(world, "team-a", "shop"), ready_guest(world, "team-a", "staging")
    with Rollouts(lab):
        all_succeeded(follow("docs/upgrade-night", "-e vks_guests=off"))
    assert [name for _verb, _resource, name in lab.writes()] == ["staging", "shop"]


@FIVE_JOBS
def test_watch_a_fleet(follow, world, tmp_path):
    Guest(world, "a", "c").stale_set()
    assert [follow("docs/watch-a-fleet")[0].code for _night in range(2)] == [2, 0]
    assert 'vks_supervisor_read{supervisor="austin"} 1' in (tmp_path / "textfiles/vks.prom").read_text()


@FIVE_JOBS
def test_send_a_snapshot(follow, world):
    Guest(world, "a", "c").stale_set()
    assert list(all_succeeded(follow("docs/offline"))[-1].findings) == ["stale_machinesets/a/c-np0-old"]


@FIVE_JOBS
def test_extend_it(follow, lab, world):
    Guest(world, "a", "c", control_plane=1).stale_set()
    scan, own_play = follow("docs/rules")
    assert "single_control_plane/a/c" in scan.findings and "DEPRECATION" not in own_play.succeeded().output
    assert (lab.writes(), len(lab.writes(dry_run=True))) == ([], 1)


def test_the_readme(follow, world, tmp_path):
    Guest(world, "a", "c").stale_set()
    for name in ("playbooks", "samples"):
        (tmp_path / name).symlink_to(ROOT / name)
    plan, sample = all_succeeded(follow("README"))
    assert "vks_plan=" in plan.summary[-1] and sample.findings


def test_plans_and_the_way_back(follow, lab, world):
    world.config["data"]["nameservers"] = ""
    assert list(all_succeeded(follow("docs/safety"))[-1].outcomes.values()) == ["planned"]
    assert lab.get(world.config)["data"]["nameservers"] == "192.0.2.53"


def test_retiring_a_set(follow, lab, world):
    guest = Guest(world, "team-a", "shop", workers=0).stale_set(machines=1)
    guest.pool["spec"]["replicas"] = 1
    all_succeeded(follow("docs/faults/stale-machinesets"))
    assert not lab.get(guest.stale)


def test_guests(follow, lab, front, tmp_path):
    front.accounts["ops:secret-one"] = lab.tokens["reader"]
    login = {
        "vks_host": front.url,
        "vks_ca_cert": str(lab.ca_file),
        "vks_username": "ops",
        "vks_password": "secret-one",
    }
    (tmp_path / "fleet.yml").write_text(yaml.safe_dump({"supervisors": {"hosts": {"paris": login}}}))
    assert all_succeeded(follow("docs/guests"))[0].supervisor["checks"]["guests"] == "clear"


def test_vcenter(follow, lab, world, front, vcenter, tmp_path):
    world.address_pool()
    front.accounts[f"{USER}:secret-one"] = lab.tokens["remediator"]
    vcenter.add("lyon", lab, front.url).add_network()
    (tmp_path / "vcenter-roots.pem").write_text(vcenter.ca_file.read_text())
    outcomes = follow("docs/vcenter", K8S_AUTH_USERNAME=USER, K8S_AUTH_PASSWORD="secret-one", **vcenter.environment)
    assert [list(each.outcomes.values()) for each in all_succeeded(outcomes)] == [[], ["planned"]]
