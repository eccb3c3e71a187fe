"""Replace the settings by the late measurements that XGBoost predicts from them, one by one."""

from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Matrix
from lotcast.core.dataset import Dataset
from lotcast.learners import get_spec, xgboost
from lotcast.learners.base import Control, Trees
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers._first_stage import crossing_parts
from lotcast.transformers.measurements import usable_scores
from lotcast.trees import Forest

_PARTS = 5
_ROUNDS = 40
_LEARNING_RATE = 0.15
_MOST_ROWS = 50_000


@stored("measurements only")
@dataclass(frozen=True)
class MeasurementsOnly:
    """Replaces the features by the predicted late measurements, one forest for each."""

    forests: list[Forest]

    def transform(self, features: Matrix) -> Matrix:
        return np.hstack([forest.predict(features) for forest in self.forests], dtype=np.float32)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Cross-fit XGBoost to each measurement, and average the parts' forests."""
    scores, part = usable_scores(train), crossing_parts(train, _PARTS)
    params = get_spec("xgboost").defaults | {"learning_rate": _LEARNING_RATE}
    crossed, forests = np.zeros_like(scores), []
    for column, values in enumerate(scores.T):
        measured, fits = replace(train, target=values, classes=0), []
        for number in np.unique(part):
            rows = measured.take(np.flatnonzero((part != number) & ~np.isnan(values)))
            if len(rows):
                trees = xgboost.fit(rows.sample(_MOST_ROWS), params, Control(rounds=_ROUNDS))()
                assert isinstance(trees, Trees)
                crossed[part == number, column] = trees.predict(train.features[part == number]).T
                fits.append(trees.forest)
        forests.append(Forest.average(fits))
    return (MeasurementsOnly(forests), train.with_features(crossed)) if forests else (None, train)
