"""Prefect's server on the workspace: in full for `lotcast up`, or pared down for one command."""

import asyncio
import os
import sqlite3
import zlib
from contextlib import closing
from importlib.metadata import version

from starlette.types import ASGIApp

from lotcast.core import private_api
from lotcast.operations.servers.prefect_front import PrefectFront
from lotcast.operations.workspace.blank_databases import copy_blank, keep_blank
from lotcast.operations.workspace.home import Workspace

_SETTINGS = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # One write for each event costs more than the tasks do. Shutting down writes what is left.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
}
_EPHEMERAL_SETTINGS = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}
#: They would send the server to another database, or put a second password before it.
_OVERRULED = ("DATABASE_CONNECTION_URL", "DATABASE_DRIVER", "AUTH_STRING", "PREFECT_API_URL")


def load(workspace: Workspace, kind: str) -> None:
    """Configure and import Prefect's server, without touching the workspace."""
    for name in [n for n in os.environ if n.startswith("PREFECT_") and n.endswith(_OVERRULED)]:
        del os.environ[name]
    home = workspace.prefect_home
    os.environ.update(_SETTINGS | (_EPHEMERAL_SETTINGS if kind == "ephemeral" else {}))
    os.environ.update(PREFECT_HOME=str(home), PREFECT_SERVER_UI_STATIC_DIRECTORY=str(home / "ui"))
    private_api.prefect_app_factory()


def create(workspace: Workspace, kind: str) -> ASGIApp:
    """Migrate the database if need be, and build the app."""
    # Two servers must not migrate one database, or unpack one UI, at once.
    with workspace.lock("prefect-start"):
        _prepare_database(workspace)
        app = private_api.prefect_app_factory()(ephemeral=kind == "ephemeral")
    return PrefectFront(app, workspace)


def _prepare_database(workspace: Workspace) -> None:
    """Migrate only when Prefect's version has changed: even finding nothing to do is slow."""
    database = workspace.folder("prefect") / "prefect.db"
    # A first migration that was cut short starts over. Nothing else has been stored yet.
    unfinished = database.with_name("being-created")
    if unfinished.exists():
        for file in database.parent.glob("prefect.db*"):
            file.unlink()
    is_new = not database.exists() and not copy_blank("prefect", database)
    if is_new:
        unfinished.touch()
    stamp = zlib.crc32(version("prefect").encode()) >> 1
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        if connection.execute("PRAGMA user_version").fetchall() != [(stamp,)]:
            asyncio.run(private_api.prefect_migrate())
            connection.execute(f"PRAGMA user_version = {stamp}")
    unfinished.unlink(missing_ok=True)
    if is_new:
        keep_blank("prefect", database)
