"""Finding the table among the rows of a text file or a sheet: titles, header and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from lotcast.core.errors import UserError, counted, listing
from lotcast.tables.date_spelling import is_date
from lotcast.tables.keys import column_names, is_positional, match_columns, text_key
from lotcast.tables.limits import check_width
from lotcast.tables.parts import Request
from lotcast.tables.spelling import MISSING_VALUE, TRUTH, is_number, read_number
from lotcast.tables.units import is_duration

HEAD_ROWS = 120
_JUDGED_COLUMNS, MOST_HEADER_ROWS = 60, 5
_UNIT = re.compile(r"[\[(%°/]|^\D{1,4}$")
Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """A table's header, and the row at which its data starts."""

    header: list[str]  # one cell per column; blank where there is none
    start: int  # the first row of data
    fewest: int  # the cells that a row must have
    headers: Sequence[Row] = ()  # as written, since later pages may repeat them

    @cached_property
    def names(self) -> list[str]:
        """A unique name for each column."""
        return column_names(self.header)

    @property
    def unnamed(self) -> frozenset[str]:
        """The names given to the columns that have no header cell."""
        return frozenset(n for n, cell in zip(self.names, self.header, strict=True) if not cell)


@lru_cache(4_096)  # the first rows are judged many times over
def is_value(cell: str) -> bool:
    """Whether a cell looks like data rather than a header: a number, date, time or bool."""
    is_clock = ":" in cell and is_duration(cell)
    return is_clock or is_number(cell) or is_date(cell) or cell.lower() in TRUTH


def shape(cell: str) -> str:
    """What the cells of a column have in common: "a9" for P-001, "9 9" for a date and time."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", re.sub(r"[-+_.,:/]", "", cell)))


def usual_width(rows: Sequence[Row]) -> int:
    """How many cells the later rows, which are past any title, mostly have."""
    lengths = Counter(len(row) for row in rows[len(rows) // 2 :])
    return max(lengths, key=lambda length: (lengths[length], length), default=0)


def find_layout(head: Sequence[Row], above: int, request: Request, source: str) -> Layout | None:
    """Where the table is, judged from the first rows past `above` lines. None if all are empty."""
    stripped = (list(map(str.strip, row)) for row in head)
    filled = {at: row for at, row in enumerate(stripped) if any(row)}
    if request.options.header_row and 0 not in filled:
        raise UserError(f"Line {above + 1:,} of {source} is empty or absent. Check --header-row.")
    if not filled:
        return None
    positions, rows = list(filled), _Rows(filled, request, source)
    header = 0 if request.options.header_row else rows.find_header()
    top = rows.first_of_table() if header is None else header
    if top or above:
        title = "" if above else f", from {' '.join(filter(None, rows.rows[0]))[:60]!r}"
        request.note(f"Skipped {counted(above + top, 'line')} above the table{title}.")
    if header is None:
        request.note("There is no header row, so the columns are named c1, c2, ...")
        return Layout([""] * rows.width, positions[top], rows.width)
    cells, last = list(rows.rows[header]), header
    while last < header + MOST_HEADER_ROWS and rows.is_caption(last + 1):
        last += 1
        caption = listing(filter(None, rows.rows[last]), 3)
        request.note(f"Skipped a row of units or descriptions below the header: {caption}.")
    if cells[0] == "#" and len(cells) == rows.width + 1:  # as NumPy writes it
        del cells[0]
    if len(cells) < rows.width and not any(any(row[len(cells) :]) for row in rows.body):
        cells += [""] * (rows.width - len(cells))
    written = [cells, *rows.rows[header + 1 : last + 1]]
    cells = rows.stacked(cells, header, last)
    # Some programs leave off the last cells of a row where they are empty, as comments often are.
    named = max((at for at, cell in enumerate(cells, 1) if cell), default=len(cells))
    lengths = [len(row) for row in rows.rows[last + 1 :]]
    if named in lengths[len(lengths) // 2 :]:  # what follows the last whole row may be a trailer
        lengths = lengths[: len(lengths) - lengths[::-1].index(named)]
    usual = [n for n in set(lengths) if 2 * n > named and lengths.count(n) >= min(2, len(lengths))]
    headers = [row for row in written if len(row) == len(cells) and any(row)]
    layout = Layout(cells, positions[last] + 1, min([named, *usual]), headers)
    named_cells = zip(layout.names, cells, strict=True)
    if copies := [name for name, cell in named_cells if cell and name != cell]:
        request.note(f"Repeated headers were numbered: {listing(copies)}.")
    return layout


class _Rows:
    """The first filled rows. The later half shows what the data is like."""

    def __init__(self, filled: dict[int, list[str]], request: Request, source: str) -> None:
        rows = list(filled.values())
        self.rows, self.request, self.source = rows, request, source
        self.gap_below = [position + 1 not in filled for position in filled]
        self.body = rows[len(rows) // 2 :]
        self.width = usual_width(rows)
        check_width(max(map(len, rows)), source)
        self.used = [c for c in range(self.width) if any(_at(row, c) for row in self.body)]
        half = _JUDGED_COLUMNS // 2
        self.judged = sorted({*self.used[:half], *self.used[-half:]})
        self.absent = MISSING_VALUE | {text_key(value) for value in request.options.missing}
        self.valued = [c for c in self.judged if self._holds_values(c)]
        self.wanted = {text_key(name) for name in request.names if not is_positional(name)}

    def _holds_values(self, column: int) -> bool:
        cells = [_at(row, column) for row in self.body[-12:]]
        kinds = [is_value(cell) for cell in cells if cell.lower() not in self.absent]
        return 2 * sum(kinds) >= len(kinds) > 0

    def _words_and_values(self, row: Row) -> tuple[int, int]:
        """How many of each the row has in the columns that hold values."""
        cells = [cell for c in self.valued if (cell := _at(row, c)).lower() not in self.absent]
        values = sum(map(is_value, cells))
        return len(cells) - values, values

    def _is_wide(self, row: Row) -> bool:
        """Whether a row spans the table, as a title or a "name: value" line does not."""
        filled = _filled(row)
        if len(self.used) <= 2:
            return filled >= len(self.used) or (len(row) == self.width and bool(row[-1]))
        return filled >= len(self.used) or (2 * filled > len(self.used) and filled > 2)

    def first_of_table(self) -> int:
        for at, row in enumerate(self.rows):
            words, values = self._words_and_values(row)
            recurs = any(self._recurs(at, column) for column in self.judged)
            if self._is_wide(row) or (len(row) == self.width and (values > words or recurs)):
                return at
        return 0

    def find_header(self) -> int | None:
        choice = self.request.options.header
        if choice is False:
            return None
        at = self._candidate()
        row = self.rows[at]
        asked = [cell for cell in row if cell and text_key(cell) in self.wanted]
        positional = [text_key(cell) for cell in row] == column_names([""] * len(row))
        if choice or positional or 2 * len(asked) > len(row) or not all(map(is_value, asked)):
            return at
        words, values = self._words_and_values(row)
        headerless_model = self.request.for_model and all(map(is_positional, self.request.names))
        if headerless_model and (words <= values or words < 2):
            return None
        if not self.valued:
            recurring = [self._recurs(at, column) for column in self.judged]
            return None if 2 * sum(recurring) >= len(recurring) else at
        if words > values or self._is_axis(at):
            return at
        if not words:
            return None
        raise UserError(
            f"The first row of {self.source} ({listing(row, 5)}) could be a header or data. "
            "Add --header or --no-header, or name its line with --header-row."
        )

    def stacked(self, cells: list[str], header: int, last: int) -> list[str]:
        """The header, with its blank and repeated names completed from the rows next to it."""

        def flawed(names: Row) -> list[int]:
            counts = Counter(names)
            return [c for c in self.used if not _at(names, c) or counts[names[c]] > 1]

        names, plain = cells, column_names(cells)
        titles = [] if self.request.options.header_row else range(header)[:-3:-1]
        for at in [*titles, *range(header + 1, last + 1)]:
            if not flawed(names) or (at < header and any(map(is_value, self.rows[at]))):
                continue
            other = [_at(self.rows[at], c) for c in range(len(cells))]
            upper, lower = (other, names) if at < header else (names, other)
            # The name of a group stands over its first column only.
            upper = list(upper)
            for c in range(1, len(cells)):
                upper[c] = upper[c] or (lower[c] and upper[c - 1])
            joined = list(names)
            for c in flawed(names if at < header else upper):
                if c < len(cells):
                    joined[c] = " ".join(filter(None, dict.fromkeys([upper[c], lower[c]])))
            is_group = at > header or len(set(other) - {""}) > 1
            if is_group and len(flawed(joined)) < len(flawed(names)):
                names = joined
        # A recipe or a model may know the columns by the one row's names.
        asked = [len(match_columns(self.request.names, n)) for n in (plain, column_names(names))]
        return cells if asked[0] > asked[1] else names

    def _candidate(self) -> int:
        """The row above the data that best names its columns, or else the first row of data."""
        top = range(len(self.rows) // 2 + 1)
        data = next(filter(self._starts_data, top), None)
        above = top if data is None else range(data)

        def may_name(at: int) -> bool:
            row = self.rows[at]
            just_above = at + 1 == data and _filled(row) > 1 and not any(map(is_value, row))
            has_index = not row[0] and self._words_and_values(row)[0] == len(self.valued) > 1
            return self._is_wide(row) or has_index or (just_above and bool(self.valued))

        def merit(at: int) -> tuple[int, ...]:
            row = self.rows[at]
            words, values = self._words_and_values(row)
            asked = sum(text_key(cell) in self.wanted for cell in row if cell)
            names = min(len(set(row) - {""}), len(self.used) - 1)  # an index may have no name
            # A blank line sets off a preamble, but may also lie between header and data.
            attached = not self.gap_below[at] or at + 1 == data
            return words > values, asked, len(row) == self.width, names, attached

        return max(filter(may_name, above), key=merit, default=data or 0)

    def _starts_data(self, at: int) -> bool:
        row = self.rows[at]
        words, values = self._words_and_values(row)
        return self._is_wide(row) and (values > words or not self.valued)

    def _has_known_text(self, at: int) -> bool:
        """Whether the row has an id or a category, as data does and units do not."""
        row = self.rows[at]
        texts = [c for c in self.judged if c not in self.valued and _at(row, c)]
        return any(self._recurs(at, c) or re.search(r"\d", row[c]) for c in texts)

    def _recurs(self, at: int, column: int) -> bool:
        key = text_key(_at(self.rows[at], column))
        later = (row for row in self.rows[at + 1 :] if len(row) == 1 or row != self.rows[at])
        return key is not None and any(text_key(_at(row, column)) == key for row in later)

    def _is_axis(self, at: int) -> bool:
        """Whether the row's numbers name columns: 0, 1, 2 or the wavelengths of a spectrum."""

        def steps(row: Row) -> set[float]:
            read = [read_number(_at(row, column), ".") for column in self.valued]
            numbers = [number for number in read if number is not None]
            return {np.sign(b - a) for a, b in pairwise(numbers)} if len(numbers) >= 12 else set()

        row, later = self.rows[at], self.rows[at + 1 : at + 4]
        counting = [str(number) for number in range(len(row))]
        if len(row) >= 4 and later and row in (counting, ["", *counting[:-1]]):
            return True
        return steps(row) in ({1}, {-1}) and any(steps(other) != steps(row) for other in later)

    def is_caption(self, at: int) -> bool:
        """Whether this row continues the header, with units or a second name for each column."""
        if at >= len(self.rows) - 1:
            return False
        row = self.rows[at]
        if (len(row) > 1 or len(row[0]) > 3) and all(set(cell) <= set("-=:+") for cell in row):
            return True  # a rule, or dashes for "no unit"
        above = self.rows[at - 1]
        if any(_at(row, c) == _at(above, c) != "" and not is_value(row[c]) for c in self.valued):
            return True  # a merged cell of the header reaches down to it
        words, values = self._words_and_values(row)
        if values or not words or self._has_known_text(at):
            return False
        cells = {row[c] for c in self.valued if _at(row, c) and not self._recurs(at, c)}
        bare = not any(_at(row, column) for column in self.judged if column not in self.valued)
        return len(cells) > 1 or (bare and len(row) > 1 and any(map(_UNIT.search, cells)))


def _at(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _filled(row: Row) -> int:
    return len(row) - row.count("")
