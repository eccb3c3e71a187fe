"""Add what the settings predict for the late measurements that bear on the target."""

from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers._first_stage import FirstStage, MeasurementScale, fit_first_stage
from lotcast.transformers._importance import split_gains
from lotcast.transformers.screen import informative_features

_MOST_MEASUREMENTS = 16
_FEWEST_VALUES = 5
_ENOUGH_FAILURES = 200


@stored("with measurements")
@dataclass(frozen=True)
class WithMeasurements:
    """Appends the predicted late measurements to the features."""

    stage: FirstStage

    def transform(self, features: Matrix) -> Matrix:
        return np.hstack([features, self.stage.predict(features)])


def usable_columns(late: Matrix) -> Array:
    """The measurements that vary, and that enough of these rows have."""
    varies = np.fmax.reduce(late) > np.fmin.reduce(late)
    return np.flatnonzero(varies & ((~np.isnan(late)).sum(axis=0) >= _FEWEST_VALUES))


def usable_scores(train: Dataset) -> Matrix:
    """The z-scores of the late measurements in `usable_columns`."""
    if train.late is None:
        return train.features[:, :0]
    late = train.late[:, usable_columns(train.late)]
    return MeasurementScale.of(late).apply(late)


def _telling(measured: Dataset) -> Array:
    """The strongest first. Few failures cannot show that a measurement is of no use."""
    if measured.classes and np.bincount(measured.target).min() < _ENOUGH_FAILURES:
        return np.argsort(-split_gains(measured.sample(50_000), 40), kind="stable")
    return informative_features(measured)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Cross-fit the predicted measurements. The returned rows' `late` holds their true values."""
    scores = usable_scores(train)
    if not scores.shape[1]:
        return None, replace(train, late=None)
    scores = scores[:, _telling(train.with_features(scores))[:_MOST_MEASUREMENTS]]
    stage, crossed = fit_first_stage(train, scores)
    train = train.with_features(np.hstack([train.features, crossed]), train.cardinalities)
    return WithMeasurements(stage), replace(train, late=scores)
