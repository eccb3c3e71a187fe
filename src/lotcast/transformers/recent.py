"""Weight rows by how recent they are. Older ones are drawn less often, which suits any learner."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer

#: A row's chance halves with each such share of the rows that are newer.
_HALF_LIFE = 0.2
_FEWEST_ROWS = 100


@stored("recent rows")
@dataclass(frozen=True)
class Unchanged:
    """Only training is affected."""

    def transform(self, features: Matrix) -> Matrix:
        return features


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Draw the rows to learn from. Every class keeps its newest row."""
    if train.times is None or len(train) < _FEWEST_ROWS:
        return None, train
    newest_first = np.argsort(train.times, kind="stable")[::-1]
    chances = 0.5 ** (np.arange(len(train)) / (_HALF_LIFE * len(train)))
    is_drawn = np.random.default_rng(0).random(len(train)) < chances
    if train.classes:
        is_drawn[np.unique(train.target[newest_first], return_index=True)[1]] = True
    return Unchanged(), train.take(np.sort(newest_first[is_drawn]))
