"""The pairs of features that predict the target best: as a weighted sum, a ratio or an offset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset

_MOST_NUMBERS, _MOST_CATEGORIES = 600, 10
_ROWS_PER_LEVEL = 5
#: In standard errors: a correlation beyond this is no chance.
_CLEAR = 4


@dataclass(frozen=True)
class Combination:
    """A least-squares fit of the target on two features."""

    features: tuple[int, int]
    #: Per row, a value that the target rises or falls with. NaN where a feature is missing.
    values: Array
    #: The share of the target's variance that the two explain.
    explained: float
    #: Whether one of them serves to cancel out a part of the other, as a nominal size does for a
    #: measured one. Two causes instead each explain their own part of the target.
    cancels: bool


def best_combinations(data: Dataset) -> Iterator[Combination]:
    """The best pair of numbers, of their logarithms, and of a number with each category."""
    columns = np.flatnonzero(data.cardinalities == 0)
    # Of very many, the last: results and their limits are mostly appended to the process data.
    columns = columns[-_MOST_NUMBERS:]
    numbers, target = data.features[:, columns].astype(float), data.target.astype(float)
    if not len(columns):
        return
    with np.errstate(all="ignore"):
        yield (best := _best_sum(numbers, target, columns))
        if data.classes:
            # A verdict compares two numbers exactly, and least squares only comes near to that.
            first, second = data.features[:, best.features].T
            yield from (replace(best, values=v) for v in (first - second, first / second))
        is_positive = ~(numbers <= 0).any(axis=0)
        if is_positive.any():
            logged = np.log(target) if target.min() > 0 else target
            yield _best_sum(np.log(numbers[:, is_positive]), logged, columns[is_positive])
        is_few = (data.cardinalities > 1) & (data.cardinalities < len(data) / _ROWS_PER_LEVEL)
        for category in np.flatnonzero(is_few)[-_MOST_CATEGORIES:]:
            levels = np.nan_to_num(data.features[:, category] + 1).astype(np.intp)
            yield _best_offset(numbers, target, columns, levels, int(category))


def _unit(values: Array) -> Array:
    """Centred, with missing values at 0, and of length 1: products are then correlations."""
    known = np.isfinite(values)
    filled = np.where(known, values, 0)
    centred = np.where(known, filled - filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def _best_sum(numbers: Array, target: Array, columns: Array) -> Combination:
    units = _unit(numbers)
    between, alone = units.T @ units, units.T @ _unit(target)
    added = (alone - between * alone[:, None]) ** 2 / np.maximum(1 - between**2, 1e-12)
    np.fill_diagonal(added, 0)
    first, second = np.unravel_index((alone[:, None] ** 2 + added).argmax(), added.shape)
    pair = (int(columns[first]), int(columns[second]))
    return _fit(pair, numbers[:, first], numbers[:, second], target)


def _best_offset(
    numbers: Array, target: Array, columns: Array, levels: Array, category: int
) -> Combination:
    """A number less its mean at each level of a category, which stands for its nominal value."""
    table = pd.DataFrame(np.column_stack([numbers, target]))
    means = table.groupby(levels).transform("mean").to_numpy()
    within = _unit(table.to_numpy() - means)
    best = int(np.abs(within[:, :-1].T @ within[:, -1]).argmax())
    deviation = numbers[:, best] - means[:, best]
    slope = np.nansum(deviation * target) / np.nansum(deviation**2)
    offsets = means[:, -1] - slope * means[:, best]
    return _fit((int(columns[best]), category), numbers[:, best], offsets, target)


def _fit(features: tuple[int, int], first: Array, second: Array, target: Array) -> Combination:
    known, values = np.isfinite(first + second), np.full(len(target), np.nan)
    if known.sum() < 3 or features[0] == features[1]:
        return Combination(features, values, 0.0, False)
    units, wanted = _unit(np.column_stack([first, second])[known]), _unit(target[known])
    values[known] = units @ np.linalg.lstsq(units, wanted)[0]
    explained = float(values[known] @ wanted)
    weaker, stronger = np.sort(np.square(units.T @ wanted))
    are_tied = abs(units[:, 0] @ units[:, 1]) * np.sqrt(known.sum()) > _CLEAR
    return Combination(features, values, explained, are_tied and explained - stronger > 2 * weaker)
