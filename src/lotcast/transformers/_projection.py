"""What the trend and the components share: linear maps of the plain z-scores."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer, bounded, zscore


@stored("projection")
@dataclass(frozen=True)
class Projection:
    """A linear map of the scaled features."""

    inputs: list[Transformer]
    weights: Array
    #: Whether the features stay, ahead of the new ones.
    adds: bool

    def transform(self, features: Matrix) -> Matrix:
        scores = features
        for transformer in self.inputs:
            scores = transformer.transform(scores)
        # In double precision, so that rounding to single hides how the product was summed.
        projected = scores.astype(np.float64) @ self.weights
        return np.hstack([features, projected] if self.adds else [projected], dtype=np.float32)


def plain_scores(train: Dataset) -> tuple[list[Transformer], Dataset]:
    """Bounded z-scores and their transformers. Unlike `standardize`, they keep lines straight."""
    bounds, train = bounded.fit(train)
    scaling, train = zscore.fit(train)
    return [bounds, scaling], train
