"""What z-scores and min-max scaling share: encoding, and filling in missing values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer, encode

_LARGEST = 1e6


@stored("scaled")
@dataclass(frozen=True)
class Scaled:
    """Encodes categories, fills missing values with the mean, then shifts and scales."""

    encoding: Transformer | None
    means: Array
    origins: Array
    units: Array

    def transform(self, features: Matrix) -> Matrix:
        return self.scale(features if self.encoding is None else self.encoding.transform(features))

    def scale(self, features: Matrix) -> Matrix:
        values = np.where(np.isnan(features), self.means, features)
        values -= self.origins
        with np.errstate(over="ignore"):
            values /= self.units
        return np.asarray(values.clip(-_LARGEST, _LARGEST, out=values))


def fit_scaled(
    train: Dataset, measure: Callable[[Array], tuple[float, float]]
) -> tuple[Scaled, Dataset]:
    """Fit a scaling. `measure` gives the origin and the unit of a feature's known values."""
    encoding, train = encode.fit(train)
    known = (column[~np.isnan(column)].astype(np.float64) for column in train.features.T)
    facts = [(values.mean(), *measure(values)) if len(values) else (0, 0, 0) for values in known]
    means, origins, units = np.array(facts, np.float32).T
    transformer = Scaled(encoding, means, origins, np.where(units > 0, units, 1))
    return transformer, train.with_features(transformer.scale(train.features))
