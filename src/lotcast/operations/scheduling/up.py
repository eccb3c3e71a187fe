"""`lotcast up`: the two servers and the schedule runner, started and stopped together."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from filelock import Timeout

from lotcast.core.errors import UserError
from lotcast.operations.servers.connection import PrefectConnection, outside_url
from lotcast.operations.servers.guard import is_loopback
from lotcast.operations.servers.notice import Notice, posted
from lotcast.operations.servers.server import Kind, Server, free_port, new_login
from lotcast.operations.workspace.health import diagnose
from lotcast.operations.workspace.home import Workspace

_USUAL_PORTS = {"prefect": 4200, "mlflow": 5000}
_POLL_SECONDS = 3
_SHORTEST_PASSWORD = 12


def _logins(host: str) -> list[str]:
    password = os.environ.get("LOTCAST_PASSWORD", "")
    if not is_loopback(host) and len(password) < _SHORTEST_PASSWORD:
        raise UserError(
            f"On {host} anyone in the network could start runs and replace models. Set "
            f"LOTCAST_PASSWORD to at least {_SHORTEST_PASSWORD} characters, or leave out --host."
        )
    return [new_login(), f"lotcast:{password}"] if password else []


def _port(kind: Kind, host: str, wanted: int | None) -> int:
    """With no wish, the usual port, or any other if that is taken or reserved."""
    if wanted is None:
        with suppress(OSError):
            return free_port(host, _USUAL_PORTS[kind])
    try:
        return free_port(host, wanted or 0)
    except OSError as error:
        raise UserError(
            f"Cannot listen: {error.strerror}. Choose another --{kind}-port or --host."
        ) from None


class Up(ExitStack):
    """Runs the schedules, and each of the two servers unless the environment names one."""

    def __init__(self, workspace: Workspace, report: Callable[[str], None]) -> None:
        super().__init__()
        self._workspace, self._report = workspace, report
        self._servers: dict[Kind, Server] = {}

    def start(self, host: str, prefect_port: int | None, mlflow_port: int | None) -> dict[str, str]:
        """Start the servers, and return their addresses once they answer."""
        workspace, logins = self._workspace, _logins(host)
        if prefect_port and prefect_port == mlflow_port:
            raise UserError("Give --prefect-port and --mlflow-port different numbers.")
        try:
            self.enter_context(workspace.lock("up").acquire(blocking=False))
        except Timeout:
            raise UserError(f"`lotcast up` is running on {workspace.home} already.") from None
        workspace.require_space()
        if outside_url() is None:
            self._start_server("prefect", host, prefect_port, logins)
        if workspace.outside_tracking_uri is None:
            self._start_server("mlflow", host, mlflow_port, logins)
        else:
            from lotcast.operations.tracking.store import client

            client()
        from lotcast.operations.scheduling.runner import Runner

        for server in self._servers.values():
            server.wait_until_ready()
        prefect = self._servers.get("prefect")
        notice = Notice(f"{prefect.url}/api", prefect.login) if prefect else Notice(None, None)
        self.enter_context(posted(workspace, notice))
        self.enter_context(PrefectConnection(workspace).open())
        self._runner = Runner(workspace, self._report)
        self.callback(self._runner.stop)
        self._runner.close_orphans()
        return {
            "prefect": self._address("prefect", outside_url()).removesuffix("/api"),
            "mlflow": self._address("mlflow", workspace.outside_tracking_uri),
        }

    def _start_server(self, kind: Kind, host: str, wanted: int | None, logins: list[str]) -> None:
        port = _port(kind, host, wanted)
        server = self._servers[kind] = Server(kind, self._workspace)
        self.callback(server.stop)
        server.listen(host, port, logins)

    def _address(self, kind: Kind, outside: str | None) -> str:
        if outside is None:
            return self._servers[kind].url
        from lotcast.tables import describe_source

        return describe_source(outside)

    def run_schedules(self) -> None:
        """Run due jobs until interrupted, or until a server dies and all must be restarted."""
        from lotcast.operations.faults import is_transient

        was_reached = True
        while True:
            for server in self._servers.values():
                if not server.is_alive:
                    raise ChildProcessError(f"The {server.kind} server stopped. See {server.log}.")
            try:
                self._runner.poll()
                was_reached = True
            except Exception as error:
                # A schedule may be removed in the middle of a poll, and the rest must go on.
                if was_reached:
                    why = "Prefect's server does not answer" if is_transient(error) else repr(error)
                    cause = diagnose(self._workspace) or f"{why}."
                    self._report(f"Cannot look for due runs: {cause} Still trying.")
                was_reached = False
            time.sleep(_POLL_SECONDS)
