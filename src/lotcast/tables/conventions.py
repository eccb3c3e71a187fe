"""What one source means by 1,234, by 01/02/2024 and by -200."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.core.errors import UserError
from lotcast.tables.arrays import TEXT, Cells, as_text, is_text, spread, without
from lotcast.tables.keys import text_key
from lotcast.tables.options import ReadOptions
from lotcast.tables.spelling import (
    MISSING,
    MISSING_VALUE,
    evident_decimal,
    is_ambiguous,
    is_number,
    read_number,
)

_SAMPLE = 2_000


class Conventions:
    """A source's decimal mark, date order, units and missing values, as they become known.

    The user's setting decides first, then the column, then the rest of the source, then the model.
    """

    def __init__(self, options: ReadOptions, fallback: ReadOptions | None = None) -> None:
        self.options = options
        self.fallback = fallback or ReadOptions()
        self.missing = list(dict.fromkeys([*options.missing, *self.fallback.missing]))
        self.decimal: str | None = options.decimal
        self.day_first = options.day_first
        self.units = self.fallback.units | options.units
        self.separator: str | None = None
        # The source's text columns, for dates that their own column leaves open.
        self.other_columns: Callable[[], Iterable[Cells]] = tuple

    def find_decimal_mark(self, columns: Iterable[Cells], separator: str | None) -> None:
        """Look for the decimal mark in a part of the source."""
        self.separator = separator
        if self.options.decimal is None:
            chunks = [chunk for cells in columns if is_text(cells) for chunk in cells.chunks]
            self.decimal = _decimal_of(pa.chunked_array(chunks, TEXT)) or self.decimal

    def decimal_for(self, name: str, text: Cells) -> str:
        """The decimal mark of the column `name`. An ambiguous column is refused."""
        if self.options.decimal:
            return self.options.decimal
        marks = {mark for mark in ".," if pc.any(pc.match_substring(text, mark)).as_py()}
        if marks <= {self.decimal}:
            return self.decimal or "."
        if settled := _decimal_of(text) or self.decimal:
            return settled
        if marks == {"."} and self.separator == ",":
            return "."
        if self.fallback.decimal:
            return self.fallback.decimal
        if marks == {"."} and self.separator != ";":
            return "."
        cells = spread(text, _SAMPLE).to_pylist()
        if marks == {","} and any(cell.count(",") > 1 and is_number(cell) for cell in cells):
            return "."
        doubtful = next(filter(is_ambiguous, cells), None)
        if doubtful is None or 2 * sum(map(is_number, cells)) <= len(cells):
            return "," if marks == {"."} else "."
        raise UserError(
            f"In column {name!r}, {doubtful!r} could have a decimal mark or a thousands separator, "
            "and no other cell tells which. Give the decimal mark: --decimal . or --decimal ,"
        )

    def settled(self) -> ReadOptions:
        """The conventions found so far, as options for reading further rows."""
        return ReadOptions.model_validate(
            {
                "decimal": self.decimal or self.fallback.decimal,
                "day_first": self.fallback.day_first if self.day_first is None else self.day_first,
                "missing": self.missing,
                "units": self.units,
            }
        )

    @cached_property
    def sentinels(self) -> NDArray[np.float64]:
        """The declared missing values that are numbers, also as a float32 source holds them."""
        read = [read_number(v, ".") if isinstance(v, str) else v for v in self.missing]
        values = np.array([value for value in read if value is not None], float)
        with np.errstate(over="ignore"):
            return np.concatenate([values, values.astype(np.float32)])

    @cached_property
    def declared(self) -> frozenset[str]:
        """The user's own missing values, as lower-case text."""
        written = {str(value).strip().lower() for value in self.missing}
        return frozenset(written | {text_key(value) or "" for value in self.missing})

    @cached_property
    def no_value(self) -> frozenset[str]:
        """The lower-case cells that are missing in a column of numbers or dates."""
        return MISSING_VALUE | self.declared

    def words(self, cells: Cells, *, among_values: bool = False) -> Cells:
        """The cells as stripped text, with the missing ones as nulls."""
        text = as_text(cells)
        markers = self.no_value if among_values else MISSING | self.declared
        return without(text, pc.is_in(pc.utf8_lower(text), pa.array(markers, TEXT)))


def _decimal_of(text: Cells) -> str | None:
    if found := evident_decimal(spread(text, 500).to_pylist()):
        return found
    if len(text) <= 500:
        return None
    telling = pc.match_substring_regex(text, r"\d[.,](\d\d?|\d{4,})\s*$|^\W*(0|\d{4,})[.,]\d+$")
    return evident_decimal(spread(text.filter(telling), _SAMPLE).to_pylist())
