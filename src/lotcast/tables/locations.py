"""Which files a source stands for."""

import glob
import re
from pathlib import Path

import pandas as pd

from lotcast.core.errors import UserError, suggestion
from lotcast.core.files import not_found
from lotcast.tables.databases import describe_url, is_url
from lotcast.tables.parts import Source

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".gz", ".parquet", ".pq"}
_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_NOT_DATA = (".", "_", "~$", "readme")


def describe_source(source: Source) -> str:
    """A short name for messages and logs, free of secrets."""
    if isinstance(source, pd.DataFrame):
        return "the data frame"
    return describe_url(str(source)) if is_url(source) else str(source)


def is_pattern(path: Path) -> bool:
    """Whether the path is a glob rather than the name of an existing file."""
    return re.search(r"[*?[]", str(path)) is not None and not path.exists()


def find_files(source: str | Path) -> list[Path]:
    """The files of a path, folder or glob in natural order (9 before 10); maybe none."""
    path = Path(source).expanduser()
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in _SUFFIXES
            and not any(p.lower().startswith(_NOT_DATA) for p in file.relative_to(path).parts)
        ]
    elif is_pattern(path):
        matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (the pattern may be absolute)
        found = [file for file in map(Path, matches) if not file.name.startswith("~$")]
        found += [file for part in found if "=" in part.name for file in find_files(part)]
    else:
        return [path] if path.exists() else []
    return sorted(filter(Path.is_file, set(found)), key=_natural_order)


def require_files(source: str | Path) -> list[Path]:
    """The files of a path, folder or glob. Finding none is an error."""
    if not str(source).strip():  # an unset shell variable, not a wish to read the whole folder
        raise UserError("The path of the data is empty. Give a file, folder or glob.")
    if files := find_files(source):
        return files
    path = Path(source).expanduser()
    if path.is_dir() or is_pattern(path):
        folder = next(part for part in (path, *path.parents) if not is_pattern(part))
        message = f"{source} holds no CSV, Parquet or Excel file. Check the path."
        raise not_found(folder / "*", message)
    beside = [file.name for file in path.parent.glob("*") if file.suffix.lower() in _SUFFIXES]
    hint = suggestion(path.name, beside) if beside else "Check the path."
    raise not_found(path, f"There is no file {source}. {hint}")


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split(r"(\d+)", str(path).casefold())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]
