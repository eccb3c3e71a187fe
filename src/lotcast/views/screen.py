"""Drop features that do no better than shuffled copies of themselves."""

from dataclasses import dataclass

import numpy as np

from lotcast.arrays import Array, Matrix
from lotcast.dataset import Dataset
from lotcast.storage import stored
from lotcast.views import View
from lotcast.views._importance import split_gains

_REPEATS = 3
_FEWEST_KEPT = 2
_MOST_VALUES = 500_000


@stored("selection")
@dataclass(frozen=True)
class Selection:
    kept: Array

    def transform(self, features: Matrix) -> Matrix:
        return features[:, self.kept]


def informative_features(train: Dataset) -> Array:
    sample = train.sample(int(np.clip(_MOST_VALUES // train.width, 2_000, 10_000)))
    cardinalities = np.tile(train.cardinalities, 2)
    gains = np.zeros((_REPEATS, 2 * train.width))
    for repeat in range(_REPEATS):
        shuffled = sample.features[np.random.default_rng(repeat).permutation(len(sample))]
        both = sample.with_features(np.hstack([sample.features, shuffled]), cardinalities)
        share = 0.5 if train.width < 100 else 0.25
        gains[repeat] = split_gains(both, 60, repeat, feature_fraction=share)
    real, shadow = gains[:, : train.width].mean(axis=0), gains[:, train.width :]
    # A real column's luck is the same in every repeat, so the bar is a single repeat's luck.
    bar = np.maximum(1.5 * shadow.mean(axis=0), np.quantile(shadow, 0.9))
    is_kept = real > bar
    is_kept[np.argsort(-real)[:_FEWEST_KEPT]] = True
    return np.flatnonzero(is_kept)


def fit(train: Dataset) -> tuple[View | None, Dataset]:
    kept = informative_features(train)
    if len(kept) == train.width:
        return None, train
    view = Selection(kept)
    return view, train.with_features(view.transform(train.features), train.cardinalities[kept])
