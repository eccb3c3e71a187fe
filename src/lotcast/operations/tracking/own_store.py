"""Make the workspace's own MLflow store fit the installed MLflow and the workspace's place."""

import atexit
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event

from lotcast.core import private_api
from lotcast.core.errors import UserError
from lotcast.core.files import atomic, partial_folder
from lotcast.operations.workspace.blank_databases import copy_blank, keep_blank
from lotcast.operations.workspace.health import read_only
from lotcast.operations.workspace.home import Workspace, sqlite_url


def prepare_store(workspace: Workspace) -> str:
    """Create, migrate or relocate the store if need be, and return its URI.

    It has no write-ahead log. That needs locks that last, which a notebook loses the moment it
    copies the workspace, and which network drives do not give.
    """
    database, artifacts = workspace.tracking_database, workspace.artifacts.as_uri()
    if database.exists() and workspace.is_read_only:
        return sqlite_url(_readable(database, artifacts))
    # MLflow takes no lock of its own to create a store.
    with workspace.lock("mlflow-create"):
        if not database.exists() and not copy_blank("mlflow", database):
            with atomic(database) as scratch, _without_syncing():
                private_api.mlflow_create_store(sqlite_url(scratch), artifacts)
            keep_blank("mlflow", database)
        with closing(sqlite3.connect(database, timeout=60)) as store:
            if _is_outdated(store, database):
                _back_up_and_migrate(store, database)
            # MLflow stores absolute paths, so a moved store would lose its models.
            private_api.mlflow_relocate(store, artifacts)
    return sqlite_url(database)


def _is_outdated(store: sqlite3.Connection, database: Path) -> bool:
    if not database.stat().st_size:
        raise OSError(f"{database} is damaged: it is empty. Restore it from a backup.")
    schema, known = private_api.mlflow_schema(store), private_api.mlflow_schemas()
    if schema not in known:
        raise UserError(
            f"{database} was written by a newer MLflow than this one, {version('mlflow')}. Upgrade "
            "MLflow, or go back to the copy mlflow-before-VERSION.db beside it."
        )
    return schema != known[0]


def _back_up_and_migrate(store: sqlite3.Connection, database: Path) -> None:
    """A copy is migrated and then written back at once, since a migration can fail halfway."""
    with atomic(database.with_name(f"mlflow-before-{version('mlflow')}.db")) as backup:
        _copy(store, backup)
    with partial_folder(database.parent) as scratch:
        _copy(store, scratch / database.name)
        _migrate(scratch / database.name)
        with read_only(scratch / database.name) as migrated:
            migrated.backup(store)


def _readable(database: Path, artifacts: str) -> Path:
    """A read-only workspace's store or, if that needs a change, a changed copy of it."""
    with read_only(database) as store:
        is_outdated = _is_outdated(store, database)
        if not is_outdated and private_api.mlflow_artifact_root(store) == artifacts:
            return database
        copy = Path(tempfile.mkdtemp(), database.name)
        atexit.register(shutil.rmtree, copy.parent, ignore_errors=True)
        _copy(store, copy)
    if is_outdated:
        _migrate(copy)
    with closing(sqlite3.connect(copy)) as store:
        private_api.mlflow_relocate(store, artifacts)
    return copy


def _copy(store: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        store.backup(copy)


def _migrate(copy: Path) -> None:
    with _without_syncing():
        private_api.mlflow_migrate(sqlite_url(copy))


@contextmanager
def _without_syncing() -> Iterator[None]:
    """For a store that is built aside, whose many migrations need not each wait for the disk."""

    def skip_syncing(connection: Any, _: object) -> None:
        connection.execute("PRAGMA synchronous = OFF")

    event.listen(Engine, "connect", skip_syncing)
    try:
        yield
    finally:
        event.remove(Engine, "connect", skip_syncing)
