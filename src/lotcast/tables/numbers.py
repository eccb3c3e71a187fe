"""Reading a column as numbers, part by part, and judging whether it is one of numbers."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.core.errors import UserError
from lotcast.tables.arrays import (
    TIME,
    Cells,
    as_floats,
    as_mask,
    as_text,
    is_text,
    try_cast,
    without,
)
from lotcast.tables.conventions import Conventions
from lotcast.tables.spelling import TRUTH, is_number, read_number
from lotcast.tables.tally import Tally
from lotcast.tables.units import DURATION, are_durations, read_durations, without_unit

_MANY_VALUES = 20


@dataclass
class Numbers(Tally):
    """Parses one column as numbers, part by part, and counts the cells that are not."""

    mangled: int = 0  # unread, yet meant as numbers: 9.333.333.333 beside 93.83
    limits: int = 0  # read, yet only as bounds: <0.01
    padded: int = 0  # 007, or more digits than a float holds
    fractions: bool = False
    truths: bool = False
    widths: set[int] = field(default_factory=set)
    seen: set[float] = field(default_factory=set)

    def parse(self, cells: Cells, conventions: Conventions) -> NDArray[np.float64]:
        """Parse the column's next cells. Missing, infinite and unreadable ones become NaN."""
        unread = None
        if cells.type == TIME:
            values, unread = np.full(len(cells), np.nan), as_mask(cells.is_valid())
        elif not is_text(cells):
            values = as_floats(cells)
        elif conventions.decimal == "." and (clean := try_cast(cells)) is not None:
            values = clean
        else:
            cells = conventions.without_strays(self.name, as_text(cells))
            unit = conventions.units.get(self.name)
            if unit == DURATION or (unit in (None, "s") and are_durations(cells)):
                conventions.units[self.name], seconds = DURATION, read_durations(cells)
                values, unread = self._parse_text(without(cells, ~np.isnan(seconds)), conventions)
                values = np.where(np.isnan(seconds), values, seconds)
            else:
                marked = as_mask(pc.ends_with(cells, "%"))
                cells = without_unit(self.name, cells, conventions)
                values, unread = self._parse_text(cells, conventions)
                if marked.any() and conventions.are_fractions(self.name, values[marked]):
                    values = np.where(marked, values / 100, values)
        absent = ~np.isfinite(values)
        if len(conventions.sentinels):
            absent |= np.isin(values, conventions.sentinels)
        if skipped := int(np.count_nonzero(absent)):
            values = np.where(absent, np.nan, values)
        self._observe(cells, values[~absent] if skipped else values)
        self.count(cells, len(values) - skipped, unread)
        return values

    def _parse_text(
        self, text: Cells, conventions: Conventions
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:
        decimal = conventions.decimal_for(self.name, text)
        # Points in numbers with decimal commas go to the cell-by-cell reading below.
        pointed = _with_points(text) if decimal == "," else text
        if (values := try_cast(pointed)) is not None:
            return values, None
        simple = pc.match_substring_regex(pointed, r"^-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?$")
        odd = pc.invert(simple)
        values, rows = as_floats(without(pointed, odd)).copy(), as_mask(odd)
        spellings = pc.unique(rest := text.filter(rows))
        which = pc.index_in(rest, spellings).to_numpy(zero_copy_only=False)
        cells = spellings.to_pylist()
        absent = np.array([cell.lower() in conventions.no_value for cell in cells], bool)
        read = np.array([read_number(cell, decimal) for cell in cells], float)
        failed = np.isnan(read) & ~absent
        words = [cell for cell, fails in zip(cells, failed, strict=True) if fails]
        if words and all(word.lower() in TRUTH for word in words) and _is_binary(values):
            read[failed] = [TRUTH[word.lower()] for word in words]
            self.truths, failed = True, np.zeros_like(failed)
        elif words:
            mangled = failed.copy()
            mangled[failed] = [is_number(word) for word in words]
            self.mangled += int(mangled[which].sum())
        is_limit = np.array([cell[0] in "<>≤≥bB" for cell in cells], bool)  # b as in BDL
        self.limits += int((is_limit & ~failed)[which].sum())
        values[rows] = np.where(absent, np.nan, read)[which]
        unread = np.zeros(len(text), bool)
        unread[rows] = failed[which]
        return values, unread

    def _observe(self, cells: Cells, filled: NDArray[np.float64]) -> None:
        if len(self.seen) < 1_000:
            self.seen.update(filled[:: max(len(filled) // 100, 1)].tolist())
        self.fractions = self.fractions or bool((filled != np.floor(filled)).any())
        if self.fractions or not is_text(cells) or not len(filled):
            return
        lengths = pc.binary_length(cells)
        self.widths.update(pc.min_max(lengths).as_py().values())
        suspects = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
        if np.abs(filled).max() >= 2**53:
            suspects = cells.is_valid()
        if pc.any(suspects).as_py():
            codes = pc.match_substring_regex(cells.filter(suspects), r"^(0\d+|\d{16,})$")
            self.padded += pc.sum(codes).as_py() or 0

    @property
    def are_measures(self) -> bool:
        """Whether these are numbers, and not ids such as 007 that a number would spoil."""
        padded = self.padded and (len(self.widths) == 1 or not self.is_rare(self.padded))
        return self.fits and (self.fractions or not padded)

    @property
    def fits(self) -> bool:
        """Whether this is a column of numbers, perhaps with stray text."""
        words = self.unread - self.mangled
        if self.read and self.limits == self.read:
            return False  # <5, 5-10 and >10 are classes
        if not self.read or not words:
            return bool(self.read) or not self.unread
        if self.read >= words and self.fractions:
            return True
        # A historian writes the same few words, such as "Bad Input", for long stretches.
        varied = len(self.seen) >= max(_MANY_VALUES, 5 * len(self.first_rows))
        return varied or (self.read > words and self.is_rare(words))

    def require(self) -> None:
        """Refuse a column that has to be numbers and mostly is not."""
        if self.unread - self.mangled > self.read + self.mangled and not self.fits:
            raise UserError(
                f"Column {self.strays('number')}. It must hold numbers: correct the cells, or "
                "list them under --missing if they stand for no value."
            )


def _with_points(text: Cells) -> Cells:
    """Points for commas and _ for points, in one pass over the bytes."""
    whole = pa.concat_arrays(getattr(text, "chunks", [text]))
    *layout, data = whole.buffers()
    swapped = pa.py_buffer(bytes(data or b"").translate(bytes.maketrans(b",.", b"._")))
    return pa.Array.from_buffers(whole.type, len(whole), [*layout, swapped])


def _is_binary(values: NDArray[np.float64]) -> bool:
    return bool((np.isnan(values) | (values == 0) | (values == 1)).all())
