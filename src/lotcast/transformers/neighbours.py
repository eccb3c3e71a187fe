"""Add what the nearest training rows say, in the few features where nearness says the most."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.learners.lightgbm import start_booster
from lotcast.storage import stored
from lotcast.transformers import Transformer
from lotcast.transformers._target_encoding import encoded_outputs

_COUNTS = np.array([1, 3, 8, 20])
_STRONGEST = 6
_MOST_ANCHORS = 50_000
_PARTS = 8


def _tree(points: Array) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)


@stored("neighbourhood")
@dataclass(frozen=True)
class Neighbourhood:
    """Training rows and their outcomes, searchable by distance in a few features."""

    columns: Array
    centres: Array
    scales: Array
    points: Array
    outputs: Array

    @cached_property
    def _index(self) -> Any:
        return _tree(self.points)

    def place(self, features: Matrix) -> Array:
        return np.nan_to_num((features[:, self.columns] - self.centres) * self.scales).clip(-50, 50)

    def describe(self, features: Matrix) -> Array:
        """The mean outputs of the nearest few, and how far off they are."""
        counts = _COUNTS.clip(max=len(self.points))
        distances, nearest = self._index.query(self.place(features), range(1, counts[-1] + 1))
        means = self.outputs[nearest].cumsum(axis=1)[:, counts - 1] / counts[:, None]
        return np.hstack([means.reshape(len(features), -1), distances[:, counts[::2] - 1]])


@stored("neighbours")
@dataclass(frozen=True)
class NeighbourFeatures:
    """Appends what each neighbourhood says about a row."""

    spaces: list[Neighbourhood]

    def transform(self, features: Matrix) -> Matrix:
        added = [space.describe(features) for space in self.spaces]
        return np.hstack([features, *added], dtype=np.float32)


def _space(rows: Dataset, columns: Array, outputs: Array) -> Neighbourhood:
    values = rows.features[:, columns].astype(np.float64)
    space = Neighbourhood(
        columns, np.nanmean(values, axis=0), 1 / np.nanstd(values, axis=0), outputs, outputs
    )
    return replace(space, points=space.place(rows.features).astype(np.float32))


def _likeness(rows: Dataset, columns: Array, residuals: Array) -> float:
    """How well the residuals of near rows agree: structure that a small model missed."""
    points = _space(rows, columns, residuals).points
    _, nearest = _tree(points).query(points, 4)
    is_other = nearest != np.arange(len(rows))[:, None]
    if rows.groups is not None:
        is_other &= rows.groups[nearest] != rows.groups[:, None]
    agreement = np.einsum("ro,rno->rn", residuals, residuals[nearest])
    return float((agreement * is_other).mean() / np.square(residuals).sum(axis=1).mean())


def _telling_subsets(train: Dataset) -> list[Array]:
    sample = train.sample(4_000)
    outputs = encoded_outputs(sample)[:, :1]
    simple = replace(sample, target=outputs[:, 0], classes=0)
    booster = start_booster(
        simple, {"num_leaves": 12, "learning_rate": 0.25, "max_bin": 63}, Control()
    )
    for _ in range(40):
        booster.update()
    residuals = outputs - np.reshape(booster.predict(sample.features, num_threads=1), (-1, 1))
    ranked = np.argsort(-booster.feature_importance("gain"))
    varied = (
        c
        for c in ranked
        if not train.cardinalities[c] and len(np.unique(sample.features[:, c])) > 10
    )
    strongest = list(itertools.islice(varied, _STRONGEST))
    if len(strongest) < 2:
        return []

    def best(subsets: list[tuple[int, ...]]) -> tuple[int, ...]:
        return max(subsets, key=lambda subset: _likeness(sample, np.array(subset), residuals))

    pair = best(list(itertools.combinations(strongest, 2)))
    subsets = [pair, tuple(strongest)]
    if len(strongest) > 3:
        subsets.append(best([(*pair, other) for other in strongest if other not in pair]))
    return [np.array(subset) for subset in subsets[: 1 if len(strongest) == 2 else None]]


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Choose features in which near rows have like residuals, and cross-fit the outcomes."""
    subsets = _telling_subsets(train) if 100 <= len(train) <= _MOST_ANCHORS else []
    part = train.random_parts(_PARTS)
    if not subsets or not part.any():
        return None, train
    outputs = encoded_outputs(train)
    spaces = [_space(train, columns, outputs) for columns in subsets]
    features = np.empty(
        (len(train), NeighbourFeatures(spaces).transform(train.features[:1]).shape[1])
    )
    for number in np.unique(part):
        rest = part != number
        others = [replace(s, points=s.points[rest], outputs=outputs[rest]) for s in spaces]
        features[~rest] = NeighbourFeatures(others).transform(train.features[~rest])
    # Fresh objects, since a built index would become part of the transformer's key.
    return NeighbourFeatures([replace(s) for s in spaces]), train.with_features(
        features, train.cardinalities
    )
