"""Turn every category into numbers: the target's mean and, for many levels, the row count."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers._target_encoding import TargetEncoding, encode

#: Up to here a level has rows enough that its own target hardly moves its mean.
FEW_LEVELS = 12


@stored("ranked levels")
@dataclass(frozen=True)
class RankedLevels:
    """Few levels become their rank by mean target, which adds no noise. Many are cross-fitted."""

    columns: Array
    #: Per column and code. The last entry is for a missing value.
    ranks: Array
    many: TargetEncoding | None

    def transform(self, features: Matrix) -> Matrix:
        ranked = _rank(features, self.columns, self.ranks)
        return ranked if self.many is None else self.many.transform(ranked)


def _rank(features: Matrix, columns: Array, ranks: Array) -> Matrix:
    ranked = features.copy()
    codes = np.fmin(features[:, columns], FEW_LEVELS).astype(np.intp)
    ranked[:, columns] = ranks[np.arange(len(columns)), codes]
    return ranked


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Rank the categories that have few levels, and target-encode the others."""
    if not train.cardinalities.any():
        return None, train
    is_many = train.cardinalities > FEW_LEVELS
    few = np.flatnonzero((train.cardinalities > 0) & ~is_many)
    centred = train.target - train.target.mean()
    ranks = np.zeros((len(few), FEW_LEVELS + 1), np.float32)
    for row, column in enumerate(few):
        codes = np.fmin(train.features[:, column], FEW_LEVELS).astype(np.intp)
        counts = np.bincount(codes, minlength=FEW_LEVELS + 1)
        means = np.bincount(codes, centred, FEW_LEVELS + 1) / (counts + 10)
        ranks[row] = np.searchsorted(np.sort(means[counts > 0]), means)
    train = train.with_features(_rank(train.features, few, ranks))
    if not is_many.any():
        return RankedLevels(few, ranks, None), train
    many = np.flatnonzero(is_many)
    encoding, train = encode(train, many[:, None], np.flatnonzero(~is_many), is_many[many])
    return RankedLevels(few, ranks, encoding), train
