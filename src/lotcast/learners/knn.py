"""k-nearest neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.core.distances import distances
from lotcast.learners.base import Constant, Control
from lotcast.storage import stored

_BLOCK_ROWS = 128
#: Every prediction is compared with this many rows and cells at most.
_MOST_ROWS = 20_000
_MOST_CELLS = 400_000
#: The overall mean votes as this many neighbours, so that no class is ever ruled out.
_PRIOR_VOTES = 0.5


@stored("nearest neighbours")
@dataclass(frozen=True)
class NearestNeighbours:
    """Predicts the mean outcome of the nearest training rows."""

    #: Features by rows.
    anchors: Array
    #: Per anchor, its value or its class indicators.
    outcomes: Array
    prior: Array
    count: int
    by_distance: bool

    def predict(self, features: Matrix) -> Predictions:
        starts = range(0, len(features), _BLOCK_ROWS)
        return np.concatenate([self._vote(features[at : at + _BLOCK_ROWS]) for at in starts])

    def _vote(self, features: Matrix) -> Predictions:
        distance = distances(features, self.anchors)
        nearest = np.argpartition(distance, self.count - 1, axis=1)[:, : self.count]
        weights = np.ones(nearest.shape)
        if self.by_distance:
            near = np.take_along_axis(distance, nearest, axis=1).astype(np.float64)
            weights = 1 / (near + 0.01 * near.max(axis=1, keepdims=True) + 1e-9)
            weights /= weights.mean(axis=1, keepdims=True)
        votes = (weights[:, :, None] * self.outcomes[nearest]).sum(axis=1)
        prior_votes = _PRIOR_VOTES * (len(self.prior) > 1)
        return np.asarray((votes + prior_votes * self.prior) / (self.count + prior_votes))


def fit(train: Dataset, params: dict[str, Any], control: Control) -> NearestNeighbours:
    """Keep a sample of the training rows to search."""
    train = train.sample(min(_MOST_ROWS, _MOST_CELLS // train.width))
    outcomes = train.target_matrix
    return NearestNeighbours(
        np.ascontiguousarray(train.features.T),
        np.hstack([1 - outcomes, outcomes]) if train.classes == 2 else outcomes,
        Constant.of(train).predicted,
        min(params["neighbours"], len(train)),
        params["by_distance"],
    )
