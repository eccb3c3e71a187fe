"""Deciding what one column holds, and collecting it from the parts of a source."""

import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.core.errors import UserError
from lotcast.tables.arrays import TIME, Cells, as_floats, as_text, spread
from lotcast.tables.conventions import Conventions
from lotcast.tables.date_spelling import may_be_dates
from lotcast.tables.dates import Dates
from lotcast.tables.limits import MAX_CELL_CHARACTERS
from lotcast.tables.numbers import Numbers
from lotcast.tables.spelling import MISSING_VALUE, TRUTH, is_number
from lotcast.tables.tally import Tally
from lotcast.tables.units import are_durations, shared_unit

Values: TypeAlias = "NDArray[Any] | pd.api.extensions.ExtensionArray"
#: The years 2005 to 2039.
_FIRST_DAY, _LAST_DAY, _FEWEST_DAYS = 38_353, 51_136, 20
_STAMP_NAME = re.compile("time|date|zeit|stamp", re.I)
_DATE_NAME = re.compile(r"(?<![a-z])(date|fecha)(?![a-z])|datum|日期|日付", re.I)


def text_values(name: str, text: Cells) -> Values:
    """The cells as a pandas text array. An overlong cell is refused."""
    too_long = (pc.max(pc.binary_length(text)).as_py() or 0) > MAX_CELL_CHARACTERS
    if too_long and pc.max(pc.utf8_length(text)).as_py() > MAX_CELL_CHARACTERS:
        raise UserError(
            f"A cell in column {name!r} has over {MAX_CELL_CHARACTERS:,} characters, which is the "
            "limit. Shorten it or remove the column."
        )
    return pd.array(text, dtype="str")


def typed_values(cells: Cells, conventions: Conventions) -> Values:
    """Convert a column that its source gives as numbers, bools or times."""
    if cells.type == pa.bool_() and cells.null_count:
        return as_floats(cells)
    values: NDArray[Any] = cells.to_numpy(zero_copy_only=False)
    if pa.types.is_integer(cells.type) and cells.null_count and (np.abs(values) >= 2**53).any():
        return pd.array(as_text(cells), dtype="str")  # ids that floats would merge
    if cells.type != TIME and cells.type != pa.bool_():
        absent = np.isinf(values)
        if len(conventions.sentinels):
            absent |= np.isin(values, conventions.sentinels)
        if absent.any():
            return np.where(absent, np.nan, values)
    return np.require(values, requirements="W")


def may_be_numbers(text: Cells) -> bool:
    """Whether the text might be numbers, judged from a sample to spare a full reading."""
    if sum(is_number(cell) for cell in text[:3].to_pylist() if cell) > 1:
        return True
    cells = spread(pc.unique(spread(text, 50_000)), 200).to_pylist()
    if len(cells) < 20:  # a few words may hide some numbers, but not if none has a digit
        digits = pc.any(pc.match_substring_regex(pc.unique(text), r"\pN")).as_py()
        return digits or all(cell.strip().lower() in {*MISSING_VALUE, *TRUTH} for cell in cells)
    are_some = 20 * sum(map(is_number, cells)) >= len(cells)
    return are_some or bool(shared_unit(text)) or are_durations(text)


def _are_typed_codes(text: Cells) -> bool:
    """Whoever stores whole numbers as text in a typed source means them as codes."""
    whole = pc.match_substring_regex(pc.unique(text), r"^\s*(-?\d+)?\s*$")
    return bool(pc.all(whole).as_py())


def _runs_like_days(values: NDArray[Any]) -> bool:
    """Excel's day counts of recent years, rising, and unlike those of a plain counter."""
    if len(values) < _FEWEST_DAYS or not _FIRST_DAY <= values[0] < values[-1] < _LAST_DAY:
        return False
    return bool(0 <= np.diff(values).min() < 1)


def as_dated(name: str, values: NDArray[Any], conventions: Conventions) -> NDArray[Any] | None:
    """Dates, if the header or the order says so and the numbers are day counts or like 20240131."""
    is_stamp = 19e12 < values[0] < 21e12 and _STAMP_NAME.search(name)  # 20240131140500
    is_likely = is_stamp or _DATE_NAME.search(name) or _runs_like_days(values)
    if name in conventions.units or not is_likely:
        return None
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (is_stamp or 32_874 <= low <= high < 60_000 or 19e6 < low <= high < 21e6):
        return None
    dates = Dates(name)
    times = dates.parse(pa.array(values), conventions)
    return None if dates.unread else times


def simplest(values: NDArray[Any], numbers: Numbers) -> NDArray[Any]:
    """The numbers as bools or integers, if the column holds nothing else."""
    if numbers.read == len(values) and not numbers.fractions and values.dtype == np.float64:
        if numbers.truths:
            return values.astype(bool)
        if np.abs(values).max(initial=0) < 2**53:
            return values.astype(np.int64)
    return np.require(values, requirements="W")


def infer(
    name: str, text: Cells, conventions: Conventions, *, typed: bool
) -> tuple[Values, Tally | None]:
    """A whole column of text as numbers, dates or text, with the tally of the reading chosen."""
    numbers = Numbers(name)
    if may_be_numbers(text) and not (typed and _are_typed_codes(text)):
        values = numbers.parse(conventions.in_one_spelling(name, text), conventions)
        if numbers.are_measures:
            return simplest(values, numbers), numbers
    if may_be_dates(conventions.words(spread(text, 1_000), among_values=True)):
        dates = Dates(name)
        times = dates.parse(text, conventions, serials=False)
        if dates.fits:
            return np.require(times, requirements="W"), dates
    return text_values(name, conventions.words(text)), None


class GrowingNumbers:
    """A numeric column that grows in place, as float32 once the table is large."""

    def __init__(self, name: str, *, may_narrow: bool) -> None:
        self.numbers = Numbers(name)
        self.values: NDArray[Any] = np.empty(0)
        self.may_narrow = may_narrow
        self.lost_precision = False  # float32 served the earlier rows, and then no longer
        self._rounded = False

    def add(self, cells: Cells, conventions: Conventions, *, large: bool) -> None:
        """Parse and append the next cells. `large` says that the table needs float32."""
        values = self.numbers.parse(cells, conventions)
        if large and self.may_narrow:
            if self.values.dtype == np.float64:
                values, self.values = np.concatenate([self.values, values]), np.empty(0, np.float32)
            if self._fits_float32(values):
                self._rounded |= self.numbers.fractions
            else:
                self.may_narrow, self.lost_precision = False, self._rounded
                self.values = self.values.astype(np.float64)
        start = len(self.values)
        self.values.resize(start + len(values), refcheck=False)
        self.values[start:] = values

    def _fits_float32(self, values: NDArray[np.float64]) -> bool:
        if np.fmax.reduce(np.abs(values), initial=0) > 2**24:  # not even whole numbers are exact
            return False
        # Among many measurements a few always fall together. Neighbouring times or ids all do.
        sample = np.unique(values[-2_000:])
        return len(np.unique(sample.astype(np.float32))) >= 0.995 * len(sample)
