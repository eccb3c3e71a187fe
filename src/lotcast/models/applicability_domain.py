"""Where the training rows lie, and whether a new row is far from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.core.dataset import Dataset
from lotcast.storage import stored

_MOST_ROWS = 2_000
_FEWEST_ROWS = 50
_MOST_VALUES = 250_000
#: How far past a column's range is far, as a share of that range. Long tails raise it.
_LEAST_MARGIN = 0.25
_MOST_JOINT_COLUMNS = 24
#: Far, as a multiple of the joint distance that nearly all training rows stay within.
_JOINT_MARGIN = 1.6
#: A column shares the blame for a far-off combination from this share of the worst misfit.
_BLAMED = 0.7
#: With fewer rows per category than this, new categories are everyday.
_ROWS_PER_CATEGORY = 20


def spread_rows(count: int, most: int) -> Rows:
    """Choose up to `most` of `count` rows at random, the same ones on every call."""
    return np.random.default_rng(0).choice(count, min(most, count), replace=False)


def standardised(values: Array) -> Array:
    """Scale each column to mean 0 and deviation 1. Missing values become 0."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)
    filled = np.where(known, values, 0).astype(np.float64)
    centred = np.where(known, filled - filled.sum(axis=0) / counts, 0)
    spread = np.sqrt(np.square(centred).sum(axis=0) / counts)
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def whitening(values: Array, floor: float) -> Array:
    """The matrix that undoes the scales and correlations of centred, complete columns.

    `floor` is the least variance that any direction counts as having, after scaling.
    """
    spread = values.std(axis=0)
    spread[spread == 0] = 1
    scaled = values / spread
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(values))
    return np.asarray(directions / np.sqrt(np.maximum(variances, floor)) / spread[:, None])


@stored("ellipsoid")
@dataclass(frozen=True)
class Ellipsoid:
    """An ellipsoid around the usual combinations of a few columns."""

    columns: Array
    centre: Array
    #: Maps the ellipsoid onto the unit ball.
    axes: Array

    @classmethod
    def around(cls, sample: Matrix, candidates: list[int]) -> "Ellipsoid":
        """Fit it to the first few `candidates` that have hardly any missing values."""
        complete = np.isnan(sample).mean(axis=0) < 0.02
        most = min(_MOST_JOINT_COLUMNS, len(sample) // 15)
        columns = np.array([c for c in candidates if complete[c]][:most], np.intp)
        values = sample[:, columns].astype(np.float64)
        values = values[~np.isnan(values).any(axis=1)]
        centre = values.mean(axis=0)
        axes = whitening(values - centre, floor=0.003)
        square = np.quantile(np.square((values - centre) @ axes).sum(axis=1), 0.995)
        # As it would be had that row not stretched the ellipsoid itself.
        usual = np.sqrt(square / max(1 - square / len(values), 0.1))
        return cls(columns, centre, axes / (_JOINT_MARGIN * usual or 1))

    def misfits(self, features: Matrix) -> tuple[Rows, Array]:
        """The rows outside, and per such row and column, whether the others predict it worst."""
        mapped = (features[:, self.columns] - self.centre) @ self.axes
        rows = np.flatnonzero(np.square(mapped).sum(axis=1) > 1)
        errors = np.abs(mapped[rows] @ self.axes.T) / np.linalg.norm(self.axes, axis=1)
        return rows, errors >= _BLAMED * errors.max(axis=1, keepdims=True, initial=0)


@stored("territory")
@dataclass(frozen=True)
class ApplicabilityDomain:
    """The region that the training rows cover. A row outside it is marked `unusual`."""

    #: The features of some training rows or, with `keep_rows: false`, of rows simulated like them.
    sample: Matrix
    #: Per number column, the least and the greatest value in training.
    low: Array
    high: Array
    #: Per number column, the values past which a row is unusual.
    floor: Array
    ceiling: Array
    #: Category columns that were never missing in training, with few enough categories to know all.
    closed: Array
    joint: Ellipsoid

    @classmethod
    def of(cls, data: Dataset, numbers: int, ranked: list[int]) -> "ApplicabilityDomain":
        """Fit it. The first `numbers` features are numeric. `ranked` lists those that matter."""
        most = int(np.clip(_MOST_VALUES // data.width, _FEWEST_ROWS, _MOST_ROWS))
        sample = data.features[spread_rows(len(data), most)]
        even, odd = data.features[::2, :numbers], data.features[1::2, :numbers]
        even_low, even_high = np.fmin.reduce(even), np.fmax.reduce(even)
        low, high = np.fmin(even_low, np.fmin.reduce(odd)), np.fmax(even_high, np.fmax.reduce(odd))
        # How far one half of the rows strays past the other shows how far usual rows will.
        tried = odd[spread_rows(len(odd), 4 * most)]
        past = np.fmax(even_low - tried, tried - even_high) / np.where(high > low, high - low, 1)
        strays = np.fmax.reduce(past, axis=1, initial=0)
        margin = max(_LEAST_MARGIN, 2 * float(np.quantile(strays, 0.98))) * (high - low)
        closed = [
            column
            for column in np.flatnonzero(data.cardinalities)
            if data.cardinalities[column] * _ROWS_PER_CATEGORY <= len(data)
            and not np.isnan(data.features[:, column]).any()
        ]
        joint = Ellipsoid.around(sample, [column for column in ranked if column < numbers])
        return cls(sample, low, high, low - margin, high + margin, np.array(closed, np.intp), joint)

    def violations(self, features: Matrix) -> Iterator[tuple[int, str, Rows]]:
        """Each far-off number or combination: its feature, what is wrong with it, and the rows."""
        numbers = features[:, : len(self.floor)]
        below, above = numbers < self.floor, numbers > self.ceiling
        for side, is_far in (("below", below), ("above", above)):
            for column in np.flatnonzero(is_far.any(axis=0)):
                rows = np.flatnonzero(is_far[:, column])
                yield int(column), f"is far {side} its training range", rows
        rows, blamed = self.joint.misfits(features)
        # A far-off number fits nothing, which needs no saying.
        blamed[(below[rows] | above[rows]).any(axis=1)] = False
        for at in np.flatnonzero(blamed.any(axis=0)):
            yield self.joint.columns[at], "does not fit the other columns", rows[blamed[:, at]]
