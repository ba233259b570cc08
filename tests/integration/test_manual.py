"""Types the manual's commands as a new user would: with the collection installed, outside the checkout."""

import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.vks.remediation.plugins.module_utils._options.catalog import INTERNAL, OPTIONS
from lab import campaigns
from lab.guest import Guest
from lab.incidents import fails, old_worker_leaves
from lab.playbooks import paste
from lab.programs import ROOT
from lab.releases import ready_guest, with_next_minor
from lab.rollout import Rollouts
from lab.stand_in import BLOCKED_DRAIN
from lab.vcenter import USER
from lab.world import World

BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")
MANUAL = {
    str(path.relative_to(ROOT).with_suffix("")): path.read_text()
    for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))
}
# These need an AWX, or are what runs the tests, or have a test of their own.
NOT_TYPED = ("make ", "pip install", "mkdir -p vks-dump", "   ansible-playbook awx/")
FOLLOWED = set(re.findall(r'\bfollow\(\s*"([\w/-]+)"', Path(__file__).read_text()))
TASK_PAGES = (
    "docs/stuck-now",
    "docs/upgrade-night",
    "docs/watch-a-fleet",
    "docs/offline",
    "docs/rules",
    "docs/campaigns",
)
# All that may differ between the output that a page shows and a run's.
VARYING = {
    "FOLDER/": r"/\S*/(?=vks-runs/|\.kube/)",
    "RUN": r"\b\d{8}-\d{6}-[0-9a-f]{6}\b",
    "TIME": r"\b\d{4}-\d\d-\d\dT[\d:.]+Z",
    "DURATION": r"\b\d+ (?:s|min|h|days)\b",
    "ADDRESS": r"https://[\d.]+:\d+",
}


def commands_of(language, body):
    if language != "sh" or body.startswith(NOT_TYPED[2:]):
        return []
    return [line for line in body.splitlines() if not line.startswith(NOT_TYPED)]


def commands_in(text):
    return [line for block in BLOCK.findall(text) for line in commands_of(*block)]


def outputs_in(text):
    """Each text block, with the command that is said to print it: the last one before it."""
    command, outputs = None, []
    for language, body in BLOCK.findall(text):
        if language == "sh":
            command = (commands_of(language, body) or [None])[-1]
        elif language == "text":
            outputs.append((command, body))
    return outputs


def is_excerpt(shown, printed):
    """A line ... stands for lines that are left out. All other lines must be there whole, and in their order."""
    for name, pattern in VARYING.items():
        shown, printed = re.sub(pattern, name, shown), re.sub(pattern, name, printed)
    lines = (r"(?:.*\n)+" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
    return bool(re.fullmatch("".join(lines), printed))


@pytest.mark.parametrize(
    ("shown", "fits"),
    [
        ("2 clusters\nstuck for 3 days\nReport: /home/ops/vks-runs/20270109-040000-abcdef/report.html", True),
        ("2 clusters\n...", True),
        ("...\nstuck for 5 h\n...", True),
        ("3 clusters\n...", False),
        ("2 clusters\nstuck for 5 h", False),
        ("2 clusters\nstuck\n...", False),
        ("2 clusters\n...\nstuck for 5 h\n...", False),
        ("...\nstuck for 5 h\n2 clusters\n...", False),
    ],
)
def test_what_counts_as_an_excerpt(shown, fits):
    printed = "2 clusters\nstuck for 5 h\nReport: /tmp/a/vks-runs/20260101-120000-012345/report.html\n"
    assert is_excerpt(shown, printed) == fits


def test_every_page_with_a_command_is_followed_here():
    assert {page for page, text in MANUAL.items() if commands_in(text)} == FOLLOWED | {"docs/install"}


def test_every_output_on_a_page_is_checked_here():
    for page, text in MANUAL.items():
        assert all(command and page in FOLLOWED for command, _shown in outputs_in(text)), page
        # Under another label, output would go unchecked.
        labels = {language for language, _body in BLOCK.findall(text)}
        assert labels <= {"sh", "text", "yaml", "toml", "python", "powershell", "jinja"}, page


@pytest.mark.parametrize("page", TASK_PAGES)
def test_a_task_page_shows_output_and_links_to_the_installation(page):
    assert outputs_in(MANUAL[page]) and "](install.md)" in MANUAL[page] and "pip install" not in MANUAL[page]


def test_the_reference_has_each_variable_once_and_nothing_private():
    listed = re.findall(r"(?m)^\| `vks_(\w+)`", MANUAL["docs/reference"])
    assert sorted(listed) == sorted(name for name, option in OPTIONS.items() if option.is_variable)
    assert f"`{INTERNAL}`" not in MANUAL["docs/reference"]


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
    from_git, *from_a_package = commands_in(MANUAL["docs/install"])
    for line in from_a_package if request.param == "package" else [from_git]:
        paste(home, line.replace("CLONE", str(ROOT)).replace("URL", f"file://{ROOT}")).succeeded()
    return {"ANSIBLE_COLLECTIONS_PATH": str(home / ".ansible/collections")}


ALSO_FROM_GIT = pytest.mark.parametrize("installed", ["package", "git"], indirect=True)
ALSO_FROM_GIT_IF_EXTENDED = pytest.mark.parametrize(
    "installed", ["package", pytest.param("git", marks=pytest.mark.extended)], indirect=True
)


@pytest.fixture
def follow(installed, labs, lab, world, tmp_path):
    """Gives the outcome of each command on the page, and checks the output that the page shows."""
    austin = labs("v1beta1")
    austin.load(World("v1beta1"), validate=False)
    first, second = lab.kubeconfig_data(name="paris"), austin.kubeconfig_data(name="austin")
    (tmp_path / ".kube").mkdir()
    merged = first | {key: first[key] + second[key] for key in ("clusters", "users", "contexts")}
    (tmp_path / ".kube/config").write_text(yaml.safe_dump(merged))
    (tmp_path / "fleet.yml").write_text("supervisors: {hosts: {paris: {vks_context: paris}}}")

    def go(page, with_a_target="", times=1, **environment):
        lab.load(world, validate=False)
        text, outcomes, folders = MANUAL[page], [], {"NAME": "paris"}
        for _language, body in BLOCK.findall(text):
            if name := re.match(r"# (\S+\.yml)\n", body):
                (tmp_path / name[1]).write_text(body)
        commands = commands_in(text) * times
        for line in commands:
            typed = re.sub(r"\b(RUN|APPLIED|NAME)\b", lambda found, known=folders: known[found[0]], line)
            typed += f" {with_a_target}" * ("vks_target_version" in line or "remediation.campaign" in line)
            outcomes.append(paste(tmp_path, typed, installed | environment))
            if folder := outcomes[-1].folder:
                folders |= {"RUN": folder.name} | ({"APPLIED": folder.name} if "vks_plan" in line else {})
        for command, shown in outputs_in(text):
            runs = [outcome for line, outcome in zip(commands, outcomes, strict=True) if line == command]
            # A page may leave out Ansible's own lines around the summary without saying so.
            printed = [*(each.output for each in runs), *("\n".join(each.summary) + "\n" for each in runs)]
            assert any(is_excerpt(shown, each) for each in printed), "\n".join(
                [f"{page} shows", shown, "but got", *printed]
            )
        return outcomes

    return go


def all_succeeded(outcomes):
    return [outcome.succeeded() for outcome in outcomes]


def stuck_on_a_stale_machineset(world):
    return Guest(world, "team-a", "shop").stale_set().halfway()


@ALSO_FROM_GIT_IF_EXTENDED
def test_an_upgrade_is_stuck_now(follow, lab, world, tmp_path):
    guest = stuck_on_a_stale_machineset(world)
    fails(
        old_worker_leaves(Guest(world, "team-b", "mail").halfway()), "Deleting", "DrainingNode", BLOCKED_DRAIN, "True"
    )
    plan, applied, scan, undo = follow("docs/stuck-now")
    all_succeeded([plan, applied, undo])
    assert "drain_blocked/team-b/mail" in scan.failed("blocker").output
    assert not lab.get(guest.stale) and list(undo.outcomes.values()) == ["needs_consent"]
    typed = commands_in(MANUAL["docs/stuck-now"])[1]
    assert plan.summary[-1].replace(str(plan.folder), "vks-runs/RUN").replace(str(tmp_path), "~").strip() == typed


@ALSO_FROM_GIT_IF_EXTENDED
def test_plan_an_upgrade_night(follow, lab, world):
    with_next_minor(world).remove(world.validator)
    ready_guest(world, "team-a", "shop"), ready_guest(world, "team-a", "staging")
    with Rollouts(lab):
        all_succeeded(follow("docs/upgrade-night", "-e vks_guests=off"))
    assert [name for _verb, _resource, name in lab.writes()] == ["staging", "shop"]


@ALSO_FROM_GIT_IF_EXTENDED
def test_watch_a_fleet(follow, world, tmp_path):
    stuck_on_a_stale_machineset(world)
    assert [night.code for night in follow("docs/watch-a-fleet", times=2)] == [2, 0]
    assert 'vks_supervisor_read{supervisor="austin"} 1' in (tmp_path / "textfiles/vks.prom").read_text()


@ALSO_FROM_GIT
def test_send_a_snapshot(follow, world):
    stuck_on_a_stale_machineset(world)
    assert list(all_succeeded(follow("docs/offline"))[-1].findings) == ["stale_machinesets/team-a/shop-np0-old"]


@ALSO_FROM_GIT_IF_EXTENDED
def test_extend_it(follow, lab, world):
    Guest(world, "team-a", "shop", control_plane=1).stale_set()
    scan, own_play = follow("docs/rules")
    assert "single_control_plane/team-a/shop" in scan.findings and "DEPRECATION" not in own_play.succeeded().output
    assert (lab.writes(), len(lab.writes(dry_run=True))) == ([], 1)


def test_the_readme(follow, world, tmp_path):
    stuck_on_a_stale_machineset(world)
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


def test_a_campaign(follow, lab, world):
    campaigns.forget(lab)
    campaigns.member(campaigns.with_two_minors(world), "dev", "staging")
    campaigns.member(world, "prod", "shop").stale_set()
    all_succeeded(follow("docs/campaigns", "-e vks_guests=off"))
    assert campaigns.started(lab) == ["staging"]
