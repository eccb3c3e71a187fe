"""What passes between the reader and the code for each format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd
import pyarrow as pa

from lotcast.tables.options import ReadOptions

Source: TypeAlias = str | Path | pd.DataFrame
Kind: TypeAlias = Literal["number", "date", "text"]

PART_BYTES = 8 << 20


@dataclass(frozen=True)
class Table:
    """A table of numbers, bools, naive times and text, and how it was read."""

    frame: pd.DataFrame
    notes: list[str]
    conventions: ReadOptions
    target: str | None = None
    # With `expected`: a clause per column on the cells that were unreadable, and so are missing.
    flaws: list[str] = field(default_factory=list)
    progress: float = 1.0  # of a batch: the share of the source read so far


@dataclass
class Request:
    """The options and wanted columns for reading a source, and the notes made on the way."""

    options: ReadOptions
    names: tuple[str, ...] = ()  # columns the caller asks for, which help to find the header
    for_model: bool = False  # `names` are all of a model's columns
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        """Add a note for the user, unless it is there already."""
        if sentence not in self.notes:
            self.notes.append(sentence)


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a source, under unique column names, not yet converted."""

    cells: pa.Table
    progress: float = 1.0  # the share of the source read so far
    typed: bool = False  # the source tells text from numbers itself
    separator: str | None = None
    decimal: str | None = None  # the mark that its file shows, if there are several files
    unnamed: frozenset[str] = frozenset()
    empty_rows: int = 0  # dropped from it
