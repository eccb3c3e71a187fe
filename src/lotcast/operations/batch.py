"""Predict from a table of any size into a file."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from lotcast.core.errors import UserError
from lotcast.models.model import FittedModel
from lotcast.models.traces import NO_TRACES, Traces
from lotcast.models.unusual import Reasons, UnusualTally
from lotcast.operations.file_columns import arranged
from lotcast.tables import ReadOptions, Source, Table, write_table
from lotcast.tables.writer import is_text_format

#: With a history or traces a table is read whole, and predicted this many rows at a time.
_WHOLE_TABLE_ROWS = 65_536


@dataclass(frozen=True)
class Written:
    """What `predict_to_file` wrote."""

    output: str
    #: In the output: parts, or lots.
    rows: int
    model_version: int | None
    notes: list[str]


@dataclass
class Stream:
    """A source in batches as the model reads it, and the notes on how it was read."""

    model: FittedModel
    source: Source
    options: ReadOptions
    #: Small batches keep the progress bar moving where each row takes long.
    most_rows: int | None = None
    #: Only the rows from this time on are wanted.
    since: str | None = None
    traces: Traces = NO_TRACES
    notes: list[str] = field(default_factory=list)

    def note(self, notes: list[str]) -> None:
        """Add the notes that are new."""
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def frames(self, *also: str | None) -> Iterator[pd.DataFrame]:
        """Yield each batch, with the columns in `also` as they are written."""
        tables = self.model.batches(self.source, self.options, *also, traces=self.traces)
        is_whole = bool(self.model.history or self.model.traces)
        most_rows, is_empty = self.most_rows or is_whole * _WHOLE_TABLE_ROWS, True
        for table in _with_progress(_cut(tables, most_rows) if most_rows else tables):
            self.note(table.notes)
            if len(frame := self.model.rows_since(table.frame, self.since)) or self.since is None:
                is_empty = False
                yield frame
        if is_empty and self.since is not None:
            raise UserError(f"No row is as late as {self.since}. Give an earlier --since.")


def predict_to_file(
    model: FittedModel,
    source: Source,
    output: Path,
    options: ReadOptions,
    *,
    per_lot: bool = False,
    lot: str | None = None,
    measurements: bool = False,
    cluster: str | None = None,
    since: str | None = None,
    traces: Sequence[Source] = (),
) -> Written:
    """Write a prediction per row, or with `per_lot` or `lot` the rates per lot, to `output`."""
    if measurements and (per_lot or lot):
        raise UserError("--measurements gives a range for each row. Leave out --per-lot and --lot.")
    given = Traces(traces, options)
    if cluster is not None:
        from lotcast.operations.cluster.batches import map_on_cluster, mapper_at

        given = replace(given, mapper=mapper_at(cluster))
    stream = Stream(model, source, options, since=since, traces=given)
    is_text = is_text_format(output)

    def each(
        function: Callable[[FittedModel, pd.DataFrame], Any], *also: str | None
    ) -> Iterator[tuple[pd.DataFrame, Any]]:
        if cluster is None:
            return ((frame, function(model, frame)) for frame in stream.frames(*also))
        return map_on_cluster(cluster, function, model, stream.frames(*also))

    # A generator, so that the writer refuses a bad path before any row is read.
    def lots() -> Iterator[pd.DataFrame]:
        from lotcast.analysis.lots.rates import LotTally

        tally = LotTally(model, lot)
        for frame, predicted in each(FittedModel.predict_array, lot or model.lot_rates.lot):
            tally.add(frame, predicted)
        stream.note(tally.notes)
        yield tally.table()

    def predict(model: FittedModel, frame: pd.DataFrame) -> tuple[pd.DataFrame, Reasons]:
        predicted, reasons = model.predict_frame(frame)
        if is_text and isinstance(next(iter(model.target.classes), None), float):
            # A number would lose the ".0" that its label has.
            predicted["prediction"] = predicted["prediction"].astype(str)
        if measurements:
            expected = model.expected_measurements(model.encode(frame))
            predicted = pd.concat([predicted, expected.set_axis(frame.index)], axis=1)
        return predicted, reasons

    def parts() -> Iterator[pd.DataFrame]:
        unusual = UnusualTally()
        for _, (predicted, reasons) in each(predict):
            unusual.add(reasons)
            yield predicted
        stream.note(unusual.notes)

    layout = model.card.recipe.get("file_columns", {})
    predictions = lots() if per_lot or lot else arranged(parts(), layout)
    rows = write_table(predictions, output, inputs=[source, *traces])
    return Written(
        str(output), rows, model.identity.version if model.identity else None, stream.notes
    )


def _cut(tables: Iterator[Table], most_rows: int) -> Iterator[Table]:
    done = 0.0
    for table in tables:
        rows = len(table.frame)
        for start in range(0, rows, most_rows):
            left = max(rows - start - most_rows, 0) / rows
            progress = table.progress - left * (table.progress - done)
            yield replace(table, frame=table.frame[start : start + most_rows], progress=progress)
        done = table.progress


def _with_progress(tables: Iterator[Table]) -> Iterator[Table]:
    """On a terminal, a source of several batches gets a bar."""
    if not sys.stderr.isatty():
        yield from tables
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Predicting", total=1)
    try:
        for table in tables:
            if table.progress < 1:
                bar.start()
            yield table
            bar.update(task, completed=table.progress)
    finally:
        if bar.live.is_started:
            bar.stop()
