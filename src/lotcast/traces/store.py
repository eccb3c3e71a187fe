"""Gather each result's readings from a source of any size and order, by an external sort."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.tables import ReadOptions, Source, Table, text_key
from lotcast.tables.arrays import as_text, from_series, is_text
from lotcast.tables.conventions import Conventions
from lotcast.tables.numbers import Numbers
from lotcast.traces.join import Cells
from lotcast.traces.layout import Layout, as_times
from lotcast.traces.readings import Channel, Readings

#: How many numbers are sorted at a time, and summarised at a time.
RUN_VALUES, PARTITION_VALUES = 8_000_000, 3_000_000


@dataclass(frozen=True)
class _Run:
    """Rows in the order of their cells."""

    #: The cells that it has rows of, and the row of the file at which each starts or the last ends.
    cells: Array
    starts: Array


class Store:
    """The readings that `cells` wants. Past the size of a run, they lie in a temporary file.

    A row holds its time, the channels' columns and, from a historian, a tag's code and its value.
    """

    def __init__(self, layout: Layout, cells: Cells) -> None:
        self.cells, self._layout = cells, layout
        named = [(name, False) for name in layout.numbers] + [(t, True) for t in layout.texts]
        self._columns = {channel: position for position, channel in enumerate(named)}
        self._width = 1 + len(named) + 2 * (layout.tag is not None)
        self._file = tempfile.SpooledTemporaryFile(8 * RUN_VALUES)  # noqa: SIM115
        self._runs: list[_Run] = []
        self._sizes = np.zeros(cells.count, np.int64)
        self._tag_codes: dict[Channel, int] = {}
        self._words: dict[str, int] = {}
        #: Each tag as it was first written, by its key.
        self.tags: dict[str, str] = {}
        #: The columns that the source has.
        self.seen: set[str] = set()
        self.rows_read = 0
        self.notes: list[str] = []
        self.conventions = ReadOptions()

    def close(self) -> None:
        """Remove the temporary file."""
        self._file.close()

    def read(self, source: Source, options: ReadOptions) -> None:
        """Take in the source."""
        waiting: list[tuple[Array, Array]] = []
        for table in self._layout.batches(source, options):
            waiting.append(self._rows(table))
            self.rows_read += len(table.frame)
            self.seen.update(table.frame.columns)
            self.notes, self.conventions = table.notes, table.conventions
            if sum(rows.size for _, rows in waiting) >= RUN_VALUES:
                self._write(waiting)
        if waiting:
            self._write(waiting)

    @property
    def rows_kept(self) -> int:
        """How many of the source's rows belong to a result."""
        return int(self._sizes.sum())

    @property
    def sizes(self) -> Array:
        """How many rows each result has."""
        before = np.r_[0, self._sizes.cumsum()]
        return np.asarray(before[self.cells.high] - before[self.cells.low])

    def _rows(self, table: Table) -> tuple[Array, Array]:
        """A batch's wanted rows, after their cells."""
        frame, layout = table.frame, self._layout
        rows = np.full((len(frame), self._width), np.nan)
        if layout.time is None:
            rows[:, 0] = np.arange(len(frame)) + self.rows_read
        else:
            rows[:, 0] = as_times(frame[layout.time], layout.has_dates, table.conventions)
        cells = self.cells.of(frame, rows[:, 0])
        for (name, is_words), position in self._columns.items():
            if name in frame:
                rows[:, 1 + position] = self._coded(frame[name]) if is_words else frame[name]
        if layout.tag is not None:
            rows[:, -2], rows[:, -1] = self._tagged(table)
            cells[np.isnan(rows[:, -2] + rows[:, -1])] = -1
        is_wanted = cells >= 0
        return (cells, rows) if is_wanted.all() else (cells[is_wanted], rows[is_wanted])

    def _coded(self, values: pd.Series) -> Array:
        codes, distinct = pd.factorize(values)
        words = as_text(from_series(pd.Series(distinct))).to_pylist()
        known = [word and self._words.setdefault(word, len(self._words)) for word in words]
        return np.array([*known, None], float)[codes]

    def _tagged(self, table: Table) -> tuple[Array, Array]:
        """The tags' codes and values. A tag's words, such as "Bad Input", get a code apart."""
        written = table.frame[self._layout.value]
        cells = from_series(written)
        rules = Conventions(ReadOptions(), table.conventions)
        values = np.require(Numbers(str(written.name)).parse(cells, rules), requirements="W")
        is_word = np.isnan(values) & is_text(cells)
        values[is_word] = self._coded(written[is_word])
        tags, names = pd.factorize(table.frame[self._layout.tag])
        codes = np.full((len(names) + 1, 2), np.nan)
        for position, name in enumerate(names):
            if key := text_key(name):
                self.tags.setdefault(key, str(name).strip())
                codes[position] = [
                    self._tag_codes.setdefault((key, kind), len(self._tag_codes))
                    for kind in (False, True)
                ]
        return codes[tags, is_word.astype(np.intp)], values

    def _write(self, waiting: list[tuple[Array, Array]]) -> None:
        cells, rows = map(np.concatenate, zip(*waiting, strict=True))
        waiting.clear()
        self._file.write(rows.take(np.argsort(cells, kind="stable"), axis=0).data)
        sizes = np.bincount(cells, minlength=self.cells.count)
        present = np.flatnonzero(sizes)
        self._runs.append(_Run(present, self.rows_kept + np.r_[0, sizes[present].cumsum()]))
        self._sizes += sizes

    def partitions(self) -> Iterator[Rows]:
        """All results, in groups whose readings lie together and are quick to hold."""
        order = np.argsort(self.cells.low, kind="stable")
        # A result takes room of its own, for its summaries and steps.
        loads = np.cumsum((self.sizes[order] + 200) * self._width) // PARTITION_VALUES
        return iter(np.split(order, np.flatnonzero(np.diff(loads)) + 1))

    def sample(self, most: int) -> Rows:
        """Results with traces from all over the table, no more than a few partitions hold."""
        found = np.flatnonzero(sizes := self.sizes)
        room = int(4 * PARTITION_VALUES / (sizes[found].mean() * self._width)) + 1
        # At random, since every nth result may be of one tool.
        return np.sort(np.random.default_rng(0).permutation(found)[: min(most, room)])

    def fetch(self, results: Rows) -> Readings:
        """The traces of these results."""
        low, high = self.cells.low[results], self.cells.high[results]
        cells, rows = self._cells_between(low, high)
        order = np.arange(len(cells))
        if (np.diff(cells) < 0).any() or (np.diff(rows[:, 0])[np.diff(cells) == 0] < 0).any():
            order = np.lexsort((rows[:, 0], cells))
        first, last = np.searchsorted(cells[order], [low, high])
        starts = np.r_[0, np.cumsum(last - first)]
        within = np.arange(starts[-1]) - np.repeat(starts[:-1], last - first)
        rows = rows.take(order[within + np.repeat(first, last - first)], axis=0)
        times = np.ascontiguousarray(rows[:, 0] if self._layout.time else within, np.float64)
        tags = rows[:, -2].astype(np.int32) if self._layout.tag else None
        return Readings(
            starts, times, rows[:, 1:], tags, self._columns, self._tag_codes, list(self._words)
        )

    def _cells_between(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The rows of every cell in these ranges, after their cells."""
        opened, closed = (np.bincount(c, minlength=self.cells.count + 1) for c in (low, high))
        is_wanted = np.cumsum(opened - closed) > 0
        stretches = np.flatnonzero(np.diff(is_wanted, prepend=False)).reshape(-1, 2)
        cells, rows = [np.zeros(0, np.intp)], [np.zeros((0, self._width))]
        for run in self._runs:
            for first, last in np.searchsorted(run.cells, stretches).tolist():
                starts = run.starts[first : last + 1]
                self._file.seek(8 * self._width * int(starts[0]))
                raw = self._file.read(8 * self._width * int(starts[-1] - starts[0]))
                rows.append(np.frombuffer(raw).reshape(-1, self._width))
                cells.append(np.repeat(run.cells[first:last], np.diff(starts)))
        return np.concatenate(cells), np.concatenate(rows)
