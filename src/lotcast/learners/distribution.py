"""Average a measurements-to-target model over the measurements that the settings could give.

The `measurements` transformer supplies their expected values. The draws around those are the errors
of the training rows with the nearest expected values, taken whole, which keeps their correlation.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.core.distances import distances
from lotcast.learners import lightgbm
from lotcast.learners.base import Constant, Control, Predictor
from lotcast.storage import stored

_MOST_ANCHORS = 5_000
_MOST_ROWS = 50_000
_BLOCK_ROWS = 128


@stored("distribution")
@dataclass(frozen=True)
class Distribution:
    """Averages an outcome model over likely values of the late measurements."""

    #: Takes the first `settings` features, then the measurements.
    outcome: Predictor
    settings: int
    #: Expected measurements by rows, and rows by what was measured less what was expected.
    anchors: Array
    errors: Array
    draws: int
    #: The overall mean counts as half a draw, so that no class is ever ruled out.
    prior: Predictions

    def predict(self, features: Matrix) -> Predictions:
        starts = range(0, len(features), _BLOCK_ROWS)
        return np.concatenate([self._average(features[at : at + _BLOCK_ROWS]) for at in starts])

    def _average(self, features: Matrix) -> Predictions:
        expected = features[:, -len(self.anchors) :]
        distance = distances(expected, self.anchors)
        nearest = np.argpartition(distance, self.draws - 1, axis=1)[:, : self.draws]
        inputs = np.empty((*nearest.shape, self.settings + len(self.anchors)), np.float32)
        inputs[:, :, : self.settings] = features[:, None, : self.settings]
        inputs[:, :, self.settings :] = expected[:, None] + self.errors[nearest]
        predicted = self.outcome.predict(inputs.reshape(nearest.size, -1))
        totals = predicted.reshape(*nearest.shape, -1).sum(axis=1)
        return np.asarray((totals + self.prior / 2) / (self.draws + 0.5))


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Predictor:
    """Fit LightGBM on the true measurements, and keep the errors of the predicted ones."""
    params = dict(params)
    draws, rounds, direct = (params.pop(key) for key in ("draws", "rounds", "with_settings"))
    train = train.sample(_MOST_ROWS)
    if train.late is None:
        return Constant.of(train)
    count = train.late.shape[1]
    settings = (train.width - count) * direct
    inputs = np.hstack([train.features[:, :settings], train.late])
    measured = train.with_features(inputs, train.cardinalities[:settings])
    limits = Control(control.seed, control.threads, control.deadline, rounds)
    outcome = lightgbm.fit(measured, params, limits)()
    pool = train.sample(_MOST_ANCHORS)
    expected = pool.features[:, -count:]
    assert pool.late is not None
    anchors, prior = np.ascontiguousarray(expected.T), Constant.of(train).predicted
    return Distribution(
        outcome, settings, anchors, pool.late - expected, min(draws, len(pool)), prior
    )
