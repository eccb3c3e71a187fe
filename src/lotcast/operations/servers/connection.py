"""Find the Prefect server that a command's flow reports to."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lotcast.core import private_api
from lotcast.core.errors import UserError
from lotcast.core.resources import require_address_space
from lotcast.operations.servers.ephemeral import ephemeral_server, loading_server
from lotcast.operations.servers.notice import running_up
from lotcast.operations.workspace.health import explaining_faults
from lotcast.operations.workspace.home import Workspace

_ANSWER_SECONDS = 10
#: A small training maps up to 1.1 GB in one process.
_FLOW_ADDRESS_SPACE = 1.3e9


def is_inside_flow() -> bool:
    """Whether a Prefect flow or task is the caller. It does not import Prefect."""
    context = sys.modules.get("prefect.context")
    return context is not None and bool(
        context.FlowRunContext.get() or context.TaskRunContext.get()
    )


def outside_url() -> str | None:
    """The address of the user's own Prefect server, if one is set."""
    return os.environ.get("PREFECT_API_URL") or None


def _silence_console() -> None:
    """Prefect reads these when it is first imported."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")


def warm_up() -> None:
    """Let the ephemeral server load while the input is checked, which leaves a core idle."""
    if is_inside_flow():
        return
    require_address_space(_FLOW_ADDRESS_SPACE)
    _silence_console()
    workspace = Workspace.current()
    if not (outside_url() or _up_address(workspace)):
        loading_server(workspace)


def _up_address(workspace: Workspace) -> tuple[str, str | None] | None:
    notice = running_up(workspace)
    return (notice.prefect_api, notice.login) if notice and notice.prefect_api else None


class PrefectConnection:
    """Create it early, so that a server can start during other work. Run flows in `open`.

    The server is the first of: the calling flow's, PREFECT_API_URL, `lotcast up`, an ephemeral one.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._server = self._address = None
        if is_inside_flow():
            return
        _silence_console()
        require_address_space(_FLOW_ADDRESS_SPACE)
        workspace.require_space()
        if outside_url() is None:
            self._address = _up_address(workspace)
            if self._address is None:
                self._server = ephemeral_server(workspace)
                self._address = (f"{self._server.url}/api", self._server.login)

    @contextmanager
    def open(self) -> Iterator[None]:
        if is_inside_flow():
            yield
            return
        import httpx
        from prefect import settings

        chosen: dict[Any, Any] = {settings.PREFECT_API_URL: outside_url()}
        if self._address is not None:
            _bypass_proxies(self._address[0])
            chosen = {
                settings.PREFECT_HOME: self._workspace.prefect_home,
                settings.PREFECT_API_URL: self._address[0],
                settings.PREFECT_API_AUTH_STRING: self._address[1],
                settings.PREFECT_API_KEY: None,
                settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
            }
        # Two retries take about 6 s for each request, where Prefect's five take over a minute.
        patience: dict[Any, Any] = {settings.PREFECT_CLIENT_MAX_RETRIES: 2}
        with (
            explaining_faults(),
            settings.temporary_settings(chosen, set_defaults=patience),
        ):
            if self._server is not None:
                self._server.wait_until_ready()
            elif self._address is None:
                _check_outside_server()
            try:
                with private_api.prefect_delivery():
                    yield
            except httpx.TransportError as error:
                raise ConnectionError(
                    "Lost the Prefect server on the way. A training may have finished all the "
                    "same: see `lotcast runs NAME`."
                ) from error


def _bypass_proxies(url: str) -> None:
    """A plant's proxy cannot reach this machine's loopback, and must not see the password."""
    from urllib.parse import urlsplit

    host = str(urlsplit(url).hostname)
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if listed != "*" and host not in listed.split(","):
        os.environ["no_proxy"] = f"{listed},{host}".lstrip(",")


def _check_outside_server() -> None:
    import httpx
    from prefect import get_client, settings

    from lotcast.tables import describe_source

    server = f"the Prefect server at {describe_source(str(outside_url()))}"
    at_once: dict[Any, Any] = {
        settings.PREFECT_CLIENT_MAX_RETRIES: 0,
        settings.PREFECT_API_REQUEST_TIMEOUT: _ANSWER_SECONDS,
        settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
    }
    try:
        with settings.temporary_settings(at_once), get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise UserError("PREFECT_API_URL must look like http://host:4200/api.") from None
    except (httpx.TransportError, httpx.HTTPStatusError) as error:
        if isinstance(error, httpx.HTTPStatusError) and not error.response.is_server_error:
            raise UserError(
                f"Refused by {server} with status {error.response.status_code}. Check that "
                "PREFECT_API_URL ends in /api, and the password in PREFECT_API_AUTH_STRING."
            ) from None
        raise ConnectionError(
            f"Cannot reach {server}. Start it, or unset PREFECT_API_URL to use the workspace."
        ) from None
