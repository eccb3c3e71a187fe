"""The process of one server: `python -m lotcast.operations.servers.server_process KIND PARENT`."""

import gc
import importlib
import json
import os
import signal
import sys
import warnings
from pathlib import Path

from lotcast.core.processes import accept_stop, exit_with_parent
from lotcast.operations.servers.guard import Guard
from lotcast.operations.workspace.home import Workspace


def _serve(kind: str, parent: int) -> None:
    exit_with_parent(parent)
    # Nearly all that the imports allocate lives on, so collecting meanwhile is wasted time.
    gc.disable()
    import uvicorn

    workspace = Workspace.current()
    # Prefect obeys a .env, prefect.toml or pyproject.toml in the working directory. Here is none.
    os.chdir(Path(__file__).parent)
    name = "tracking.mlflow_app" if kind == "mlflow" else "servers.prefect_app"
    module = importlib.import_module(f"lotcast.operations.{name}")
    # Standard error is still the user's terminal, and the workspace may not exist yet.
    with warnings.catch_warnings(action="ignore"):
        module.load(workspace, kind)
    if not (line := sys.stdin.readline()):
        return
    order = json.loads(line)
    accept_stop()
    with Path(order["log"]).open("a") as log:
        os.dup2(log.fileno(), 2)
    app = Guard(module.create(workspace, kind), order["logins"])
    gc.freeze()
    gc.enable()
    # Uvicorn shuts down in order and then raises the signal again, which skips Python's teardown.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    uvicorn.run(
        app,
        host=order["host"],
        port=order["port"],
        log_level="error",
        lifespan="on",
        timeout_graceful_shutdown=3,
    )


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
