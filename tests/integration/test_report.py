"""The views of one report of 100 Supervisors, the page in headless Chromium."""

import copy
import json
from xml.etree import ElementTree

import pytest
from ansible_collections.vks.remediation.plugins.plugin_utils._views import summary, write_views
from lab.browser import chromium
from lab.in_process import run_module
from lab.programs import ROOT

pytestmark = pytest.mark.xdist_group("browser")
HOSTILE = "</pre><script>document.title='taken'</script><img src=//x.invalid> [a](https://x.invalid) `b` | @all {{ 7*7 }}\n# c\x1b\x00"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    run = run_module(
        "supervisor_info", folder, snapshot=str(ROOT / "samples/supervisor.snapshot.json.gz"), nameservers="10.0.0.53"
    )
    report = json.loads((folder / run["run_dir"] / "report.json").read_text())
    (broken,) = report["supervisors"]
    healthy = broken | {"findings": [], "clusters": [], "checks": dict.fromkeys(broken["checks"], "clear")}
    report["supervisors"] = [
        copy.deepcopy(broken if number % 4 == 3 else healthy) | {"name": f"site-{number:02}"} for number in range(100)
    ]
    report["supervisors"][50] |= {
        "status": "unreachable",
        "errors": ["No answer."],
        "checks": dict.fromkeys(broken["checks"], "unknown"),
    }
    finding = report["supervisors"][99]["findings"][0]
    finding |= {"summary": HOSTILE, "evidence": [HOSTILE], "id": HOSTILE}
    finding["steps"][0]["changes"][0]["old"] = HOSTILE
    report |= {"passed": False, "problems": ["site-50: No answer."], "ticket": HOSTILE}
    write_views(report, folder)
    (folder / "summary.txt").write_text(summary(report, folder))
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, folder):
    page, noise = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or noise.append(request.url))
    page.on("pageerror", noise.append)
    page.on("console", lambda message: noise.append(message.text))
    page.goto((folder / "report.html").as_uri())
    yield page
    page.close()
    assert noise == []


def test_the_page_opens_on_what_needs_attention(page):
    rows = page.locator(".grid tbody tr:visible")
    assert (rows.count(), rows.first.get_attribute("data-supervisor")) == (26, "site-50")
    assert rows.first.bounding_box()["y"] < 600
    assert page.get_by_text("74 Supervisors with nothing found").is_visible()


def test_a_grid_cell_leads_to_its_findings_with_their_writes_and_undo(page):
    page.locator('tr[data-supervisor="site-07"] button[data-check="duplicate_control_plane"]').click()
    shown = page.locator(".finding:visible")
    assert shown.count() == 1
    for text in (
        "/spec/controlPlaneRef/name: 'shop-cp-dup' → 'shop-cp'",
        "propagation Orphan",
        "Cannot be undone.",
        "kubectl edit",
    ):
        assert text in shown.inner_text()


def test_filters_combine_and_clear(page):
    everything = page.locator(".finding:visible").count()
    page.select_option("[name=outcome]", "needs_consent")
    assert page.locator(".finding:visible").count() == 25
    page.fill("[name=text]", "LEGACY site-03")
    assert page.inner_text("#shown") == f"1 of {everything}"
    page.get_by_role("button", name="Clear").click()
    page.wait_for_selector(f"#shown:has-text('{everything} of')")


def test_a_capacity_bar_shows_the_share(page):
    bar = page.get_by_role("img", name="10 of 13").first
    assert bar.locator("span").bounding_box()["width"] / bar.bounding_box()["width"] == pytest.approx(10 / 13, abs=0.02)


def test_printing_opens_the_findings_and_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (page.locator(".finding:not([open])").count(), page.locator("#filters").is_visible()) == (0, False)


def test_text_stays_text_in_every_view(page, folder):
    assert (page.title() != "taken", page.locator("img").count(), page.locator("script").count()) == (True, 0, 1)
    assert "<script>document.title" in page.inner_text("header")
    markdown = (folder / "report.md").read_text()
    assert r"\<script\>" in markdown
    assert not [part for part in ("<script>", " [a](", " @all", "\n# c", "\x1b", "https://x") if part in markdown]
    assert "\x1b" not in (folder / "summary.txt").read_text()


def test_junit_fails_open_blockers_and_marks_unknowns_as_errors(folder):
    root = ElementTree.parse(folder / "junit.xml").getroot()

    def verdicts(site):
        return {case.get("name"): [child.tag for child in case] for case in root.find(f"testsuite[@name='{site}']")}

    assert (verdicts("site-03")["stale_machinesets"], verdicts("site-03")["known_errors"]) == (
        ["failure"],
        ["system-out"],
    )
    assert not any(verdicts("site-00").values())
    assert {tags[0] for tags in verdicts("site-50").values()} == {"error"}
    assert int(root.get("failures")) == len(root.findall(".//failure"))


def test_markdown_has_each_findings_steps(folder):
    markdown = (folder / "report.md").read_text()
    assert "\n### duplicate_control_plane/team-a/shop\n\n**blocker, planned.** Cluster team-a/shop has 2" in markdown
    assert '\n   - /spec/controlPlaneRef/name: "shop-cp-dup" to "shop-cp"\n' in markdown
