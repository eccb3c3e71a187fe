"""The one folder that holds Lotcast's state."""

import errno
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lotcast.core.errors import UserError
from lotcast.core.files import atomic

_LEAST_FREE_BYTES = 20_000_000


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
        file = uri and uri.startswith("sqlite:///") and Path(uri.removeprefix("sqlite:///"))
        return None if file and file.resolve() == self.tracking_database else uri

    @property
    def prefect_home(self) -> Path:
        """The folder of Prefect's database and settings."""
        return self.home / "prefect"

    @property
    def identity(self) -> str:
        """A random id that moves with the workspace, and marks its schedules on a server."""
        path = self.home / "id"
        with self.lock("id"):
            if not path.exists():
                with atomic(path) as partial:
                    partial.write_text(uuid.uuid4().hex[:8])
        return path.read_text().strip()

    def require_space(self) -> None:
        """Fail at once on a nearly full disk, where the servers would fail slowly and obscurely."""
        if shutil.disk_usage(self.folder()).free < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.home))

    def folder(self, *parts: str) -> Path:
        """A folder inside the workspace, created if it is absent."""
        path = self.home.joinpath(*parts)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise UserError(
                f"Cannot create the workspace folder {path}: {error.strerror}. "
                "Set LOTCAST_HOME to a folder you can write to."
            ) from error
        return path

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system frees when its holder dies."""
        return FileLock(self.folder("locks") / f"{name}.lock")
