"""Recognise training rows by the sample that a model keeps, even if their numbers were rounded."""

import numpy as np
from scipy.spatial import KDTree

from lotcast.core.arrays import Array, Matrix

_MOST_COLUMNS = 24
#: In ranks. A value that lies halfway between two may have been rounded to either.
_NEAREST = 0.51
_FAR = -9.0
#: Matches that exceed chance twice over, and by this many standard errors, are no coincidence.
_CLEAR = 4
#: Training's rows count as one stretch of the table if it holds this share of the matches.
_TOGETHER = 0.9


def _ranks(values: Array, distinct: Array, is_category: bool) -> Array:
    """Each value's place among the `distinct` ones: a fraction if it lies between two numbers."""
    if is_category or not len(distinct):
        return np.where(np.isnan(values), _FAR, values)
    steps = np.diff(distinct) if len(distinct) > 1 else np.ones(1)
    points = np.r_[distinct[0] - 3 * steps[0], distinct, distinct[-1] + 3 * steps[-1]]
    ranks = np.r_[-3, np.arange(len(distinct)), len(distinct) + 2]
    return np.nan_to_num(np.interp(values, points, ranks), nan=_FAR)


def _matches(features: Matrix, sample: Matrix, cardinalities: Array) -> tuple[Array, float]:
    """Per row, whether it could be a rounded row of the sample, and the rate of that by chance.

    However a number was rounded, it became the nearest of the values that its column now has.
    """
    distinct = [np.unique(column[~np.isnan(column)]).astype(np.float64) for column in features.T]
    finest = np.argsort([-len(values) for values in distinct], kind="stable")[:_MOST_COLUMNS]
    ours, theirs = (
        np.column_stack([_ranks(rows[:, c], distinct[c], cardinalities[c] > 0) for c in finest])
        for rows in (features, sample)
    )
    tree, step = KDTree(theirs), np.arange(len(finest)) == 0
    found, *nearby = (
        np.isfinite(tree.query(ours + shift * step, p=np.inf, distance_upper_bound=_NEAREST)[0])
        for shift in (0, -1, 1)
    )
    # One match more than was seen, since a few rows cannot show that chance is small.
    return found, float((np.sum(nearby) + 1) / (2 * len(found) + 1))


def find_training_rows(
    features: Matrix, sample: Matrix, cardinalities: Array, training_rows: int
) -> tuple[Array, int]:
    """Per row, whether training had it, and about how many more it had that cannot be told.

    If the sample is only a part of training's rows, the others are found where they lie together.
    """
    found, chance = _matches(features, sample, cardinalities)
    none, count = np.zeros(len(features), bool), len(features)
    surplus = found.sum() - chance * count
    if surplus <= max(_CLEAR * np.sqrt(1.5 * chance * count), chance * count):
        return none, 0
    share = len(sample) / training_rows
    if share >= 1:
        return found, 0
    # The stretch in which matches come most nearly as often as they would among training's rows.
    rate = share + (1 - share) * chance
    gains = np.r_[0, np.cumsum(found - (rate + chance) / 2)]
    end = int(np.argmax(gains - np.minimum.accumulate(gains)))
    start = int(np.argmin(gains[: end + 1]))
    inside = found[start:end].sum() - chance * (end - start)
    if inside < _TOGETHER * max(surplus, (rate - chance) * (end - start)):
        return found, int(min(surplus / (rate - chance), count) - found.sum())
    margin = int(3 / share)
    found[max(start - margin, 0) : end + margin] = True
    return found, 0
