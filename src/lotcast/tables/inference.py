"""Reading a source whose columns' kinds are not known yet."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.errors import UserError, listing
from lotcast.tables import columns
from lotcast.tables.arrays import TEXT, Cells, as_text, is_text, joined
from lotcast.tables.clocks import add_clocks, find_clocks
from lotcast.tables.columns import GrowingNumbers, Values
from lotcast.tables.conventions import Conventions
from lotcast.tables.keys import match_columns
from lotcast.tables.limits import check_memory
from lotcast.tables.notes import cell_notes, text_note
from lotcast.tables.parts import Part, Request, Source, Table
from lotcast.tables.sources import read_parts, source_name
from lotcast.tables.tally import Tally
from lotcast.tables.targets import MOST_LABELS, check_target, find_target, read_target

LARGE_CELLS = 16_000_000  # from here on, numbers are stored as float32


@dataclass
class Inference:
    """Infers each column's kind. Numbers are converted part by part, and the rest at the end."""

    source: Source | bytes
    conventions: Conventions
    target: str | None
    verbatim: Collection[str]
    #: Read only the first part, up to this many rows, and keep the columns that are empty there.
    head_rows: int | None = None

    def __post_init__(self) -> None:
        names = tuple(filter(None, [self.target, *self.verbatim]))
        self._request, self._name = (
            Request(self.conventions.options, names),
            source_name(self.source),
        )
        # What an earlier pass found out too late.
        self._not_numbers: set[str] = set()
        self._precise: set[str] = set()

    def read(self) -> Table:
        """The table. Where later rows change a column's type, the source is read once more."""
        while not self._collect():
            pass
        return self._table()

    def _collect(self) -> bool:
        """Gather the columns. False if one turned out to be text, or to need float64."""
        self._columns: dict[str, GrowingNumbers | list[Cells]] = {}
        self._rows, self._empty_rows, self._typed = 0, 0, True
        self._unnamed: set[str] = set()
        self._roles: dict[str, str] = {}
        for part in read_parts(self.source, self._request):
            if self.head_rows and part.cells.num_rows:
                self._add(replace(part, cells=part.cells[: self.head_rows], progress=1))
                break
            self._add(part)
        if not self._rows:
            raise UserError(f"{self._name} has no rows of data. Check the export.")
        if self.target is not None:
            self.target = find_target(self.target, self._columns, self._name)
        known = len(self._not_numbers) + len(self._precise)
        for name, column in self._columns.items():
            if isinstance(column, GrowingNumbers):
                if name == self.target:
                    check_target(column.numbers)
                if not column.numbers.are_measures:
                    self._not_numbers.add(name)
                elif column.lost_precision:
                    self._precise.add(name)
        return known == len(self._not_numbers) + len(self._precise)

    def _add(self, part: Part) -> None:
        cells = dict(zip(part.cells.column_names, part.cells.columns, strict=True))
        self._typed &= part.typed
        self._unnamed |= part.unnamed
        self._empty_rows += part.empty_rows
        if not cells.keys() <= self._columns.keys():
            names = [*self._columns, *cells]
            self._roles = dict.fromkeys(match_columns([self.target or ""], names), "target")
            self._roles |= dict.fromkeys(match_columns(self.verbatim, names), "verbatim")
        others = (column for name, column in cells.items() if self._roles.get(name) != "verbatim")
        self.conventions.find_decimal_mark(others, part)
        for name in cells:
            if name not in self._columns:
                self._columns[name] = [pa.nulls(self._rows, TEXT)] if self._rows else []
        rows = part.cells.num_rows
        large = (self._rows + rows) * len(self._columns) > LARGE_CELLS
        for name, column in self._columns.items():
            piece = cells[name] if name in cells else pa.nulls(rows, TEXT)
            if isinstance(column, GrowingNumbers):
                column.add(piece, self.conventions, large=large)
            elif column or not (grown := self._start_numbers(name, piece, part)):
                column.append(piece)
            else:
                self._columns[name] = grown
        self._rows += rows
        self._check_memory(part, large=large)

    def _start_numbers(self, name: str, cells: Cells, part: Part) -> GrowingNumbers | None:
        role = self._roles.get(name)
        if role == "verbatim" or name in self._not_numbers:
            return None
        if cells.type == pa.float64():
            promising = not part.typed or part.progress < 1
        else:
            promising = not part.typed and is_text(cells) and columns.may_be_numbers(cells)
        if not promising or (role and pc.count_distinct(cells).as_py() <= MOST_LABELS):
            return None
        grown = GrowingNumbers(name, may_narrow=not role and name not in self._precise)
        grown.add(cells, self.conventions, large=False)
        return grown if grown.numbers.read and grown.numbers.are_measures else None

    def _check_memory(self, part: Part, *, large: bool) -> None:
        if part.progress == 1 and not large:
            return
        held = sum(
            sum(piece.get_total_buffer_size() for piece in column)
            if isinstance(column, list)
            else self._rows * (4 if column.may_narrow else 8)
            for column in self._columns.values()
        )
        # A query's length is unknown, so it only has to leave room for finishing the table.
        check_memory(max(held / max(part.progress, 1e-9) - held, held / 4), self._name)

    def _table(self) -> Table:
        held = {n: joined(c) for n, c in self._columns.items() if isinstance(c, list)}
        self.conventions.other_columns = held.values
        values: dict[str, Values] = {}
        judged = [name for name in held if name not in self._roles and not self._typed]
        tallies: list[Tally] = []
        empty = [n for n in judged if as_text(held[n]).null_count == self._rows]
        empty = [] if self.head_rows else empty
        for name, column in self._columns.items():
            if isinstance(column, GrowingNumbers):
                values[name] = self._finish_numbers(name, column)
                tallies.append(column.numbers)
            elif name not in empty:
                values[name] = self._convert(name, held[name], tallies)
        notes = cell_notes(tallies, self.conventions, self._empty_rows)
        if named := [name for name in empty if name not in self._unnamed]:
            notes.append(f"Left out empty columns: {listing(named)}.")
        self.conventions.strays = {t.name: list(t.first_rows) for t in tallies if t.unread}
        frame = pd.DataFrame(values, copy=False)
        self.conventions.clocks = clocks = find_clocks(frame, self.conventions.units, self.target)
        notes += [f"Added the time of day in {clocks[date]!r} to {date!r}." for date in clocks]
        frame = add_clocks(frame, clocks)
        return Table(frame, [*self._request.notes, *notes], self.conventions.settled(), self.target)

    def _finish_numbers(self, name: str, column: GrowingNumbers) -> Values:
        if self._typed or name == self.target:
            return column.values
        if (times := columns.as_dated(name, column.values, self.conventions)) is not None:
            self._request.note(f"The numbers in {name!r} are read as dates.")
            return times
        return columns.simplest(column.values, column.numbers)

    def _convert(self, name: str, cells: Cells, tallies: list[Tally]) -> Values:
        role, typed = self._roles.get(name), self._typed
        if name == self.target:
            classes = role == "verbatim"
            return read_target(
                name, cells, self.conventions, self._request, typed=typed, classes=classes
            )
        if role and (is_text(cells) or not typed):
            return columns.text_values(name, as_text(cells))
        if not is_text(cells):
            return columns.typed_values(cells, self.conventions)
        values, tally = columns.infer(name, cells, self.conventions, typed=typed)
        if tally:
            tallies.append(tally)
        elif note := text_note(name, cells):
            self._request.note(note)
        return values
