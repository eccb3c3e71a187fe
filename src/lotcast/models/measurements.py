"""What to expect of the late measurements, given the settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.storage import stored
from lotcast.transformers._first_stage import FirstStage, MeasurementScale


@stored("late column")
@dataclass(frozen=True)
class LateColumn:
    """A column of `Dataset.late`: a number, or whether a categorical measurement has a level."""

    name: str
    #: Add it to get the number as it was written.
    offset: float = 0.0
    level: str | None = None


@stored("error bands")
@dataclass(frozen=True)
class ErrorBands:
    """One measurement's errors on unseen rows, by how large it was predicted to be."""

    edges: Array
    #: Per band: the 5% and the 95% point, then evenly spaced quantiles.
    errors: Array
    #: The limits of the measurement: a sign that training never saw is not predicted.
    limits: Array

    def around(self, predicted: Array) -> Array:
        """Per row, its prediction plus each error quantile of its band."""
        return np.asarray(predicted[:, None] + self.errors[np.searchsorted(self.edges, predicted)])


@stored("measurements")
@dataclass(frozen=True)
class Measurements:
    """Predicts the late measurements from the settings."""

    columns: list[LateColumn]
    scale: MeasurementScale
    stage: FirstStage
    bands: list[ErrorBands]

    def predict(self, features: Matrix) -> dict[str, Any]:
        """Per number its expected value and 90% range, per category its likeliest level.

        `features` is rows by draws by features, with several draws where inputs were imputed.
        """
        rows, draws, width = features.shape
        flat = features.reshape(-1, width)
        scaled = self.stage.predict(flat) if rows else np.empty((0, len(self.bands)))
        predicted: dict[str, Any] = {}
        chances: dict[str, dict[str, Array]] = {}
        for position, (column, bands) in enumerate(zip(self.columns, self.bands, strict=True)):
            if column.level is not None:
                chance = self.scale.undo(scaled[:, position], position).clip(0, 1)
                chances.setdefault(column.name, {})[column.level] = chance.reshape(
                    rows, draws
                ).mean(axis=1)
                continue
            values = self.scale.undo(bands.around(scaled[:, position]), position)
            values = values.clip(*bands.limits) + column.offset
            even = values[:, 2:].reshape(rows, draws * (values.shape[1] - 2))
            ends = values[:, :2].T if draws == 1 else np.quantile(even, [0.05, 0.95], axis=1)
            predicted[f"expected_{column.name}"] = even.mean(axis=1)
            predicted[f"lower_{column.name}"], predicted[f"upper_{column.name}"] = ends
        for name, levels in chances.items():
            table = np.array(list(levels.values()))
            predicted[f"expected_{name}"] = np.array(list(levels))[table.argmax(axis=0)]
            predicted[f"chance_{name}"] = table.max(axis=0)
        return predicted
