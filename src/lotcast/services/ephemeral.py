"""A private Prefect server for the life of this process.

Prefect's own ephemeral mode starts the same server, but only once a flow is called, and open to
every local user and web page. This one starts while Lotcast loads, and asks for a password.
"""

import atexit
import gc
import http.client
import os
import secrets
import socket
import subprocess
import sys
import time
from functools import cache

from lotcast.processes import exit_with_parent
from lotcast.workspace import Workspace

_START_SECONDS = 180


class EphemeralServer:
    def __init__(self, workspace: Workspace) -> None:
        self.home = workspace.folder("prefect")
        self.auth = f"lotcast:{secrets.token_urlsafe()}"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/api"
        self._log = workspace.folder("logs") / "prefect-ephemeral.log"
        # Two servers must not migrate one database at once.
        self._starting = workspace.lock("prefect-start")
        self._starting.acquire()
        settings = {
            "PREFECT_HOME": str(self.home),
            "PREFECT_SERVER_API_AUTH_STRING": self.auth,
            "PREFECT_UI_ENABLED": "false",
            "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        }
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(self._port), str(os.getpid())],
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        atexit.register(self.stop)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        try:
            while not self._answers():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Prefect's server did not start. See {self._log}.")
                time.sleep(0.03)
        finally:
            self._starting.release()

    def _answers(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=5)
        try:
            connection.request("GET", "/api/health")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()


@cache
def ephemeral_server(workspace: Workspace) -> EphemeralServer:
    return EphemeralServer(workspace)


def _serve(port: int, parent: int) -> None:
    exit_with_parent(parent)
    # Nearly all that the imports allocate lives on, so collecting meanwhile is wasted time.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error", lifespan="on")


if __name__ == "__main__":
    _serve(int(sys.argv[1]), int(sys.argv[2]))
