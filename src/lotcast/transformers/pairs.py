"""Target-encode categories together with their pairs, and numbers that repeat like categories."""

import itertools

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._importance import split_gains
from lotcast.transformers._target_encoding import encode
from lotcast.transformers.encode import FEW_LEVELS

_MOST_PAIRED = 8
_MOST_SINGLE = 20
#: A number counts as a category if a typical row shares its value with this many.
_SHARED_BY = 4


def _repeating(train: Dataset) -> Array:
    sample = train.sample(50_000)
    levels = np.array([len(np.unique(column)) for column in sample.features.T])
    # Lots count, not rows. A reading taken once per lot would be encoded as zero for nearly every
    # training row, and the few others would teach a weight that is wild for all later ones.
    units = len(sample) if sample.groups is None else len(np.unique(sample.groups))
    repeats = (levels > FEW_LEVELS) & (levels * _SHARED_BY < units)
    return np.flatnonzero(repeats | (train.cardinalities > 0))


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Cross-fit target encodings of the strongest categories, alone and in pairs."""
    columns = _repeating(train)
    if not len(columns):
        return None, train
    is_many = train.cardinalities > FEW_LEVELS
    if len(columns) > _MOST_PAIRED:
        sample, singles = train.sample(10_000), np.zeros(len(columns), bool)
        _, alone = encode(sample, columns[:, None], columns[:0], singles)
        gains = split_gains(alone, 40, feature_fraction=0.5).reshape(len(columns), -1).sum(axis=1)
        columns = columns[np.argsort(-gains)]
    singles = np.union1d(columns[:_MOST_SINGLE], np.flatnonzero(is_many))
    paired = columns[: _MOST_PAIRED if train.outputs == 1 or train.ordered else _MOST_PAIRED // 2]
    combinations = np.array([*((c, c) for c in singles), *itertools.combinations(paired, 2)])
    return encode(train, combinations, np.flatnonzero(~is_many), np.ones(len(combinations), bool))
