"""A Prefect or MLflow server as a child process. `server_process` is the child's side."""

import http.client
import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import suppress
from typing import Literal

from lotcast.core.processes import start_module, stop_process
from lotcast.operations.servers.guard import basic_header
from lotcast.operations.workspace.home import Workspace

Kind = Literal["prefect", "ephemeral", "mlflow"]

_START_SECONDS = 300
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def free_port(host: str, port: int = 0) -> int:
    """`port` if it can be bound, and any port for 0. Raises OSError otherwise."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as probe:
        return int(probe.getsockname()[1])


def new_login() -> str:
    """A `user:password` with a random password."""
    return f"lotcast:{secrets.token_urlsafe()}"


class Server:
    """A server process. It loads at once, but opens no port and touches no file until `listen`."""

    def __init__(self, kind: Kind, workspace: Workspace) -> None:
        self.kind, self._workspace = kind, workspace
        self.log = workspace.home / "logs" / f"{kind}.log"
        self.url = ""
        self.login: str | None = None
        # The user's settings for Prefect are meant for their own server and its database.
        env = {name: v for name, v in os.environ.items() if not name.upper().startswith("PREFECT_")}
        self._process = start_module(
            "lotcast.operations.servers.server_process",
            kind,
            os.getpid(),
            env=env | {"LOTCAST_HOME": str(workspace.home)},
            stdout=subprocess.DEVNULL,
        )

    def listen(self, host: str, port: int, logins: list[str]) -> None:
        self._workspace.folder("logs")
        local = _EVERYWHERE.get(host, host)
        self._address = f"[{local}]:{port}" if ":" in local else f"{local}:{port}"
        self.url, self.login = f"http://{self._address}", next(iter(logins), None)
        order = {"host": host, "port": port, "logins": logins, "log": str(self.log)}
        assert self._process.stdin is not None
        # A pipe, since other users can read a command line. A dead child shows in the wait.
        with suppress(OSError):
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            if not self.is_alive or time.monotonic() > deadline:
                raise ChildProcessError(f"The {self.kind} server did not start. See {self.log}.")
            time.sleep(0.02)

    def _answers(self) -> bool:
        connection = http.client.HTTPConnection(self._address, timeout=10)
        headers = {"Authorization": basic_header(self.login)} if self.login else {}
        try:
            path = "/health" if self.kind == "mlflow" else "/api/health"
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def stop(self) -> None:
        stop_process(self._process)
