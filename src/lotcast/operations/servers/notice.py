"""The file by which other commands find a running `lotcast up`."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from lotcast.operations.workspace.home import Workspace

_FILE = "up.json"


@dataclass(frozen=True)
class Notice:
    """How to reach the Prefect server of a running `lotcast up`."""

    #: None if `up` runs the schedules of an outside server.
    prefect_api: str | None
    #: Made up for this start. The user's own password is never written down.
    login: str | None


def _author(workspace: Workspace, pid: int | None = None) -> list[object]:
    """A copy of the workspace has another home, and a reused process id another command."""
    process = psutil.Process(pid)
    return [process.pid, process.cmdline(), str(workspace.home)]


@contextmanager
def posted(workspace: Workspace, notice: Notice) -> Iterator[None]:
    """Keep the notice in the workspace while the block runs."""
    path = workspace.home / _FILE
    # The login is for this user alone. On Windows the private folder sees to that.
    with tempfile.TemporaryDirectory(dir=workspace.home) as private:
        (partial := Path(private, _FILE)).touch(0o600)
        partial.write_text(json.dumps({"author": _author(workspace), "notice": asdict(notice)}))
        partial.replace(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def running_up(workspace: Workspace) -> Notice | None:
    """The workspace's notice, if the process that posted it still runs."""
    try:
        content = json.loads((workspace.home / _FILE).read_bytes())
        is_current = content["author"] == _author(workspace, content["author"][0])
    except (OSError, ValueError, psutil.Error):
        return None
    return Notice(**content["notice"]) if is_current else None
