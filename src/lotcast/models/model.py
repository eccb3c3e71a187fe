"""A trained model: reads rows as the training table was read, and predicts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lotcast.core.arrays import Matrix, Predictions
from lotcast.core.errors import UserError
from lotcast.models.acceptance import Costs, Spec
from lotcast.models.card import Card
from lotcast.models.ensemble import Ensemble, choose
from lotcast.models.findings import Findings
from lotcast.models.intervals import Noise
from lotcast.models.lots.settings import LotRates
from lotcast.models.lots.shared_error import SharedError
from lotcast.models.measurements import Measurements
from lotcast.models.monitoring.reference import Reference
from lotcast.models.preprocessing import Preprocessor
from lotcast.models.roles import Roles
from lotcast.models.target import Target
from lotcast.storage import stored
from lotcast.tables import ReadOptions, Source, Table, read_batches, read_table
from lotcast.tables.column_lists import copied_name, named_column

#: A table or its location, one record, or a list of records.
Input = Source | dict[str, Any] | list[dict[str, Any]]


@dataclass(frozen=True)
class Identity:
    """A registered model's name, version number and MLflow run."""

    name: str
    version: int
    run_id: str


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
    def conventions(self) -> ReadOptions:
        """How the training table wrote numbers, dates and missing values."""
        return ReadOptions(**self.card.conventions)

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

    def predict(self, rows: Input) -> pd.DataFrame:
        """Predict each row, as `lotcast predict` does.

        Args:
            rows: A DataFrame, a path, a dict for one row, or a list of dicts.

        Returns:
            A frame with the index of `rows`: `prediction`, its probabilities or interval,
            `model_version` and `unusual`.

        Example:
            >>> lotcast.load("line").predict("planned.csv")["prediction"]
        """
        return self.predict_frame(self.frame(rows))

    def predict_proba(self, rows: Input) -> pd.DataFrame:
        """Predict the probability of each class, in a column named by its label.

        Args:
            rows: As for `predict`.

        Example:
            >>> model.predict_proba("planned.csv")["Fail"]
        """
        if not self.target.classes:
            raise UserError(f"{self.target.name!r} is numeric and has no classes. Use predict.")
        frame = self.frame(rows)
        return pd.DataFrame(
            self.predict_array(frame), index=frame.index, columns=self.target.classes
        )

    def predict_measurements(self, rows: Input) -> pd.DataFrame:
        """Predict each late measurement's value and 90% range. The model needs `late` columns.

        Args:
            rows: As for `predict`.

        Example:
            >>> model.predict_measurements("planned.csv")["expected_measured_warp_mm"]
        """
        if self.measurements is None:
            raise UserError("This model learnt from no late measurements. Train it with --late.")
        frame = self.frame(rows)
        return pd.DataFrame(self.measurements.predict(self.features(frame)), index=frame.index)

    def _reading(self, also: tuple[str | None, ...]) -> dict[str, Any]:
        return {
            "expected": self.preprocessor.kinds,
            "verbatim": [name for name in (self.roles.id, self.roles.lot, *also) if name],
            "fallback": self.conventions,
        }

    def read(
        self,
        source: Source,
        options: ReadOptions | None = None,
        *also: str | None,
        **keywords: Any,
    ) -> Table:
        """Read with the model's column kinds, and the columns in `also` as they are written."""
        return read_table(source, options or ReadOptions(), **self._reading(also), **keywords)

    def batches(self, source: Source, options: ReadOptions, *also: str | None) -> Iterator[Table]:
        """Read as `read` does, in batches and in constant memory."""
        return read_batches(source, options, **self._reading(also))

    def frame(self, rows: Input, *also: str | None) -> pd.DataFrame:
        """Any input as a frame whose columns are spelt as in training."""
        if isinstance(rows, str | Path):
            return self.read(rows, None, *also).frame
        if isinstance(rows, dict):
            is_record = not any(np.ndim(value) for value in rows.values())
            rows = pd.DataFrame([rows] if is_record else rows)
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows)
        if (
            frame.columns.is_unique
            and set(frame.columns.tolist()) >= self.preprocessor.kinds.keys()
        ):
            return frame
        return self.read(frame, None, *also).frame.set_axis(frame.index)

    def features(self, frame: pd.DataFrame) -> Matrix:
        """The feature matrix for a frame whose columns are spelt as in training."""
        return self.preprocessor.transform(frame, self.conventions)

    def predict_array(self, frame: pd.DataFrame) -> Predictions:
        """Class probabilities or values, as an array with a row per row of the frame."""
        return self._predict_features(self.features(frame))

    def _predict_features(self, features: Matrix) -> Predictions:
        if not len(features):
            return np.empty((0, len(self.target.classes) or 1))
        return self.ensemble.predict(features)

    def predict_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Predict as `predict` does, for a frame whose columns are spelt as in training."""
        features = self.features(frame)
        predicted = self._predict_features(features)
        chosen = choose(predicted, self.ensemble.threshold)
        columns: dict[str, Any] = {}
        if self.noise is None:
            columns["prediction"] = self.target.labels(chosen)
            columns.update(zip((f"p_{c}" for c in self.target.classes), predicted.T, strict=True))
        else:
            columns["prediction"] = chosen
            columns.update(self.noise.columns(features, chosen))
        columns["model_version"] = np.full(
            len(frame), self.identity.version if self.identity else 0
        )
        columns["unusual"] = self.findings.domain.unusual(features)
        if (ids := named_column(frame, self.roles.id)) is not None:
            columns = {copied_name(str(self.roles.id), columns): ids.array, **columns}
        return pd.DataFrame(columns, index=frame.index)
