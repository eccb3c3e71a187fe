"""Output that appears whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lotcast.core.errors import UserError


class AbsentFolderError(UserError):
    """A file's whole folder is absent or empty, as while a network share is away."""


def not_found(path: Path, message: str) -> UserError:
    """The error for an absent input, of the kind that a schedule retries if a share may be away."""
    # Unlike `iterdir`, this takes an unreachable folder for an empty one.
    has_company = any(path.parent.glob("*"))
    return UserError(message) if has_company else AbsentFolderError(message)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`, with the permissions of any other folder there.

    Those of `tempfile` are private, and on Windows a file stays so when it is moved out.
    """
    folder = parent / f".partial-{secrets.token_hex(4)}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at, and move it to `path` if all went well."""
    with partial_folder(path.parent) as scratch:
        yield (partial := scratch / path.name)
        # Windows does not replace even an empty folder.
        if partial.is_dir() and path.is_dir():
            path.rmdir()
        partial.replace(path)


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """`atomic`, for a path that the user chose."""
    try:
        with atomic(path) as partial:
            yield partial
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Close it if it is open in another program, "
            "or give -o another path."
        ) from None
