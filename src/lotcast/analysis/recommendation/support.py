"""Whether a combination of values lies among those that the process has run."""

from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from lotcast.core.arrays import Array
from lotcast.models.applicability_domain import whitening
from lotcast.models.imputation.conditionals import MOST_LEVELS

_MOST_PAIRED = 8
_FEWEST_ROWS = 10
#: The distance between two categories: further than any radius.
_APART = 1_000.0
#: Per dimension, in standard deviations: this near a real run always counts as run.
_LEAST_RADIUS = 0.18


class _NearestRuns:
    """The training rows in a few columns, and how near to each other they usually are."""

    def __init__(self, columns: list[int], rows: Array, is_category: Array, levels: bool) -> None:
        self.columns, self._is_category = columns, is_category[columns]
        numbers = rows[:, ~self._is_category]
        self._centre = numbers.mean(axis=0)
        self._axes = whitening(numbers - self._centre, floor=0.002)
        # Repeats of a run say nothing of the gaps between runs. At levels, no gap is to be crossed.
        places = self._places(rows if levels else np.unique(rows, axis=0))
        self._tree = KDTree(places)
        is_pair = len(columns) <= 2
        # One stray row is no region with data, but many columns leave every row a stray.
        self._rank = 3 if is_pair and len(places) >= 200 else 1
        own = self._tree.query(places, [self._rank + 1])[0]
        usual = np.quantile(own, 0.98 if is_pair else 0.95, method="lower")
        #: Combinations of many categories may hardly ever repeat, and then tell nothing.
        self.tells = is_pair or usual < _APART
        usual = usual if usual < _APART else np.max(own[own < _APART], initial=0)
        self._radius = max(usual, _LEAST_RADIUS * np.sqrt(len(columns)))

    def _places(self, rows: Array) -> Array:
        numbers = (rows[:, ~self._is_category] - self._centre) @ self._axes
        return np.hstack([numbers, _APART * rows[:, self._is_category]])

    def remoteness(self, rows: Array) -> Array:
        distances = self._tree.query(self._places(rows[:, self.columns]), [self._rank])[0]
        return np.asarray(distances[:, 0] / self._radius)


class Support:
    """Measures the distance from real runs, in all columns together and in each pair.

    A region without data in two columns would go unnoticed among ten.
    """

    def __init__(self, runs: Array, is_category: Array, varied: int) -> None:
        """The first `varied` columns of `runs` are varied, strongest first. The rest are fixed."""
        runs, count = runs.astype(np.float64), runs.shape[1]
        distinct = [np.unique(values[~np.isnan(values)]) for values in runs.T]
        self._levels = {
            column: values
            for column, values in enumerate(distinct)
            if 0 < len(values) <= MOST_LEVELS and not is_category[column]
        }
        paired = [*range(min(varied, _MOST_PAIRED)), *range(varied, count)]
        subsets = [
            tuple(range(count)),
            tuple(column for column in range(varied) if not is_category[column]),
            *(pair for pair in combinations(paired, 2) if pair[0] < varied),
            *((column,) for column in range(min(varied, _MOST_PAIRED), varied)),
        ]
        self._neighbourhoods = []
        for columns in map(list, dict.fromkeys(subsets)):
            rows = runs[:, columns][~np.isnan(runs[:, columns]).any(axis=1)]
            if columns and len(rows) >= _FEWEST_ROWS:
                levels = all(is_category[c] or c in self._levels for c in columns)
                if (near := _NearestRuns(columns, rows, is_category, levels)).tells:
                    self._neighbourhoods.append(near)

    def remoteness(self, rows: Array) -> Array:
        """Per row: 0 on top of real runs, up to 1 among them, and more in a region without data."""
        rows, worst = rows.copy(), np.zeros(len(rows))
        for column, levels in self._levels.items():
            values = rows[:, column]
            nearest = levels[np.abs(values[:, None] - levels).argmin(axis=1)]
            between = (values > levels[0]) & (values < levels[-1])
            rows[:, column] = np.where(between, nearest, values)
        for near in self._neighbourhoods:
            worst = np.maximum(worst, near.remoteness(rows))
        return worst
