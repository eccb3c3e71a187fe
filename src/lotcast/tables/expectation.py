"""Reading a source into the columns and kinds that a model expects, part by part."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lotcast.core.errors import UserError
from lotcast.tables import columns
from lotcast.tables.arrays import Cells, as_text, is_text
from lotcast.tables.clocks import add_clocks
from lotcast.tables.columns import Values
from lotcast.tables.conventions import Conventions
from lotcast.tables.dates import Dates
from lotcast.tables.inference import find_target
from lotcast.tables.keys import match_columns
from lotcast.tables.notes import cell_notes
from lotcast.tables.numbers import Numbers
from lotcast.tables.parts import Kind, Part, Request, Table


@dataclass
class Expectation:
    """Converts a source's parts to the `expected` columns, and any `optional` ones that it has."""

    source: str
    request: Request
    conventions: Conventions
    expected: Mapping[str, Kind]
    verbatim: Collection[str]
    optional: Mapping[str, Kind]
    target: str | None = None  # left as unconverted cells in `target_cells`
    target_cells: list[Cells] = field(default_factory=list)
    typed: bool = True
    _tallies: dict[str, Numbers | Dates] = field(default_factory=dict)

    def batches(self, parts: Iterator[Part]) -> Iterator[Table]:
        """A table per part. The last has the notes, since only then are the counts known."""
        frame, empty_rows, progress = None, 0, 0.0
        for part in parts:
            empty_rows += part.empty_rows
            if part.cells.num_rows:
                if frame is not None:
                    yield Table(frame, [], self.conventions.settled(), progress=progress)
                frame, progress = self._convert(part), part.progress
        if frame is None:
            raise UserError(f"{self.source} has no rows of data. Check the export.")
        for tally in self._tallies.values():
            tally.require()
        notes = cell_notes(self._tallies.values(), self.conventions, empty_rows)
        flaws = [t.strays(self.expected[name]) for name, t in self._tallies.items() if t.unread]
        yield Table(frame, [*self.request.notes, *notes], self.conventions.settled(), flaws=flaws)

    def _convert(self, part: Part) -> pd.DataFrame:
        names: list[str] = part.cells.column_names
        spelling = match_columns([*self.expected, *self.optional], names)
        verbatim = match_columns(self.verbatim, names)
        target = None if self.target is None else find_target(self.target, names, self.source)
        self.typed &= part.typed
        cells = dict(zip(names, part.cells.columns, strict=True))
        self.conventions.find_decimal_mark((cells[n] for n in names if n not in verbatim), part)
        values: dict[str, Values] = {}
        for name, column in cells.items():
            if name == target:
                self.target = spelling.get(name, name)
                self.target_cells.append(column)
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
