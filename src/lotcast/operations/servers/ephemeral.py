"""A private Prefect server for the life of this process.

Prefect's own ephemeral mode starts the same server, but only once a flow is called, and open to
every local user and web page. This one starts while Lotcast loads, and asks for a password.
"""

import atexit

from lotcast.operations.servers.server import Server, free_port, new_login
from lotcast.operations.workspace.home import Workspace

_SERVERS: dict[Workspace, Server] = {}


def loading_server(workspace: Workspace) -> Server:
    """The workspace's server, which may not be listening yet."""
    server = _SERVERS.get(workspace)
    # A notebook outlives a workspace that its user deletes to start afresh.
    if server is not None and server.url and not server.log.parent.exists():
        server.stop()
    if server is None or not server.is_alive:
        server = _SERVERS[workspace] = Server("ephemeral", workspace)
        atexit.register(server.stop)
    return server


def ephemeral_server(workspace: Workspace) -> Server:
    """The workspace's server, told to listen on a free loopback port."""
    server = loading_server(workspace)
    if not server.url:
        server.listen("127.0.0.1", free_port("127.0.0.1"), [new_login()])
    return server
