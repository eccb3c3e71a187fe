"""Empty databases, kept in the user's cache folder, so a new workspace skips their migrations."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from lotcast.core.files import atomic


def _cached(library: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache / "lotcast" / f"{library}-{version(library)}.db"


def copy_blank(library: str, database: Path) -> bool:
    """Create `database` from the library's empty one, and say whether there was one."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        with atomic(database) as partial:
            shutil.copyfile(_cached(library), partial)
        return True
    return False


def keep_blank(library: str, database: Path) -> None:
    """Remember a database that was just created. It only saves time, so it may fail."""
    with (
        suppress(OSError, sqlite3.Error),
        atomic(_cached(library)) as partial,
        closing(sqlite3.connect(database)) as source,
        closing(sqlite3.connect(partial)) as copy,
    ):
        source.backup(copy)
