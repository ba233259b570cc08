"""A scenario mostly waits for controllers, so all those of one line run at once, each in its own namespace."""

import os
import shutil
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from conformance import builds
from conformance.site import Site
from conformance.supervisor import Supervisor

HERE = Path(__file__).parent
LINES = os.environ.get("LINE", "").split() or builds.LINES
AT_ONCE = int(os.environ.get("AT_ONCE") or 6)


def pytest_generate_tests(metafunc):
    """Mark a scenario with lines(...) where its fault can arise on some lines only."""
    marker = metafunc.definition.get_closest_marker("lines")
    # A scenario that fits none of the chosen lines gets None, and is left out of the run below.
    metafunc.parametrize(
        "line", [line for line in LINES if not marker or line in marker.args] or [None], scope="session"
    )


def pytest_collection_modifyitems(items):
    # pytest passes the tests of other folders too.
    others = [item for item in items if HERE not in item.path.parents]
    chosen = [item for line in LINES for item in _scenarios_of(line, items)]
    items[:] = others + chosen


def _scenarios_of(line, items):
    found = [item for item in items if HERE in item.path.parents and item.callspec.params["line"] == line]
    return sorted(found, key=lambda item: bool(item.get_closest_marker("alone")))


@pytest.fixture(scope="session")
def scenarios(request, line):
    """The future of each selected scenario of this line."""
    items = _scenarios_of(line, request.session.items)
    failures = request.session.testsfailed
    with Supervisor(line) as lab, ThreadPoolExecutor(AT_ONCE) as pool:
        futures = {}
        for number, item in enumerate(items):
            earlier = list(futures.values()) if item.get_closest_marker("alone") else []
            futures[item] = pool.submit(_play, item, Site(lab, f"site{number}"), earlier)
        yield futures
        if request.session.testsfailed > failures:
            kept = Path(tempfile.mkdtemp(prefix=f"vks-conformance-{line}-"))
            shutil.copytree(lab.folder, kept, ignore=shutil.ignore_patterns("etcd"), dirs_exist_ok=True)
            print(f"\nThe logs of {line} are in {kept}")


def _play(item, site, earlier):
    wait(earlier)
    try:
        item.function(site)
    except BaseException as error:
        error.add_note(site.describe())
        # pytest reports in its own order, which can be minutes later.
        (site.home / "failure.log").write_text("".join(traceback.format_exception(error)))
        raise
    finally:
        site.close()


@pytest.fixture
def site(request, scenarios):
    """Stands for the Site that the scenario has already been given."""
    return scenarios[request.node]


def pytest_pyfunc_call(pyfuncitem):
    pyfuncitem.funcargs["site"].result()
    return True
