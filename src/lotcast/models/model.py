"""A trained model: reads rows as the training table was read, and predicts."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.errors import UserError
from lotcast.history.offset import Offset
from lotcast.models.acceptance import Costs, Spec
from lotcast.models.card import Card
from lotcast.models.column_lists import copied_name, named_column
from lotcast.models.ensemble import Ensemble, choose
from lotcast.models.findings import Findings
from lotcast.models.history import History
from lotcast.models.imputation.dead_inputs import DeadInputs
from lotcast.models.inputs import Frame, as_frame
from lotcast.models.intervals import Noise
from lotcast.models.log_reader import column_times
from lotcast.models.lots.settings import LotRates
from lotcast.models.lots.shared_error import SharedError
from lotcast.models.measurements import Measurements
from lotcast.models.monitoring.reference import Reference
from lotcast.models.percentages import check_percentages, learned_conventions
from lotcast.models.preprocessing import Preprocessor
from lotcast.models.roles import Roles
from lotcast.models.target import Target
from lotcast.models.traces import (
    NO_TRACES,
    TraceInput,
    Traces,
    as_sources,
    nested_columns,
    with_missing_traces,
    with_summaries,
)
from lotcast.models.unusual import Reasons, UnusualTally, find_reasons, row_columns
from lotcast.storage import stored
from lotcast.tables import (
    Kind,
    ReadOptions,
    Source,
    Table,
    match_columns,
    read_batches,
    read_bytes,
    read_table,
)
from lotcast.tables.options import Learned
from lotcast.traces.summarizer import Summarizer

#: A table or its location, one record, or a list of records.
Input = Source | Frame


@dataclass(frozen=True)
class Identity:
    """A registered model's name, version number and MLflow run."""

    name: str
    version: int
    run_id: str


@dataclass(frozen=True)
class Encoded:
    """A batch of rows as a model sees them."""

    features: Matrix
    #: Rows by features: whether it is empty, as it hardly ever was in training.
    dead: Array
    #: Why rows are unusual.
    reasons: Reasons


@stored("model")
@dataclass
class FittedModel:
    """Everything that a training stores, with the methods that predict rows."""

    target: Target
    roles: Roles
    preprocessor: Preprocessor
    ensemble: Ensemble
    card: Card
    findings: Findings
    #: For regression.
    noise: Noise | None
    shared_error: SharedError
    #: What `lotcast monitor` compares new rows with.
    reference: Reference = field(kw_only=True)
    #: If training had late measurements.
    measurements: Measurements | None = field(kw_only=True)
    #: If rows are predicted from the rows before them too.
    history: History | None = field(default=None, kw_only=True)
    #: One for each source of traces that training was given.
    traces: list[Summarizer] = field(default_factory=list, kw_only=True)
    identity: Identity | None = field(default=None, init=False)

    @classmethod
    def of(cls, model: "FittedModel") -> Self:
        """The same model as an instance of this class."""
        copy = cls(**{part.name: getattr(model, part.name) for part in fields(model) if part.init})
        copy.identity = model.identity
        return copy

    def __repr__(self) -> str:
        name = f"{self.identity.name}/{self.identity.version}" if self.identity else "unregistered"
        score = self.card.score
        return f"<Lotcast model {name}: {self.target.name}, {score.metric} {score.value:.4g}>"

    @cached_property
    def conventions(self) -> Learned:
        """How the training table wrote numbers, dates and missing values."""
        outcomes = [self.target.name, *self.roles.late]
        return learned_conventions(self.card, self.preprocessor, self.findings.domain, outcomes)

    @cached_property
    def spec(self) -> Spec | None:
        """The recipe's specification limits, if any."""
        return Spec(**given) if (given := self.card.recipe.get("spec")) else None

    @cached_property
    def costs(self) -> Costs | None:
        """The recipe's costs of wrong decisions, if any."""
        return Costs(**given) if (given := self.card.recipe.get("costs")) else None

    @cached_property
    def lot_rates(self) -> LotRates:
        """The recipe's settings for the table of lots."""
        return LotRates(**self.card.recipe.get("lot_rates", {}))

    @property
    def keeps_rows(self) -> bool:
        """Whether its recipe let it hold training rows. If not, its sample is simulated."""
        return bool(self.card.recipe.get("keep_rows", True))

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

    @cached_property
    def _offset(self) -> Offset | None:
        return self.history.offset(self.preprocessor) if self.history else None

    @cached_property
    def dead_inputs(self) -> DeadInputs:
        """Predicts the rows that lack an input which training always had."""
        return DeadInputs(
            self.preprocessor,
            self.ensemble,
            self.findings,
            self.reference,
            self.noise,
            self.card.rows,
        )

    def predict(
        self, rows: Input, since: object = None, *, traces: TraceInput = None
    ) -> pd.DataFrame:
        """Predict each row, as `lotcast predict` does.

        Args:
            rows: A DataFrame, a path, a dict for one row, or a list of dicts.
            since: Answer only the rows from this time on. A history still learns from the others.
            traces: The rows' sensor traces, as `rows` is given. A list, for several sources.

        Returns:
            A frame with the index of `rows`: `prediction`, its probabilities or interval,
            `model_version`, `unusual_reason` and `unusual`. The command's notes are in its
            `attrs["notes"]`, and are raised as warnings.

        Example:
            >>> lotcast.load("line").predict("planned.csv")["prediction"]
        """
        frame, notes = self.read_input(rows, traces=traces)
        predictions, reasons = self.predict_frame(self.rows_since(frame, since))
        return with_notes(predictions, notes + UnusualTally.of(reasons).notes)

    def predict_proba(self, rows: Input, *, traces: TraceInput = None) -> pd.DataFrame:
        """Predict the probability of each class, in a column named by its label.

        Args:
            rows, traces: As for `predict`.

        Example:
            >>> model.predict_proba("planned.csv")["Fail"]
        """
        if not self.target.classes:
            raise UserError(f"{self.target.name!r} is numeric and has no classes. Use predict.")
        frame, notes = self.read_input(rows, traces=traces)
        encoded = self.encode(frame)
        chances = self.predict_encoded(encoded)[0]
        table = pd.DataFrame(chances, index=frame.index, columns=self.target.classes)
        return with_notes(table, notes + UnusualTally.of(encoded.reasons).notes)

    def predict_measurements(self, rows: Input, *, traces: TraceInput = None) -> pd.DataFrame:
        """Predict each late measurement's value and 90% range. The model needs `late` columns.

        Args:
            rows, traces: As for `predict`.

        Example:
            >>> model.predict_measurements("planned.csv")["expected_measured_warp_mm"]
        """
        frame, notes = self.read_input(rows, traces=traces)
        encoded = self.encode(frame)
        table = self.expected_measurements(encoded).set_axis(frame.index)
        return with_notes(table, notes + UnusualTally.of(encoded.reasons).notes)

    def expected_measurements(self, encoded: Encoded) -> pd.DataFrame:
        """Predict as `predict_measurements` does, for encoded rows."""
        if self.measurements is None:
            raise UserError(
                "This model cannot predict late measurements. Train it with --late"
                f"{'' if self.keeps_rows else ', and without `keep_rows: false`'}."
            )
        columns = self.measurements.predict(encoded.features[:, None])
        for completed in self.dead_inputs.complete(encoded.features, encoded.dead):
            for name, values in self.measurements.predict(completed.features).items():
                columns[name][completed.rows] = values
        return pd.DataFrame(columns)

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
        table = read_table(frame[list(as_text)], expected=as_text, fallback=self.conventions)
        frame = frame.copy(deep=False)
        frame[list(as_text)] = table.frame.set_axis(frame.index)
        return frame, table.notes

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

    def features(self, frame: pd.DataFrame) -> Matrix:
        """The feature matrix for a frame whose columns are spelt as in training."""
        features = self.preprocessor.transform(frame, self.conventions)
        check_percentages(features, self.preprocessor, self.findings.domain, self.conventions.units)
        if self._offset is not None:
            self._offset.detach(features)
        return features

    def encode(self, frame: pd.DataFrame) -> Encoded:
        """The features of such a frame, with its dead inputs and its unusual rows."""
        features, domain = self.features(frame), self.findings.domain
        dead = self.dead_inputs.find(frame, features)
        reasons = find_reasons(domain, self.preprocessor.sources, frame, features, dead)
        return Encoded(features, dead, with_missing_traces(reasons, self.traces, frame))

    def predict_encoded(
        self, encoded: Encoded, intervals: bool = False
    ) -> tuple[Predictions, dict[str, Array]]:
        """Class probabilities or values, and with `intervals` the columns that follow a value."""
        features, noise = encoded.features, self.noise if intervals else None
        if not len(features):
            predicted = np.empty((0, len(self.target.classes) or 1))
        else:
            predicted = self.ensemble.predict(features)
        columns = noise.columns(features, predicted[:, 0]) if noise else {}
        for completed in self.dead_inputs.complete(features, encoded.dead):
            predicted[completed.rows] = completed.predicted.mean(axis=1)
            for name, values in completed.interval_columns(noise).items() if noise else ():
                columns[name][completed.rows] = values
        return predicted, columns

    def predict_array(self, frame: pd.DataFrame) -> Predictions:
        """Class probabilities or values, as an array with a row per row of the frame."""
        return self.predict_encoded(self.encode(frame))[0]

    def predict_frame(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Reasons]:
        """The table of `predict` for a frame that is spelt as in training, and what is unusual."""
        encoded = self.encode(frame)
        predicted, intervals = self.predict_encoded(encoded, intervals=True)
        chosen = choose(predicted, self.ensemble.threshold)
        columns: dict[str, Any] = {"prediction": chosen, **intervals}
        if self.noise is None:
            columns["prediction"] = self.target.labels(chosen)
            columns.update(zip((f"p_{c}" for c in self.target.classes), predicted.T, strict=True))
        columns["model_version"] = np.full(
            len(frame), self.identity.version if self.identity else 0
        )
        columns.update(row_columns(encoded.reasons, len(frame)))
        for name in dict.fromkeys((self.roles.time, *self.roles.ids[::-1])):
            if (cells := named_column(frame, name)) is not None:
                columns = {copied_name(str(name), columns): cells.array, **columns}
        return pd.DataFrame(columns, index=frame.index), encoded.reasons


def with_notes(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Hand a Python caller the notes that a command would print: as warnings, and in `attrs`."""
    for note in notes:
        warnings.warn(note, stacklevel=3)
    table.attrs["notes"] = notes
    return table
