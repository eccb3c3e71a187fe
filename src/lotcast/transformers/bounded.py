"""Hold numbers near their training range, so that one wild reading cannot send a line astray."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer

#: How far past either end a value may lie, as a share of the range.
_REACH = 0.5


@stored("bounds")
@dataclass(frozen=True)
class Bounds:
    """Clips each feature to its limits."""

    low: Array
    high: Array

    def transform(self, features: Matrix) -> Matrix:
        return np.asarray(features.clip(self.low, self.high), np.float32)


def fit(train: Dataset) -> tuple[Transformer, Dataset]:
    """Set each number's limits half a range beyond its training values."""
    ends = np.nan_to_num([np.fmin.reduce(train.features), np.fmax.reduce(train.features)])
    reach = np.where(train.cardinalities > 0, np.inf, _REACH * (ends[1] - ends[0]))
    return Bounds(ends[0] - reach, ends[1] + reach), train
