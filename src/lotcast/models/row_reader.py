"""The half of a model that reads new rows as its training table was read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.errors import UserError
from lotcast.models.card import Card
from lotcast.models.findings import Findings
from lotcast.models.history import History
from lotcast.models.inputs import Frame, as_frame
from lotcast.models.log_reader import column_times
from lotcast.models.monitoring.reference import Reference
from lotcast.models.percentages import learned_conventions
from lotcast.models.preprocessing import Preprocessor
from lotcast.models.roles import Roles
from lotcast.models.target import Target
from lotcast.models.traces import (
    NO_TRACES,
    TraceInput,
    Traces,
    as_sources,
    nested_columns,
    with_summaries,
)
from lotcast.tables import (
    Kind,
    ReadOptions,
    Source,
    Table,
    match_columns,
    read_batches,
    read_bytes,
    read_table,
    to_dates,
)
from lotcast.tables.options import Learned
from lotcast.traces.summarizer import Summarizer

#: A table or its location, one record, or a list of records.
Input = Source | Frame


class RowReader:
    """Every route's door to a model: it gives frames that are ready to predict."""

    target: Target
    roles: Roles
    preprocessor: Preprocessor
    card: Card
    findings: Findings
    reference: Reference
    history: History | None
    traces: list[Summarizer]

    @cached_property
    def conventions(self) -> Learned:
        """How the training table wrote numbers, dates and missing values."""
        outcomes = [self.target.name, *self.roles.late]
        return learned_conventions(self.card, self.preprocessor, self.findings.domain, outcomes)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each column that a row must have, by name."""
        if self.history is None:
            return self.preprocessor.kinds
        time: Kind = "date" if self.history.reader.has_dates else "number"
        segments: dict[str, Kind] = dict.fromkeys(self.history.segments, "text")
        return segments | self.preprocessor.kinds | {self.history.reader.time: time}

    @cached_property
    def given_kinds(self) -> dict[str, Kind]:
        """`kinds` without what traces add, and with the columns that join a row to its traces."""
        added = {name for summarizer in self.traces for name in summarizer.names}
        joining = {name: k for each in self.traces for name, k in each.joining_kinds.items()}
        return joining | {name: kind for name, kind in self.kinds.items() if name not in added}

    def _reading(self, also: tuple[str | None, ...]) -> dict[str, Any]:
        labels = self.target.name if self.history and self.target.classes else None
        keys = [name for summarizer in self.traces for name in summarizer.layout.keys]
        return {
            "expected": self.given_kinds,
            "verbatim": list(filter(None, [*self.roles.ids, *keys, self.roles.lot, labels, *also])),
            "fallback": self.conventions,
            **({"optional": self.history.reader.results} if self.history else {}),
        }

    def read(
        self,
        source: Source,
        options: ReadOptions | None = None,
        *also: str | None,
        traces: Traces = NO_TRACES,
        **keywords: Any,
    ) -> Table:
        """Read with the model's column kinds, and the columns in `also` as they are written."""
        table = read_table(source, options or ReadOptions(), **self._reading(also) | keywords)
        frame, notes = with_summaries(self.traces, table.frame, table.conventions, traces)
        return replace(table, frame=self.extend(frame), notes=table.notes + notes)

    def read_body(self, body: bytes) -> Table:
        """Read the CSV text of a request. A cell of any column can be a flaw, results included."""
        reading = self._reading(())
        kinds = reading.pop("optional", {}) | reading.pop("expected")
        return read_bytes(body, expected=kinds, **reading)

    def batches(
        self, source: Source, options: ReadOptions, *also: str | None, traces: Traces = NO_TRACES
    ) -> Iterator[Table]:
        """Read as `read` does, in batches. Memory is constant without a history or traces."""
        if self.history or self.traces or traces.sources:
            # Any row may come before any other in time, and any reading may belong to it.
            return iter([self.read(source, options, *also, traces=traces)])
        return read_batches(source, options, **self._reading(also))

    def read_input(
        self, rows: Input, *also: str | None, traces: TraceInput = None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Any input as a frame that is ready to predict, and notes on reading it."""
        frame, notes = self.read_rows(rows, *also, traces=traces)
        return self.extend(frame), notes

    def read_rows(
        self, rows: Input, *also: str | None, traces: TraceInput = None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Any input as a frame whose columns are spelt as in training, and notes on reading it."""
        nested = {}
        if self.traces and not isinstance(rows, str | Path):
            rows = as_frame(rows)
            nested = {
                name: rows[name].array for name in nested_columns(self.traces) if name in rows
            }
            rows = rows.drop(columns=list(nested))
        frame, notes = self._as_trained(rows, also)
        frame, more = self.summarize(frame.assign(**nested) if nested else frame, traces)
        return frame, notes + more

    def summarize(self, frame: pd.DataFrame, traces: TraceInput) -> tuple[pd.DataFrame, list[str]]:
        """The rows with the summaries of their traces, if the model has any, and notes."""
        if traces is None and not self.traces:
            return frame, []
        given = Traces(as_sources(traces), are_optional=self.holds_results(frame.columns))
        return with_summaries(self.traces, frame, self.conventions, given)

    def _as_trained(
        self, rows: Input, also: tuple[str | None, ...]
    ) -> tuple[pd.DataFrame, list[str]]:
        if isinstance(rows, str | Path):
            table = read_table(rows, **self._reading(also))
            return table.frame, table.notes
        frame, kinds = as_frame(rows), self.given_kinds
        is_ready = frame.columns.is_unique and set(frame.columns.tolist()) >= kinds.keys()
        if not is_ready or (self.conventions.clocks and len(frame)):
            table = read_table(frame, **self._reading(also))
            return table.frame.set_axis(frame.index), table.notes
        # Numbers and dates that came as text are read as a file's are, which gives the same notes.
        as_text = {
            name: kinds[name]
            for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
            if kinds.get(name, "text") != "text" and dtype.kind == "O"
        }
        if not (as_text and len(frame)):
            return frame, []
        table = self.read_cells(frame[list(as_text)], as_text)
        frame = frame.copy(deep=False)
        frame[list(as_text)] = table.frame.set_axis(frame.index)
        return frame, table.notes

    def read_cells(self, cells: pd.DataFrame, kinds: dict[str, Kind]) -> Table:
        """Read columns of text as numbers and dates, with the notes that a file would get."""
        name, *others = cells.columns
        if not others and kinds[name] == "date":
            # A live row's time stamp: the whole reader takes longer than the prediction.
            dates = to_dates(cells[name], self.conventions)
            if not np.isnat(dates).any():
                return Table(pd.DataFrame({name: dates}), [], self.conventions)
        return read_table(cells, expected=kinds, fallback=self.conventions)

    def extend(self, frame: pd.DataFrame, **how: Any) -> pd.DataFrame:
        """The frame with what `History.extend` derives from earlier rows, if there is a history."""
        if self.history is None:
            return frame
        absent = [name for name in self.preprocessor.kinds if name not in frame.columns]
        readings = self.history.reader.sensors.kinds
        if absent and readings.keys() <= {*absent} and self.holds_results(frame.columns):
            frame = pd.concat([frame, pd.DataFrame(np.nan, frame.index, absent)], axis=1)
        return self.history.extend(frame, self.conventions, **how)

    def holds_results(self, columns: Iterable[str]) -> bool:
        """Whether a row with these columns may lack the readings, since it brings a lab result."""
        return bool(self.history and match_columns(self.history.reader.results, columns))

    def rows_since(self, frame: pd.DataFrame, since: object) -> pd.DataFrame:
        """The rows from that time on, or all of them if it is None."""
        if since is None:
            return frame
        if self.roles.time is None:
            raise UserError("--since needs a model that was trained with --time. Leave it out.")
        has_dates = self.reference.is_dated
        given = pd.DataFrame({"--since": [since]})
        (start,) = column_times(given, "--since", has_dates, self.conventions)
        if np.isnan(start):
            raise UserError(f"--since is {since!r}. Write it as {self.roles.time!r} is written.")
        times = column_times(frame, self.roles.time, has_dates, self.conventions)
        return frame.iloc[np.flatnonzero(times >= start)]
