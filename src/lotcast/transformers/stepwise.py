"""Keep the few features that a forward stepwise regression picks, each with its square."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._target_encoding import encoded_outputs
from lotcast.transformers.deduplicate import FeatureSubset
from lotcast.transformers.standardize import moments

_MOST_VALUES, _MOST_PICKED = 2_000_000, 24
_LARGEST_SCORE = 4


def picked_features(train: Dataset) -> Array:
    """Those that each explain more than the best of so many useless ones would. At least one."""
    sample = train.sample(max(_MOST_VALUES // train.width, 1_000))
    mean, deviation, _ = moments(sample.features.astype(np.float64))
    scores = np.nan_to_num((sample.features - mean) / deviation).clip(
        -_LARGEST_SCORE, _LARGEST_SCORE
    )
    terms = np.hstack([scores, np.square(scores)], dtype=np.float32)
    terms -= terms.mean(axis=0)
    errors = encoded_outputs(sample).astype(np.float32)
    errors -= errors.mean(axis=0)
    sizes, basis = np.square(terms).sum(axis=0), np.zeros((len(sample), 0), np.float32)
    floor, luck = 1e-4 * sizes + 1e-9, 2 * np.log(terms.shape[1]) + 2
    picked: list[int] = []
    while len(picked) < min(_MOST_PICKED, len(sample) // 5 + 1):
        gains = np.square(errors.T @ terms).sum(axis=0) / np.where(sizes > floor, sizes, np.inf)
        best = int(gains.argmax())
        if picked and gains[best] <= luck * (np.square(errors).sum() - gains[best]) / len(sample):
            break
        picked.append(best % train.width)
        direction = terms[:, best] - basis @ (basis.T @ terms[:, best])
        direction /= np.linalg.norm(direction) or 1
        basis = np.column_stack([basis, direction])
        errors -= np.outer(direction, direction @ errors)
        sizes -= np.square(direction @ terms)
    return np.unique(picked)


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Select among the numbers. A category's codes say little to a regression, so they all stay."""
    kept = np.union1d(picked_features(train), np.flatnonzero(train.cardinalities))
    return FeatureSubset(kept).applied(train)
