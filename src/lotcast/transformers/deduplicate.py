"""Drop numbers that rank the rows almost exactly as an earlier one does."""

from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored
from lotcast.transformers import Transformer

LEAST_CORRELATION = 0.995
_SAMPLE_ROWS = 2_000
_BLOCK_FEATURES = 256


@stored("shortlist")
@dataclass(frozen=True)
class FeatureSubset:
    """Keeps the features at these positions."""

    kept: Array

    def transform(self, features: Matrix) -> Matrix:
        return features[:, self.kept]

    def applied(self, train: Dataset) -> tuple[Transformer, Dataset]:
        features = self.transform(train.features)
        subset = train.with_features(features, train.cardinalities[self.kept])
        details = None if train.details is None else train.details[self.kept]
        return self, replace(subset, details=details)


@stored("selection")
@dataclass(frozen=True)
class Selection(FeatureSubset):
    """A subset that knows why each other feature was dropped."""

    #: Rows of a dropped near-duplicate and the feature that stands for it. The rest were noise.
    duplicates: Array


def unit_ranks(values: Array) -> Array:
    """Columns whose products are rank correlations. A missing value takes the middle rank."""
    ranks = np.zeros(values.shape[::-1], np.float32)
    for column, out in zip(values.T, ranks, strict=True):
        known = ~np.isnan(column)
        _, level, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        out[known] = (counts.cumsum() - counts / 2)[level] - len(level) / 2
    return np.asarray(ranks.T / np.linalg.norm(ranks, axis=1).clip(1e-9))


def _duplicates(train: Dataset, columns: Array) -> dict[int, int]:
    ranks = unit_ranks(train.sample(_SAMPLE_ROWS).features[:, columns])
    # Among few rows, unrelated columns can rank alike by chance.
    least = LEAST_CORRELATION if len(train) >= 10 else np.inf
    found: dict[int, int] = {}
    for start in range(0, len(columns), _BLOCK_FEATURES):
        alike = np.abs(ranks[:, start : start + _BLOCK_FEATURES].T @ ranks[:, start:]) >= least
        for first, second in columns[start + np.argwhere(np.triu(alike, 1))].tolist():
            if first not in found:
                found.setdefault(second, first)
    return found


def select(train: Dataset, wanted: Array) -> tuple[Transformer | None, Dataset]:
    """Keep the `wanted` features, and of near-duplicates among them the one listed first."""
    duplicates = _duplicates(train, wanted[train.cardinalities[wanted] == 0])
    kept = np.setdiff1d(wanted, list(duplicates))
    if len(kept) == train.width:
        return None, train
    pairs = np.array(list(duplicates.items()), np.intp).reshape(-1, 2)
    return Selection(kept, pairs).applied(train)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Keep the first of each set of near-duplicates, by Spearman correlation."""
    return select(train, np.arange(train.width))
