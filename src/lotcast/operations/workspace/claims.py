"""Tell work in progress from what a killed process left behind.

A claim is a lock on a name. The system frees it when its holder dies, and no copy of the
workspace inherits it.
"""

import shutil
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lotcast.operations.workspace.home import Workspace


@contextmanager
def claim(workspace: Workspace, name: str, wait: bool = False) -> Iterator[bool]:
    """Hold `name` for the block. Yields False if a living process holds it already."""
    path = workspace.folder("claims") / name
    lock = FileLock(path, blocking=wait)
    try:
        lock.acquire()
    except Timeout:
        is_ours = False
    else:
        is_ours = True
    try:
        yield is_ours
    finally:
        if is_ours:
            # Windows deletes no open file. There the lock removes its own once it is released.
            with suppress(PermissionError):
                path.unlink(missing_ok=True)
            lock.release()


@contextmanager
def new_claim(workspace: Workspace, prefix: str) -> Iterator[str]:
    """Claim a new unique name that starts with `prefix`, for the block."""
    name = f"{prefix}-{uuid.uuid4().hex[:12]}"
    with claim(workspace, name, wait=True):
        yield name


def abandoned(workspace: Workspace, area: str, prefix: str = "*") -> Generator[Path]:
    """The folders in `area` that nobody works in. Each stays claimed until the next is taken."""
    for folder in sorted(workspace.folder(area).glob(f"{prefix}-*")):
        with claim(workspace, folder.name) as is_ours:
            if is_ours and folder.exists():
                yield folder


@contextmanager
def resumable_folder(workspace: Workspace, area: str, key: str) -> Iterator[Path]:
    """Claim the folder that interrupted work under `key` left, or else a new one."""
    with closing(abandoned(workspace, area, key)) as folders:
        if (folder := next(folders, None)) is not None:
            yield folder
            return
    with new_claim(workspace, key) as name:
        yield workspace.folder(area, name)


@contextmanager
def scratch_folder(workspace: Workspace) -> Iterator[Path]:
    """A folder for the block. Those of killed processes go first, as they can be large."""
    for folder in abandoned(workspace, "scratch"):
        shutil.rmtree(folder, ignore_errors=True)
    with new_claim(workspace, "scratch") as name:
        folder = workspace.folder("scratch", name)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
