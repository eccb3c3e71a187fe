"""Rows that nearly share the values of some columns: lots without a column, and near copies."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import listing
from lotcast.training.ingestion.dependence import correlation
from lotcast.training.ingestion.dependence.grouping import Grouping, components
from lotcast.training.ingestion.dependence.quick_model import MANY_LEVELS, QuickModel
from lotcast.training.ingestion.dependence.sample import (
    Sample,
    as_groups,
    matrix,
    spread,
    standardised,
)

_MOST_COLUMNS, _MOST_CLUSTERED = 40, 8
_MOST_ROWS = 2_500
#: Two values are close if this share of the rows lies between them.
_CLOSE = 0.02
#: Rows are linked up to these multiples of the usual distance to the nearest row.
_REACHES = (8, 5, 3)
_LARGEST_SHARE = 0.15


def cluster_grouping(model: QuickModel) -> Grouping | None:
    """Tight clusters of rows within which errors go together, by single linkage."""
    sample = model.sample
    names = _clustered_columns(sample)
    if len(names) < 2:
        return None
    points = matrix([sample.numbers[name] for name in names], len(sample))
    linked = spread(np.arange(len(sample)), _MOST_ROWS)
    if (labels := _link(points[linked])) is None:
        return None
    groups = as_groups(labels[correlation.nearest(points, points[linked])])
    errors = model.errors(groups)
    share = correlation.within(errors.scaled, groups)
    if not share or model.is_learnable(errors, groups, share):
        return None
    if len(sample) < len(sample.frame):
        points = matrix([standardised(sample.frame[name]) for name in names], len(sample.frame))
        groups = as_groups(labels[correlation.nearest(points, points[sample.rows[linked]])])
    return Grouping(groups, share, errors.rmse, f"Rows with nearly the same {listing(names, 4)}")


def _clustered_columns(sample: Sample) -> list[str]:
    """In clusters, rows that are adjacent in one column are oddly often close in another too."""
    varied = [name for name in sample.numbers if sample.codes[name].max() >= MANY_LEVELS]
    names = spread(np.array(varied), _MOST_COLUMNS).tolist()
    if len(names) < 2:
        return []
    rows = np.random.default_rng(0).permutation(len(sample))[: 2 * _MOST_ROWS]
    columns = [sample.codes[name][rows] for name in names]
    ranks = matrix([np.searchsorted(np.sort(c), c) / len(rows) for c in columns], len(rows))
    # Rows a little further apart show how close mere correlation brings them.
    further = max(int(2 * _CLOSE * len(rows)), 3)
    excess = np.zeros((len(names), len(names)))
    for column, values in enumerate(columns):
        ascending = ranks[np.argsort(values, kind="stable")]
        near, far = (
            (np.abs(ascending[lag:] - ascending[:-lag]) < _CLOSE).sum(axis=0)
            for lag in (1, further)
        )
        excess[column] = (near - far) / np.sqrt(near + far + 1)
    np.fill_diagonal(excess, 0)
    excess = (excess + excess.T) / np.sqrt(2)
    strength = np.where(excess > correlation.CLEAR, excess, 0).sum(axis=0)
    strongest = np.argsort(-strength, kind="stable")[:_MOST_CLUSTERED]
    return [names[at] for at in sorted(strongest) if strength[at] > strength.max() / 4]


def _link(points: Array) -> Array | None:
    """Per point its cluster, at the longest reach that does not chain the clusters together."""
    distances = correlation.squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    usual = max(float(np.median(distances.min(axis=1))), 1e-5)
    for reach in _REACHES:
        is_linked = distances <= reach**2 * usual
        if np.count_nonzero(is_linked) < _LARGEST_SHARE * is_linked.size:
            first, second = np.nonzero(is_linked)
            labels = components(first, second, len(points))
            if np.bincount(labels).max() <= _LARGEST_SHARE * len(points):
                return labels
    return None
