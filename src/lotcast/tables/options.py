"""The settings that say how a table is read."""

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

    @pydantic.field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
            raise ValueError("give one character such as ';', or 'tab' or 'space'")
        return separator
