"""What one source means by 1,234, by 01/02/2024 and by -200."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.core.errors import UserError
from lotcast.tables.arrays import TEXT, Cells, as_text, is_text, joined, spread, without
from lotcast.tables.keys import text_key
from lotcast.tables.options import Learned, ReadOptions
from lotcast.tables.parts import Part
from lotcast.tables.spelling import (
    MISSING,
    MISSING_VALUE,
    evident_decimal,
    is_ambiguous,
    is_number,
    read_number,
)

_SAMPLE = 2_000
_SETTLED = ("year_first", "missing", "units", "clocks", "strays")


class Conventions:
    """A source's decimal mark, date order, units and missing values, as they become known.

    The user's setting decides first, then the column, then the rest of its file, then the model.
    """

    def __init__(self, options: ReadOptions, fallback: ReadOptions | None = None) -> None:
        if not isinstance(fallback, Learned):
            fallback = Learned(**dict(fallback or {}))
        self.options, self.fallback = options, fallback
        self.missing = list(dict.fromkeys([*options.missing, *fallback.missing]))
        self.decimal: str | None = options.decimal
        self.day_first = options.day_first
        self.units = fallback.units | options.units
        self.year_first = options.year_first or (fallback.year_first and self.day_first is None)
        self.clocks, self.strays = dict(fallback.clocks), dict(fallback.strays)
        self.separator: str | None = None
        self._dialect: object = None
        self._last_decimal: str | None = None
        self._files: list[tuple[int, str | None, str | None]] = []  # rows, mark and separator
        # The source's text columns, for dates that their own column leaves open.
        self.other_columns: Callable[[], Iterable[Cells]] = tuple

    def find_decimal_mark(self, columns: Iterable[Cells], part: Part) -> None:
        """Look for the decimal mark in the next part. Another file's mark does not count."""
        dialect, self.separator = (part.decimal, part.separator), part.separator
        rows, known, _ = self._files.pop() if dialect == self._dialect else (0, None, None)
        self.decimal, self._dialect = self.options.decimal or known or decimal_of(columns), dialect
        self._last_decimal = self.decimal or self._last_decimal
        self._files.append((rows + part.cells.num_rows, self.decimal, self.separator))

    def in_one_spelling(self, name: str, cells: Cells) -> Cells:
        """A whole column of numbers from several files, with 1,234 as each file means it."""
        if len({file[1:] for file in self._files}) < 2 or not is_text(cells):
            return cells
        pieces = []
        for rows, self.decimal, self.separator in self._files:  # noqa: B020
            text, cells = cells[:rows], cells[rows:]
            decimal = self.decimal_for(name, text)
            # 1.2340 and 1234 mean the same under either mark.
            for mark, sure in ((decimal, r"\1\2.\30\4"), (".,".replace(decimal, ""), r"\1\2\3\4")):
                either = rf"^(\D*)([1-9]\d{{0,2}})[{mark}](\d{{3}})(\D*)$"
                text = pc.replace_substring_regex(text, either, sure)
            pieces.append(text)
        return joined(pieces)

    def decimal_for(self, name: str, text: Cells) -> str:
        """The decimal mark of the column `name`. An ambiguous column is refused."""
        if self.options.decimal:
            return self.options.decimal
        marks = {mark for mark in ".," if pc.any(pc.match_substring(text, mark)).as_py()}
        if marks <= {self.decimal}:
            return self.decimal or "."
        if settled := decimal_of([text]) or self.decimal:
            return settled
        if marks == {"."} and self.separator == ",":
            return "."
        if self.fallback.decimal:
            return self.fallback.decimal
        cells = spread(text, _SAMPLE).to_pylist()
        if marks == {"."} and self.separator != ";" and not _look_like_thousands(cells):
            return "."
        if marks == {","} and any(cell.count(",") > 1 and is_number(cell) for cell in cells):
            self._last_decimal = "."
            return "."
        doubtful = next(filter(is_ambiguous, cells), None)
        if doubtful is None or 2 * sum(map(is_number, cells)) <= len(cells):
            return "," if marks == {"."} else "."
        raise UserError(
            f"In column {name!r}, {doubtful!r} could have a decimal mark or a thousands separator, "
            "and no other cell tells which. Give the decimal mark: --decimal . or --decimal ,"
        )

    def settled(self) -> Learned:
        """The conventions found so far, as options for reading further rows."""
        found = {key: getattr(self, key) for key in _SETTLED}
        found["decimal"] = self._last_decimal or self.decimal or self.fallback.decimal
        found["day_first"] = self.fallback.day_first if self.day_first is None else self.day_first
        return Learned(**found, fractions=self.fallback.fractions)

    def are_fractions(self, name: str, percentages: NDArray[np.float64]) -> bool:
        """Whether the model knows these as 0.12 rather than 12. If not, their unit is noted."""
        if name in self.fallback.fractions:
            size = np.median(np.abs(np.nan_to_num(percentages)))
            return bool(size >= self.fallback.fractions[name])
        self.units.setdefault(name, "%")
        return False

    def without_strays(self, name: str, text: Cells) -> Cells:
        """The text with nulls for the stray cells that training read as missing in this column."""
        strays = self.fallback.strays.get(name)
        return without(text, pc.is_in(text, pa.array(strays, TEXT))) if strays else text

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


def _look_like_thousands(cells: list[str]) -> bool:
    """Whether 1.012 stands among whole numbers such as 986, to which 1012 is the nearer."""
    dotted, whole = (
        [abs(n) for cell in cells if ("." in cell) == has and (n := read_number(cell, "."))]
        for has in (True, False)
    )
    return bool(dotted and whole and np.median(whole) > 30 * np.median(dotted))


def decimal_of(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that the text in these columns shows, if any."""
    texts = [cells for cells in columns if is_text(cells)]
    text = pa.chunked_array([c for cells in texts for c in getattr(cells, "chunks", [cells])], TEXT)
    if found := evident_decimal(spread(text, 500).to_pylist()):
        return found
    if len(text) <= 500:
        return None
    telling = pc.match_substring_regex(text, r"\d[.,](\d\d?|\d{4,})\s*$|^\W*(0|\d{4,})[.,]\d+$")
    return evident_decimal(spread(text.filter(telling), _SAMPLE).to_pylist())
