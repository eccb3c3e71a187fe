"""Numeric rows as learners and transformers see them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows


@dataclass(frozen=True)
class Dataset:
    """A feature matrix with its target, and the facts about both that fitting needs."""

    features: Matrix
    #: Class positions, or values for regression.
    target: Array
    #: Per feature: how many categories it has, or 0 for a number.
    cardinalities: Array
    #: How many classes there are, or 0 for regression.
    classes: int
    #: Whether the classes are grades, from worst to best.
    ordered: bool = False
    #: Per row, a code shared by rows that must stay on one side of any split.
    groups: Array | None = None
    #: Measurements that are known in training only.
    late: Matrix | None = None
    #: Per row, its time, if the folds go forward in time.
    times: Array | None = None
    #: With a lab delay: the `history.offset.Offset` that the features were detached with.
    offset: Any = None
    #: With traces: per feature, whether it is a rich summary. None once features are transformed.
    details: Array | None = None
    #: Work that later fits on the same rows can use again, such as binned features.
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def width(self) -> int:
        """How many features there are."""
        return int(self.features.shape[1])

    @property
    def outputs(self) -> int:
        """How many free numbers a prediction has."""
        return self.classes if self.classes > 2 else 1

    @property
    def target_matrix(self) -> Matrix:
        """The target in `outputs` columns: values, or class indicators."""
        if self.classes > 2:
            return np.eye(self.classes, dtype=np.float32)[self.target]
        return self.target.astype(np.float32)[:, None]

    def take(self, rows: Rows) -> "Dataset":
        """Only these rows."""
        return replace(
            self,
            features=self.features[rows],
            target=self.target[rows],
            groups=None if self.groups is None else self.groups[rows],
            late=None if self.late is None else self.late[rows],
            times=None if self.times is None else self.times[rows],
        )

    def sample(self, most: int, seed: int = 0) -> "Dataset":
        """Up to `most` random rows, in order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), most, False)))

    def with_features(self, features: Array, cardinalities: Array | None = None) -> "Dataset":
        """The same rows under other features. Those past `cardinalities` are numbers."""
        padded = np.zeros(features.shape[1], np.int64)
        if cardinalities is not None:
            padded[: len(cardinalities)] = cardinalities
        matrix = np.ascontiguousarray(features, np.float32)
        return replace(self, features=matrix, cardinalities=padded, details=None)

    def random_parts(self, count: int, seed: int = 0) -> Rows:
        """Per row, one of `count` parts, with groups kept whole: for cross-fitting."""
        groups = np.arange(len(self)) if self.groups is None else self.groups
        distinct, position = np.unique(groups, return_inverse=True)
        return np.random.default_rng(seed).permutation(len(distinct))[position] % count
