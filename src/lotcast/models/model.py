"""A trained model: all that it stores, and its predictions."""

import warnings
from dataclasses import dataclass, field, fields
from functools import cached_property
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
from lotcast.models.intervals import Noise
from lotcast.models.lots.settings import LotRates
from lotcast.models.lots.shared_error import SharedError
from lotcast.models.measurements import Measurements
from lotcast.models.monitoring.reference import Reference
from lotcast.models.percentages import check_percentages
from lotcast.models.preprocessing import Preprocessor
from lotcast.models.roles import Roles
from lotcast.models.row_reader import Input, RowReader
from lotcast.models.target import Target
from lotcast.models.traces import (
    TraceInput,
    with_missing_traces,
)
from lotcast.models.unusual import Reasons, UnusualTally, find_reasons, row_columns
from lotcast.storage import stored
from lotcast.traces.summarizer import Summarizer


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
class FittedModel(RowReader):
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
