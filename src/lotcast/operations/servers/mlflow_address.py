"""Where a link to MLflow's UI points. Links outlive the `lotcast up` that chose its port."""

from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from lotcast.core.files import atomic
from lotcast.operations.workspace.home import Workspace

#: On the workspace's own Prefect server, this path forwards to its MLflow server.
FORWARDED_PATH = "/mlflow/"
_FILE, _USUAL = "mlflow-address", "http://127.0.0.1:5000"


def remember_address(workspace: Workspace, address: str) -> None:
    """Note where the workspace's own MLflow server listens."""
    with atomic(workspace.home / _FILE) as partial:
        partial.write_text(address)


def last_address(workspace: Workspace) -> SplitResult:
    """Where the workspace's own MLflow server listens, last did, or most likely will."""
    with suppress(FileNotFoundError):
        return urlsplit((workspace.home / _FILE).read_text())
    return urlsplit(_USUAL)


def ui_address(uri: str) -> str | None:
    """The UI of a tracking URI, without any password. A database has none."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"
