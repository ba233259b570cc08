from contextlib import ExitStack
from functools import partial

import pytest
from lab.playbooks import run_playbook
from lab.schemas import GENERATIONS
from lab.server import Lab
from lab.vcenter import VCenter
from lab.web import Front
from lab.world import World


@pytest.fixture(scope="session")
def labs():
    """Gives an empty lab of that generation. Each is started once."""
    started = {}
    with ExitStack() as stack:

        def get(generation):
            if generation not in started:
                started[generation] = stack.enter_context(Lab(generation))
            started[generation].reset()
            return started[generation]

        yield get


@pytest.fixture
def generation():
    return "v1beta2"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "unit" and not item.get_closest_marker("extended"):
            item.add_marker("quick")


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("both_generations"):
        marks = {"v1beta1": pytest.mark.extended} | {marker.kwargs.get("quick"): pytest.mark.quick}
        metafunc.parametrize("generation", [pytest.param(each, marks=marks.get(each, ())) for each in GENERATIONS])


@pytest.fixture
def world(generation):
    return World(generation)


@pytest.fixture
def lab(labs, generation):
    return labs(generation)


@pytest.fixture
def front(lab):
    server = Front(lab)
    yield server
    server.stop()


@pytest.fixture
def vcenters(tmp_path):
    """Starts a fake vCenter. A request or a reply that the SDK's types do not allow fails the test."""
    started = []

    def start(*release):
        started.append(VCenter(tmp_path, *release))
        return started[-1]

    yield start
    for server in started:
        server.stop()
    assert not [mistake for server in started for mistake in server.mistakes]


@pytest.fixture
def vcenter(vcenters):
    return vcenters()


@pytest.fixture
def play(tmp_path):
    """Runs a playbook with no connection set."""
    return partial(run_playbook, tmp_path)


@pytest.fixture
def run(play, lab):
    """Runs a playbook against the lab, as the shipped remediating identity."""
    return partial(play, vks_kubeconfig=lab.kubeconfig(), vks_settle_seconds=0, vks_wait_timeout=20)
