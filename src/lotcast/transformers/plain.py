"""Of the summaries of traces, keep the plain ones: each channel's means, and the durations."""

from collections.abc import Callable

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers.deduplicate import FeatureSubset


def plain_and(
    train: Dataset, pick: Callable[[Dataset], Array]
) -> tuple[Transformer | None, Dataset]:
    """Drop the features that the table marks as details, but for those that `pick` gives."""
    if train.details is None:
        return None, train
    return FeatureSubset(np.union1d(np.flatnonzero(~train.details), pick(train))).applied(train)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Drop all details."""
    return plain_and(train, lambda _: np.zeros(0, np.intp))
