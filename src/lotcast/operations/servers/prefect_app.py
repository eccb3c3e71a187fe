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
from lotcast.operations.workspace.home import Workspace, sqlite_url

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


def load(workspace: Workspace, kind: str) -> None:
    """Configure and import Prefect's server, without touching the workspace."""
    home = workspace.prefect_home
    os.environ.update(_SETTINGS | (_EPHEMERAL_SETTINGS if kind == "ephemeral" else {}))
    os.environ.update(PREFECT_HOME=str(home), PREFECT_SERVER_UI_STATIC_DIRECTORY=str(home / "ui"))
    url = sqlite_url(workspace.prefect_database, "sqlite+aiosqlite")
    os.environ.update(PREFECT_SERVER_DATABASE_CONNECTION_URL=url)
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
    workspace.folder("prefect")
    database = workspace.prefect_database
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
        # Lotcast 0.1.0 could stamp an empty file, and keep that as the blank one.
        is_empty = not connection.execute("SELECT name FROM sqlite_master").fetchall()
        if is_empty or connection.execute("PRAGMA user_version").fetchall() != [(stamp,)]:
            asyncio.run(private_api.prefect_migrate())
            connection.execute(f"PRAGMA user_version = {stamp}")
    unfinished.unlink(missing_ok=True)
    if is_empty:
        keep_blank("prefect", database)
