"""The one folder that holds Lotcast's state."""

import errno
import os
import shutil
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from lotcast.core.errors import UserError
from lotcast.core.files import atomic, partial_folder

_LEAST_FREE_BYTES = 20_000_000
#: Deleting rows from a database takes space, so some is kept for `lotcast gc`.
_RESERVE_BYTES = 5_000_000
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def sqlite_url(database: Path, driver: str = "sqlite") -> str:
    """The SQLAlchemy URL of a file. Written by hand, a `%20` in its path would name another."""
    from sqlalchemy import URL

    return URL.create(driver, database=database.as_posix()).render_as_string()


@cache
def _is_on_network_drive(path: Path) -> bool:
    """Whether a resolved path is on a Windows share. A mapped drive resolves to the share."""
    import psutil

    if path.drive:
        return not path.drive.endswith(":")
    mounts = {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}
    nearest = next((mounts[folder] for folder in (path, *path.parents) if folder in mounts), "")
    return nearest in ("cifs", "smb3", "smbfs")


@dataclass(frozen=True)
class Workspace:
    """The paths and locks of a workspace folder."""

    home: Path

    @classmethod
    def current(cls) -> "Workspace":
        """The workspace at LOTCAST_HOME, or else ./.lotcast. It need not exist yet."""
        home = Path(os.environ.get("LOTCAST_HOME") or ".lotcast").expanduser().resolve()
        if "?" in str(home):
            raise UserError(
                f"The path of the workspace {home} holds a '?', which MLflow and Prefect take for "
                "the end of a database's name. Set LOTCAST_HOME to another folder."
            )
        return cls(home)

    @property
    def tracking_database(self) -> Path:
        """The SQLite file of the workspace's own MLflow store."""
        return self.home / "mlflow.db"

    @property
    def outside_tracking_uri(self) -> str | None:
        """MLFLOW_TRACKING_URI, if it names a store other than the workspace's own."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or None
        file = uri.removeprefix("sqlite:///") if uri and uri.startswith("sqlite:///") else ""
        is_own = self.tracking_database in (Path(file).resolve(), Path(unquote(file)).resolve())
        return None if is_own else uri

    @property
    def artifacts(self) -> Path:
        """The folder of the files of MLflow's runs, the models among them."""
        return self.home / "artifacts"

    @property
    def prefect_home(self) -> Path:
        """The folder of Prefect's database and settings."""
        return self.home / "prefect"

    @property
    def prefect_database(self) -> Path:
        """The SQLite file of Prefect's history and the schedules."""
        return self.prefect_home / "prefect.db"

    @property
    def reserve(self) -> Path:
        """A file that only takes up space, which `lotcast gc` gives back on a full disk."""
        return self.home / "reserve"

    @property
    def identity(self) -> str:
        """A random id that moves with the workspace, and marks its schedules on a server."""
        path = self.home / "id"
        with self.lock("id"):
            if not path.exists():
                with atomic(path) as partial:
                    partial.write_text(uuid.uuid4().hex[:8])
        return path.read_text().strip()

    @property
    def is_full(self) -> bool:
        """Whether its disk has too little room left to work in."""
        return shutil.disk_usage(self.home).free < _LEAST_FREE_BYTES

    @property
    def is_read_only(self) -> bool:
        """Whether writing is refused. Only trying tells, given access lists and mounts."""
        try:
            with partial_folder(self.home):
                return False
        except OSError as error:
            return error.errno in _READ_ONLY

    def full_disk(self) -> OSError:
        """The error for a workspace whose disk is full."""
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.home))

    def require_space(self) -> None:
        """Fail at once where the servers would fail slowly and obscurely for want of room."""
        self.require_writable()
        if self.is_full:
            raise self.full_disk()
        if not self.reserve.exists():
            # Random, since a file system may compress.
            self.reserve.write_bytes(os.urandom(_RESERVE_BYTES))

    def require_writable(self) -> None:
        """Create the workspace if need be, and refuse one that is read-only."""
        self.folder()
        if self.is_read_only:
            raise UserError(
                f"The workspace {self.home} is read-only, and this command writes to it. Get "
                "permission to write there, or set LOTCAST_HOME to a copy."
            )

    def folder(self, *parts: str) -> Path:
        """A folder inside the workspace, created if it is absent."""
        if _is_on_network_drive(self.home):
            raise UserError(
                f"The workspace {self.home} is on a network drive, where its databases cannot be "
                "locked safely. Set LOTCAST_HOME to a folder on this machine's own disk. Data and "
                "outputs may stay on the network."
            )
        path = self.home.joinpath(*parts)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if error.errno not in (*_READ_ONLY, errno.EEXIST, errno.ENOTDIR):
                raise
            raise UserError(
                f"Cannot create the workspace folder {path}: {error.strerror}. "
                "Set LOTCAST_HOME to a folder you can write to."
            ) from error
        return path

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system frees when its holder dies."""
        self.require_writable()
        return FileLock(self.folder("locks") / f"{name}.lock")
