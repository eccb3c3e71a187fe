"""Reading a source into the columns and kinds that a model expects, part by part."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from lotcast.core.errors import UserError
from lotcast.tables import columns
from lotcast.tables.arrays import Cells, as_text, is_text, joined
from lotcast.tables.clocks import add_clocks
from lotcast.tables.columns import Values
from lotcast.tables.conventions import Conventions
from lotcast.tables.dates import Dates
from lotcast.tables.keys import match_column, match_columns
from lotcast.tables.limits import check_memory
from lotcast.tables.notes import cell_notes
from lotcast.tables.numbers import Numbers
from lotcast.tables.parts import Kind, Part, Request, Source, Table
from lotcast.tables.sources import read_parts, source_name
from lotcast.tables.targets import find_target, read_target


@dataclass
class Expectation:
    """Converts a source's parts to the `expected` columns, and any `optional` ones that it has."""

    source: Source | bytes
    conventions: Conventions
    expected: Mapping[str, Kind]
    verbatim: Collection[str]
    optional: Mapping[str, Kind] = field(default_factory=dict)
    target: str | None = None
    #: Whether every file must have all the expected columns.
    for_model: bool = True

    def __post_init__(self) -> None:
        names = tuple(filter(None, [self.target, *self.verbatim, *self.expected]))
        self._request = Request(self.conventions.options, names, for_model=self.for_model)
        self._name, self._typed = source_name(self.source), True
        self._target_cells: list[Cells] = []  # converted once all are known
        self._tallies: dict[str, Numbers | Dates] = {}
        self.conventions.other_columns = self._all_columns

    def read(self) -> Table:
        """The whole table."""
        frames, cells = [], 0
        for table in self.batches():
            frames.append(table.frame)
            cells += table.frame.size
            check_memory(8 * cells, self._name)  # for joining them
        frame = frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
        if (name := self.target) is not None:
            written, classes = joined(self._target_cells), bool(match_column(name, self.verbatim))
            frame[name] = read_target(
                name, written, self.conventions, self._request, typed=self._typed, classes=classes
            )
        notes = list(dict.fromkeys([*self._request.notes, *table.notes]))
        return Table(frame, notes, self.conventions.settled(), name, table.flaws)

    def batches(self) -> Iterator[Table]:
        """A table per part. The last has the notes, since only then are the counts known."""
        frame, empty_rows, progress = None, 0, 0.0
        for part in read_parts(self.source, self._request):
            empty_rows += part.empty_rows
            if part.cells.num_rows:
                if frame is not None:
                    yield Table(frame, [], self.conventions.settled(), progress=progress)
                frame, progress = self._convert(part), part.progress
        if frame is None:
            raise UserError(f"{self._name} has no rows of data. Check the export.")
        for tally in self._tallies.values():
            tally.require()
        notes = cell_notes(self._tallies.values(), self.conventions, empty_rows)
        flaws = [t.strays(self.expected[name]) for name, t in self._tallies.items() if t.unread]
        yield Table(frame, [*self._request.notes, *notes], self.conventions.settled(), flaws=flaws)

    def _all_columns(self) -> Iterator[Cells]:
        for part in read_parts(self.source, replace(self._request, notes=[])):
            yield from part.cells.columns

    def _convert(self, part: Part) -> pd.DataFrame:
        names: list[str] = part.cells.column_names
        spelling = match_columns([*self.expected, *self.optional], names)
        verbatim = match_columns(self.verbatim, names)
        target = None if self.target is None else find_target(self.target, names, self._name)
        self._typed &= part.typed
        cells = dict(zip(names, part.cells.columns, strict=True))
        self.conventions.find_decimal_mark((cells[n] for n in names if n not in verbatim), part)
        values: dict[str, Values] = {}
        for name, column in cells.items():
            if name == target:
                self.target = spelling.get(name, name)
                self._target_cells.append(column)
                values[self.target] = np.zeros(len(column), bool)  # holds the column's place
            elif name in spelling and name not in verbatim:
                values[spelling[name]] = self._as_kind(spelling[name], column)
            elif name in verbatim or name not in part.unnamed or len(part.unnamed) == len(names):
                as_is = not is_text(column) and (part.typed or name not in verbatim)
                values[spelling.get(name, name)] = (
                    columns.typed_values(column, self.conventions)
                    if as_is
                    else pd.array(as_text(column), dtype="str")
                )
        frame = pd.DataFrame(values, index=pd.RangeIndex(part.cells.num_rows), copy=False)
        return add_clocks(frame, self.conventions.clocks)

    def _as_kind(self, name: str, cells: Cells) -> Values:
        kind = self.expected.get(name) or self.optional[name]
        if kind == "text":
            return columns.text_values(name, self.conventions.words(cells))
        tally = Dates(name) if kind == "date" else Numbers(name)
        if name in self.expected:
            tally = self._tallies.setdefault(name, tally)
            return np.require(tally.parse(cells, self.conventions), requirements="W")
        # An optional column of another kind stays text. The caller decides whether that matters.
        with suppress(UserError):
            values = tally.parse(cells, self.conventions)
            tally.require()
            return np.require(values, requirements="W")
        return pd.array(as_text(cells), dtype="str")
