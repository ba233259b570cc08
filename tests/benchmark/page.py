"""The page of a large fleet: its size, and what a search costs beside loading it."""

import statistics
import tempfile
import time
from pathlib import Path

from ansible_collections.vks.remediation.plugins.plugin_utils._report.files import write_views
from lab.browser import chromium
from lab.reports import fleet_report

from .measuring import Result

# From the keystroke to the next painted frame.
SEARCH = """async query => {
    const started = performance.now(), field = document.querySelector("[name=q]");
    field.value = query;
    field.dispatchEvent(new Event("input", {bubbles: true}));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - started) / 1000;
}"""


def results():
    report = fleet_report(50, copies=3, healthy=19)
    clusters, findings = (sum(len(entry[key]) for entry in report["supervisors"]) for key in ("clusters", "findings"))
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        write_views(report, Path(folder))
        path, page = Path(folder) / "report.html", browser.new_page()
        started = time.monotonic()
        page.goto(path.as_uri())
        loading, size = time.monotonic() - started, path.stat().st_size / 1e6
        searches = [page.evaluate(SEARCH, query) for query in ("m", "ma", "mai", "mail", "drain", "site-07", "")]
    print(f"\nA page of {clusters} clusters and {findings} findings loads in {loading:.2f} s.")
    print(f"A search takes {statistics.median(searches):.2f} s, and {max(searches):.2f} s at most.")
    yield Result("Size of that page, MB", size, 5)
    yield Result("Time of a search against loading the page", statistics.median(searches) / loading, 0.5)
