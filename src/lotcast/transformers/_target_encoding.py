"""Replace values, or combinations of values, by the target's mean among rows that share them."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.storage import stored

_PARTS = 10
_PRIOR_ROWS = 3.0
_MOST_OUTPUTS = 8
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def _keys(features: Matrix, combinations: Array) -> Array:
    """Per row and combination, a 64-bit hash of the combination's number and its values."""
    keys = np.tile(np.arange(1, len(combinations) + 1, dtype=np.uint64), (len(features), 1))
    for columns, mixer in zip(combinations.T, _MIXERS, strict=False):
        values = features[:, columns]
        # Adding zero merges -0.0 with 0.0.
        bits = np.where(np.isnan(values), np.float32(np.inf), values + np.float32(0))
        keys *= mixer
        keys ^= keys >> np.uint64(29)
        keys += np.ascontiguousarray(bits).view(np.uint32)
    return keys


@stored("target encoding")
@dataclass(frozen=True)
class TargetEncoding:
    """A lookup table from values, or combinations of them, to the target's mean."""

    #: Features that pass unchanged, ahead of the encodings.
    kept: Array
    #: One row of feature positions per encoding.
    combinations: Array
    keys: Array
    #: Per key, the mean outputs and the row count. The last row is for unknown keys.
    values: Array
    #: Which of all those numbers become features.
    used: Array

    def transform(self, features: Matrix) -> Matrix:
        wanted = _keys(features, self.combinations)
        position = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        position[self.keys[position] != wanted] = -1
        encoded = self.values[position].reshape(len(features), -1)
        return np.hstack([features[:, self.kept], encoded[:, self.used]])


def encoded_outputs(train: Dataset) -> Array:
    """The target as a few centred columns."""
    outputs = train.target_matrix
    if train.ordered and train.classes > 2:
        outputs = train.target.astype(np.float32)[:, None]
    outputs = outputs[:, np.argsort(-outputs.sum(axis=0))[:_MOST_OUTPUTS]]
    return np.asarray(outputs - outputs.mean(axis=0))


def encode(
    train: Dataset, combinations: Array, kept: Array, counted: Array
) -> tuple[TargetEncoding, Dataset]:
    """Cross-fit a target encoding. `counted` marks the combinations whose counts are features."""
    outputs = np.column_stack([encoded_outputs(train), np.ones(len(train))])
    part = train.random_parts(_PARTS)
    crossed = np.empty((len(train), len(combinations), outputs.shape[1]), np.float32)
    all_keys, all_values = [], []
    for index, keys in enumerate(_keys(train.features, combinations).T):
        distinct, level = np.unique(keys, return_inverse=True)
        cell, cells = level * _PARTS + part, len(distinct) * _PARTS
        sums = np.stack([np.bincount(cell, column, cells) for column in outputs.T], axis=1)
        totals = sums.reshape(len(distinct), _PARTS, -1).sum(axis=1)
        crossed[:, index] = _shrunk_means(totals[level] - sums[cell])
        all_keys.append(distinct)
        all_values.append(_shrunk_means(totals))
    crossed[:, :, -1] = np.round(crossed[:, :, -1] * _PARTS / (_PARTS - 1))

    order = np.argsort(np.concatenate(all_keys))
    values = np.vstack([np.concatenate(all_values)[order], np.zeros(outputs.shape[1])])
    is_used = np.ones(crossed.shape[1:], bool)
    is_used[:, -1] = counted
    used = np.flatnonzero(is_used)
    transformer = TargetEncoding(
        kept, combinations, np.concatenate(all_keys)[order], values.astype(np.float32), used
    )
    features = np.hstack([train.features[:, kept], crossed.reshape(len(train), -1)[:, used]])
    return transformer, train.with_features(features, train.cardinalities[kept])


def _shrunk_means(sums: Array) -> Array:
    counts = sums[:, -1:]
    return np.hstack([sums[:, :-1] / (counts + _PRIOR_ROWS), counts])
