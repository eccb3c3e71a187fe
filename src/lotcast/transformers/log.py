"""Take the logarithm of skewed numbers: one that turns linear near zero, so any value has one."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers.standardize import find_knees, unskew


@stored("logarithms")
@dataclass(frozen=True)
class Logarithms:
    """Applies the inverse hyperbolic sine to the skewed features."""

    #: Per feature: where its scale turns from linear to logarithmic, or 0 to stay as it is.
    knees: Array

    def transform(self, features: Matrix) -> Matrix:
        return unskew(features, self.knees).astype(np.float32)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Find the numbers that a logarithm makes less skewed."""
    transformer = Logarithms(find_knees(train.sample(20_000).features) * (train.cardinalities == 0))
    if not transformer.knees.any():
        return None, train
    return transformer, train.with_features(
        transformer.transform(train.features), train.cardinalities
    )
