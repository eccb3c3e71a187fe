import os
import signal
import uuid

import pytest

for variable in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "LOTCAST_DEBUG"):
    os.environ.pop(variable, None)
# The tests run side by side, so a training's second worker and threads would only cost start-up.
for variable in ("LOKY_MAX_CPU_COUNT", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The files with servers take longest, so they start first and the workers end together."""
    slow = {item.path for item in items if item.get_closest_marker("servers")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """The workspace of most tests: one pair of databases, and one Prefect server."""
    path = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOTCAST_HOME", str(path))
        patch.setenv("PREFECT_HOME", str(path / "prefect"))
        yield path


@pytest.fixture
def new_home(tmp_path, monkeypatch):
    """A workspace that does not exist yet."""
    monkeypatch.setenv("LOTCAST_HOME", str(tmp_path / "workspace"))
    return tmp_path / "workspace"


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def shared_prefect(shared_home, monkeypatch):
    """Commands report to this process's Prefect server, which spares each the start of its own."""
    from lotcast.operations.servers.ephemeral import ephemeral_server
    from lotcast.operations.workspace.home import Workspace

    server = ephemeral_server(Workspace(shared_home.resolve()))
    server.wait_until_ready()
    monkeypatch.setenv("PREFECT_API_URL", f"{server.url}/api")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", server.login)
