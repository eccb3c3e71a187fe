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
    home: Path

    @classmethod
    def current(cls) -> "Workspace":
        home = Path(os.environ.get("LOTCAST_HOME") or ".lotcast").expanduser().resolve()
        if "?" in str(home):
            raise UserError(
                f"The path of the workspace {home} holds a '?', which MLflow and Prefect take for "
                "the end of a database's name. Set LOTCAST_HOME to another folder."
            )
        return cls(home)

    @property
    def tracking_database(self) -> Path:
        return self.home / "mlflow.db"

    @property
    def outside_tracking_uri(self) -> str | None:
        uri = os.environ.get("MLFLOW_TRACKING_URI") or None
        file = uri and uri.startswith("sqlite:///") and Path(uri.removeprefix("sqlite:///"))
        return None if file and file.resolve() == self.tracking_database else uri

    @property
    def prefect_home(self) -> Path:
        return self.home / "prefect"

    @property
    def identity(self) -> str:
        """It moves with the workspace, and tells its schedules from others on a shared server."""
        path = self.home / "id"
        with self.lock("id"):
            if not path.exists():
                with atomic(path) as partial:
                    partial.write_text(uuid.uuid4().hex[:8])
        return path.read_text().strip()

    def require_space(self) -> None:
        """On a full disk the servers would fail slowly, and with less to say."""
        if shutil.disk_usage(self.folder()).free < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.home))

    def folder(self, *parts: str) -> Path:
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
