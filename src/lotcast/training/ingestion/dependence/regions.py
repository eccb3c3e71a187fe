"""A shuffled log without a counter: its rows lie along a path, and neighbours on it err alike."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import listing
from lotcast.training.ingestion.dependence import correlation
from lotcast.training.ingestion.dependence.grouping import Grouping
from lotcast.training.ingestion.dependence.quick_model import MANY_LEVELS, QuickModel
from lotcast.training.ingestion.dependence.sample import as_groups, matrix, spread, standardised

_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 20
_FEWEST_ROWS, _MOST_ROWS, _ASKED_ROWS = 300, 2_500, 400
#: A row shares this much more with its nearest row than with one that is `_FURTHER` rows away.
_LEAST_EXCESS, _FURTHER = 0.25, 16
_REGIONS = 10


def region_grouping(model: QuickModel) -> Grouping | None:
    """Regions of the readings, if the very nearest rows share their error and other readings.

    A pattern that the quick model missed also makes near rows err alike, but it does not make
    them agree in a reading that had no part in finding them.
    """
    sample = model.sample
    varied = [name for name in sample.numbers if sample.codes[name].max() >= MANY_LEVELS]
    if len(varied) < _FEWEST_COLUMNS or len(sample) < _FEWEST_ROWS:
        return None
    names, alone = spread(np.array(varied), _MOST_COLUMNS), np.arange(len(sample))
    rows = spread(alone, _MOST_ROWS)
    points = matrix([sample.numbers[name] for name in names], len(sample))[rows]
    errors = model.errors(alone).scaled[rows].astype(np.float32)
    if _shared(points, errors, 0) < correlation.LEAST_SHARE:
        return None
    slow = _slow_columns(points, errors)
    names, points = names[slow].tolist(), points[:, slow]
    share = _shared(points, errors, _FURTHER)
    if share < _LEAST_EXCESS or np.median(_shared_readings(points, _FURTHER)) < _LEAST_EXCESS:
        return None
    centres = points[spread(np.lexsort(points.T), _REGIONS)]
    everywhere = matrix([standardised(sample.frame[name]) for name in names], len(sample.frame))
    groups = as_groups(correlation.nearest(everywhere, centres))
    if np.bincount(groups).max() > len(groups) / 2:
        return None
    rmse = model.errors(as_groups(groups[sample.rows])).rmse
    remedy = (
        "If this is a shuffled log, add its time. If new rows will lie among these, "
        "give --split random."
    )
    return Grouping(groups, share, rmse, f"Rows with similar {listing(names, 4)}", remedy=remedy)


def _slow_columns(points: Array, errors: Array) -> Array:
    """Drop the columns in which near rows agree least, since they only blur who is near."""
    kept = np.arange(points.shape[1])
    while len(kept) > _FEWEST_COLUMNS:
        agreement = _shared_readings(np.c_[points[:, kept], errors[:, 0]], 0)[:-1]
        weakest = np.argsort(agreement, kind="stable")[: max(len(kept) // 4, 1)]
        if not len(weak := weakest[agreement[weakest] < agreement.max() / 2]):
            break
        kept = np.delete(kept, weak)
    return kept


def _shared(points: Array, values: Array, further: int) -> float:
    """What rows share of `values` with their nearest row, beyond one that is `further` away."""
    asked = spread(np.arange(len(points)), _ASKED_ROWS)
    distances, own = correlation.squared_distances(points[asked], points), values[asked]
    distances[np.arange(len(asked)), asked] = np.inf
    theirs = values[distances.argmin(axis=1)]
    if further:
        theirs = theirs - values[np.argpartition(distances, further)[:, further]]
    return float((own * theirs).sum() / (np.square(own).sum() or 1))


def _shared_readings(points: Array, further: int) -> Array:
    """The same per column, for what the others leave unexplained. They decide who is near."""
    columns = range(points.shape[1])
    unexplained = points @ np.linalg.inv(np.cov(points.T) + 1e-3 * np.eye(len(columns)))
    return np.array([_shared(np.delete(points, c, 1), unexplained[:, c], further) for c in columns])
