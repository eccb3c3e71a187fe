"""Listen on an address, and answer until stopped."""

import gc
import ipaddress
import os
import socket
from contextlib import suppress

import uvicorn

from lotcast.core.errors import UserError
from lotcast.operations.serving.app import create_app
from lotcast.operations.serving.live import LiveModel

TOKEN_VARIABLE = "LOTCAST_SERVE_TOKEN"
#: Longer than clients and proxies keep an idle connection, so none is closed as it is reused.
_KEEP_ALIVE_SECONDS = 620
_SHUTDOWN_SECONDS = 30


class PredictionServer:
    """An HTTP server for one model. It takes its port at once, and answers from `run` on."""

    def __init__(self, model: str, host: str, port: int, max_bytes: int) -> None:
        token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
        self._socket = _listen(host, port, is_guarded=token is not None)
        try:
            self.live = LiveModel(model)
        except BaseException:
            self._socket.close()
            raise
        address, self.port = self._socket.getsockname()[:2]
        self.url = f"http://{f'[{address}]' if ':' in address else address}:{self.port}"
        config = uvicorn.Config(
            create_app(self.live, max_bytes, token, {"localhost", host.lower(), address}),
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C, SIGTERM or `stop`. Requests in progress are answered first."""
        # The libraries stay loaded, and searching them for garbage would stall requests.
        gc.freeze()
        with self._socket, self.live.following(), suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return."""
        self._server.should_exit = True


def _listen(host: str, port: int, is_guarded: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (is_guarded or ipaddress.ip_address(address[0]).is_loopback):
            raise UserError(
                f"--host {host} lets other machines in, so it needs a token. Set {TOKEN_VARIABLE} "
                "to a long random text, which clients send as `Authorization: Bearer TOKEN`."
            )
        listener = socket.create_server(address, family=family, backlog=2_048)
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"Cannot listen on {host!r}, port {port}: {error}. Choose another --host or --port."
        ) from None
    # Or else a response's body waits some 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
