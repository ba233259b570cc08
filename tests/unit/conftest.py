import pytest
from ansible_collections.vks.remediation.plugins.module_utils._tasks import session
from lab.in_process import run_module
from lab.memory_api import MemoryApi


@pytest.fixture
def api(world, monkeypatch):
    memory = MemoryApi(world)
    monkeypatch.setattr(session, "Client", lambda *_arguments: memory)
    return memory


@pytest.fixture
def module(api, tmp_path):
    """Runs a module's task against the world in memory."""
    target = {"host": "127.0.0.1", "api_key": "token", "wait_timeout": 0, "guests": "off"}
    return lambda module_name, folder=tmp_path, **options: run_module(module_name, folder, **target | options)
