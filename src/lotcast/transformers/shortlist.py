"""Of very many features, keep those that go with the target most on their own."""

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._target_encoding import encoded_outputs
from lotcast.transformers.deduplicate import FeatureSubset

#: Every start of a table wider than WIDE gets this transformer, which keeps KEPT features.
WIDE, KEPT = 1_000, 200
_MOST_VALUES = 10_000_000
_BLOCK = 256


def _unit(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-30))


def _association(block: Matrix, outputs: Array) -> Array:
    """Squared correlations with the value and with its distance from the mean, for a curve."""
    values = block.astype(np.float64)
    is_known = ~np.isnan(values)
    mean = np.nansum(values, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    values = _unit(np.where(is_known, values, mean))
    correlations = np.vstack([outputs.T @ values, outputs.T @ _unit(np.abs(values))])
    return np.asarray(np.square(correlations).sum(axis=0))


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Select features by univariate correlation with the target."""
    if train.width <= KEPT:
        return None, train
    sample = train.sample(max(_MOST_VALUES // train.width, 1_000))
    outputs = _unit(encoded_outputs(sample))
    starts = range(0, train.width, _BLOCK)
    strength = np.concatenate(
        [_association(sample.features[:, s : s + _BLOCK], outputs) for s in starts]
    )
    # A correlation with a category's codes says little, so categories stay if there is room.
    if np.count_nonzero(train.cardinalities) <= KEPT // 2:
        strength[train.cardinalities > 0] = np.inf
    return FeatureSubset(np.sort(np.argsort(-strength, kind="stable")[:KEPT])).applied(train)
