"""The settings that say how a table is read."""

import re
from typing import Literal

import pydantic
from pydantic import Field


class ReadOptions(pydantic.BaseModel):
    """Recipe keys and flags for reading. None means: work it out from the data."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    encoding: str | None = Field(default=None, description="Text encoding, such as cp1252 or gbk.")
    sheet: str | None = Field(default=None, description="The workbook sheet that holds the table.")
    separator: str | None = Field(
        default=None, description="The character between cells, or 'tab' or 'space'."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, which settles numbers such as 1,234."
    )
    header: bool | None = Field(default=None, description="Whether a row names the columns.")
    header_row: int | None = Field(
        default=None, ge=1, description="The line or sheet row that names the columns, from 1."
    )
    skip_rows: str | None = Field(
        default=None,
        pattern=r"^(none|((-?[1-9]\d*|[1-9]\d*-[1-9]\d*)(,|$))+)$",
        description="Lines to leave out, as in 2-4,-1 (the last). 'none' keeps summary rows too.",
    )
    year_first: bool = Field(default=False, description="Whether 24/01/02 is 2 January 2024.")
    day_first: bool | None = Field(
        default=None, description="Whether 01/02/2024 is 1 February rather than January 2."
    )
    missing: list[str | float] = Field(
        default=[], description="Further values that stand for a missing cell, such as -200."
    )
    units: dict[str, str] = Field(
        default={}, description="Per column, the unit that its cells carry. Another is refused."
    )
    query: str | None = Field(
        default=None, description="A SQL query. The data is then a SQLAlchemy database URL."
    )

    @pydantic.field_validator("missing", mode="before")
    @classmethod
    def _as_list(cls, missing: object) -> object:
        return str(missing).split(",") if isinstance(missing, str | int | float) else missing

    @pydantic.field_validator("skip_rows", mode="before")
    @classmethod
    def _as_text(cls, rows: object) -> str | None:
        listed = rows if isinstance(rows, list | tuple | range) else [rows]
        return None if rows is None else ",".join(map(str, listed)).replace(" ", "") or None

    @pydantic.field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise ValueError("give one character such as ';', or 'tab' or 'space'")
        return separator

    def skipped(self, before: int, count: int, *, last: bool) -> list[int]:
        """Which of `count` lines `skip_rows` names, from 0. `before` lines precede them."""
        found: list[int] = []
        for low, high in re.findall(r"(-?\d+)(?:-(\d+))?", self.skip_rows or ""):
            first = int(low) - 1 - before if int(low) > 0 else (count + int(low) if last else count)
            found += range(max(first, 0), min(int(high) - before if high else first + 1, count))
        return found


class Learned(ReadOptions):
    """What reading a training table settled, so that later rows are read in the same way."""

    #: Per date column, the column that holds its time of day.
    clocks: dict[str, str] = {}
    #: Per column of numbers or dates, the other cells that it had, which count as missing.
    strays: dict[str, list[str]] = {}
    #: Per column that training had as fractions, the size from which 12% means 0.12.
    fractions: dict[str, float] = {}
