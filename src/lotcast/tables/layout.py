"""Finding the table among the rows of a text file or a sheet: titles, header, units, totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.errors import UserError, listing
from lotcast.tables.arrays import as_mask, as_text
from lotcast.tables.dates import is_date
from lotcast.tables.keys import column_names, is_positional, text_key
from lotcast.tables.limits import check_width
from lotcast.tables.parts import Part, Request
from lotcast.tables.spelling import MISSING_VALUE, TRUTH, is_number, read_number

HEAD_ROWS = 120
_JUDGED_COLUMNS = 60
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?")
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|总计|合計):?", re.I
)
Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    header: list[str]  # one cell per column; blank where there is none
    start: int  # the first row of data

    @property
    def names(self) -> list[str]:
        return column_names(self.header)

    @property
    def unnamed(self) -> frozenset[str]:
        return frozenset(n for n, cell in zip(self.names, self.header, strict=True) if not cell)


def is_value(cell: str) -> bool:
    """Whether a cell is something that seldom names a column."""
    return is_number(cell) or is_date(cell) or cell.lower() in TRUTH or bool(_CLOCK.fullmatch(cell))


def find_layout(head: Sequence[Row], request: Request, source: str) -> Layout | None:
    """Where the table is, judged from the first rows. None if they are all empty."""
    stripped = {at: [cell.strip() for cell in row] for at, row in enumerate(head)}
    filled = {at: row for at, row in stripped.items() if any(row)}
    if not filled:
        return None
    positions, rows = list(filled), _Rows(list(filled.values()), request, source)
    header = rows.find_header()
    top = rows.first_of_table() if header is None else header
    if top:
        title = " ".join(filter(None, rows.rows[0]))[:60]
        request.note(f"Skipped {top} line{'s' * (top > 1)} above the table, from {title!r}.")
    if header is None:
        request.note("There is no header row, so the columns are named c1, c2, ...")
        return Layout([""] * rows.width, positions[top])
    cells, last = list(rows.rows[header]), header
    while last < header + 3 and rows.is_caption(last + 1):
        last += 1
        caption = listing(filter(None, rows.rows[last]), 3)
        request.note(f"Skipped a row of units or descriptions below the header: {caption}.")
    if len(cells) < rows.width and not any(any(row[len(cells) :]) for row in rows.body):
        cells += [""] * (rows.width - len(cells))
    layout = Layout(cells, positions[last] + 1)
    if copies := [
        name for name, cell in zip(layout.names, cells, strict=True) if cell and name != cell
    ]:
        request.note(f"Repeated headers were numbered: {listing(copies)}.")
    return layout


class _Rows:
    """The first filled rows. The later half shows what the data is like."""

    def __init__(self, rows: list[list[str]], request: Request, source: str) -> None:
        self.rows, self.request, self.source = rows, request, source
        self.body = rows[len(rows) // 2 :]
        lengths = [len(row) for row in self.body]
        self.width = max(set(lengths), key=lambda length: (lengths.count(length), length))
        check_width(max(map(len, rows)), source)
        self.used = [c for c in range(self.width) if any(_at(row, c) for row in self.body)]
        half = _JUDGED_COLUMNS // 2
        self.judged = sorted({*self.used[:half], *self.used[-half:]})
        self.absent = MISSING_VALUE | {text_key(value) for value in request.options.missing}
        self.valued = [c for c in self.judged if self._holds_values(c)]
        self.wanted = {text_key(name) for name in request.names}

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
            if self._is_wide(row) or (len(row) == self.width and values > words):
                return at
        return 0

    def find_header(self) -> int | None:
        choice = self.request.options.header
        if choice is False:
            return None
        at = self._candidate()
        row = self.rows[at]
        if choice or any(
            text_key(cell) in self.wanted for cell in row if cell and not is_value(cell)
        ):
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
        if self.request.for_model and 2 * sum(text_key(c) in self.wanted for c in row) > len(row):
            return at
        if not words:
            return None
        raise UserError(
            f"The first row of {self.source} ({listing(row, 5)}) could be a header or data. "
            "Add --header or --no-header."
        )

    def _candidate(self) -> int:
        """The fullest row above the data, or else the first row of data."""
        above: list[int] = []
        for at, row in enumerate(self.rows[: len(self.rows) // 2 + 1]):
            words, values = self._words_and_values(row)
            wide = self._is_wide(row) and not row[0].startswith(("# ", "//"))
            if wide and (values > words or not self.valued):
                break
            if not above or words or not any(self._is_wide(self.rows[i]) for i in above):
                above.append(at)
            if above[-1] != at or (wide and _filled(row) >= len(self.used) > 2):
                break
        else:
            at = 0

        def merit(i: int) -> tuple[bool, int, int]:
            named = sum(text_key(cell) in self.wanted for cell in self.rows[i] if cell)
            words, values = self._words_and_values(self.rows[i])
            return words > values, named, min(_filled(self.rows[i]), self.width)

        def may_name(i: int) -> bool:
            row = self.rows[i]
            return self._is_wide(row) or (
                merit(i)[0]
                and _filled(row) > 1
                and bool(self.valued)
                and self._words_and_values(row)[0] == len(self.valued)
            )

        return max(filter(may_name, above), key=merit, default=at)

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
        if all(set(cell) <= set("-=:+") for cell in row) and any("---" in cell for cell in row):
            return True
        words, values = self._words_and_values(row)
        others = [c for c in self.judged if c not in self.valued and _at(row, c)]
        if values or not words or any(self._recurs(at, c) for c in [*others, *self.valued]):
            return False
        if any(character.isdigit() for c in others for character in row[c]):
            return False  # an id, so a row of data
        distinct = {_at(row, column) for column in self.valued} - {""}
        return len(distinct) > 1 or (
            not others and re.search(r"[\[(%°/]", min(distinct)) is not None
        )


def _at(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def only_data(parts: Iterator[Part], layout: Layout, request: Request) -> Iterator[Part]:
    """Drop a file's empty rows, repeats of its header, and a closing row of totals."""
    previous = None
    for part in parts:
        cells, empty = _without_rows(part.cells, [""] * len(layout.header))
        if any(layout.header) and len(layout.header) > 1:
            cells, repeats = _without_rows(cells, layout.header)
            if repeats:
                request.note("Skipped rows that repeat the header.")
        if previous is not None and not cells.num_rows:
            previous = replace(previous, empty_rows=previous.empty_rows + empty)
            continue
        if previous is not None:
            yield previous
        previous = replace(part, cells=cells, empty_rows=empty, unnamed=layout.unnamed)
    if previous is not None:
        yield replace(previous, cells=_without_totals(previous.cells, request))


def _without_rows(table: pa.Table, like: Row) -> tuple[pa.Table, int]:
    rows = np.arange(table.num_rows)
    for column, cell in zip(table.itercolumns(), like, strict=True):
        text = as_text(column if len(rows) == table.num_rows else column.take(rows))
        rows = rows[as_mask(pc.equal(text, cell) if cell else text.is_null())]
        if not len(rows):
            return table, 0
    return table.filter(~np.isin(np.arange(table.num_rows), rows)), len(rows)


def _without_totals(table: pa.Table, request: Request) -> pa.Table:
    if table.num_rows < 3 or table.num_columns < 2:
        return table
    last = [(column, str(column[-1].as_py() or "").strip()) for column in table.itercolumns()]
    (column, label), *rest = [pair for pair in last if pair[1]] or last
    if not _TOTAL.fullmatch(label) or not all(is_number(cell) or not cell for _, cell in rest):
        return table
    if pc.sum(pc.equal(as_text(column), label)).as_py() > 1:
        return table
    request.note(f"Skipped the last row, {label!r}, which sums up the others.")
    return table.slice(0, table.num_rows - 1)
