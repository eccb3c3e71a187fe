"""Resolve the column names and patterns that users type."""

import fnmatch
from collections.abc import Container
from functools import lru_cache

import pandas as pd

from lotcast.core.errors import UserError, suggestion
from lotcast.tables import match_column


def find_column(name: str, frame: pd.DataFrame, setting: str) -> str:
    """The frame's spelling of the column `name`. If it has none, the error names `setting`."""
    found = match_column(name, list(frame.columns))
    if found is None:
        raise UserError(
            f"`{setting}` names the column {name!r}, which the table lacks. "
            f"{suggestion(name, frame.columns)}"
        )
    return found


def select_columns(patterns: list[str], frame: pd.DataFrame, setting: str) -> list[str]:
    """Resolve names and globs. An exact name wins, even one with a comma or brackets."""
    columns = list(frame.columns)
    selected = []
    for pattern in patterns:
        if (exact := match_column(pattern, columns)) is not None:
            selected.append(exact)
        elif "," in pattern:
            parts = [part.strip() for part in pattern.split(",") if part.strip()]
            selected += select_columns(parts, frame, setting)
        else:
            matches = [c for c in columns if fnmatch.fnmatchcase(c.casefold(), pattern.casefold())]
            selected += matches or [find_column(pattern, frame, setting)]
    return list(dict.fromkeys(selected))


def named_column(frame: pd.DataFrame, name: str | None) -> pd.Series | None:
    """The column that `name` means, if the frame has it. Its labels need not be text."""
    if name is None:
        return None
    if name in frame.columns and frame.columns.is_unique:
        return frame[name]
    place = _place(name, tuple(map(str, frame.columns.tolist())))
    return None if place is None else frame.iloc[:, place]


@lru_cache(maxsize=16)
def _place(name: str, labels: tuple[str, ...]) -> int | None:
    """Cached, since a live model looks for the same absent column in every request."""
    return None if (found := match_column(name, labels)) is None else labels.index(found)


def copied_name(name: str, taken: Container[object]) -> str:
    """The name for an input column in the output: `input_NAME` if `name` is taken there."""
    return f"input_{name}" if name in taken else name
