"""Of the summaries of traces, keep the plain ones and those that boosted trees split on most."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._importance import split_gains
from lotcast.transformers.plain import plain_and

_MOST_VALUES, _KEPT = 3_000_000, 50


def _most_split(train: Dataset) -> Array:
    sample = train.sample(max(_MOST_VALUES // train.width, 1_000))
    gains = split_gains(sample, 60, feature_fraction=0.25)
    return np.argsort(-gains, kind="stable")[: min(_KEPT, np.count_nonzero(gains))]


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Drop the other details."""
    return plain_and(train, _most_split)
