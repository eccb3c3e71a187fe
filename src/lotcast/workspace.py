"""The one folder that holds Lotcast's state."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lotcast.errors import UserError


@dataclass(frozen=True)
class Workspace:
    home: Path

    @classmethod
    def current(cls) -> "Workspace":
        return cls(Path(os.environ.get("LOTCAST_HOME") or ".lotcast").expanduser().resolve())

    @property
    def tracking_database(self) -> Path:
        return self.home / "mlflow.db"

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
