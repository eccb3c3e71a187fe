"""Name the cause when a store fails: the servers themselves say no more than "500"."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lotcast.core.errors import UserError
from lotcast.operations.workspace.home import Workspace

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def read_only(database: Path) -> "closing[sqlite3.Connection]":
    """A connection that neither creates nor changes the file."""
    return closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=60))


def _is_damaged(database: Path) -> bool:
    try:
        with read_only(database) as connection:
            return connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
    except sqlite3.Error as error:
        return error.sqlite_errorcode & 0xFF in _DAMAGED


def diagnose(workspace: Workspace) -> OSError | None:
    """What is wrong with the workspace's disk or databases, if anything."""
    if not workspace.home.is_dir():
        return None
    if workspace.is_full:
        return workspace.full_disk()
    if _is_damaged(workspace.tracking_database):
        return OSError(
            f"{workspace.tracking_database} is damaged. Restore it from a backup. The models are "
            f"not in it: each `model` folder under {workspace.artifacts} works in place of a name."
        )
    if _is_damaged(workspace.prefect_database):
        return OSError(
            f"{workspace.prefect_database} is damaged. It holds Prefect's history and the "
            "schedules, but no models. Stop `lotcast up`, and restore the folder "
            f"{workspace.prefect_home} from a backup, or delete it and make the schedules again."
        )
    return None


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Replace an error that names no cause by the workspace's fault, if it has one."""
    try:
        yield
    except Exception as error:
        is_clear = isinstance(error, UserError | OSError) and type(error) is not ChildProcessError
        if not is_clear and (fault := diagnose(Workspace.current())):
            raise fault from error
        raise
