"""Drop the features that tell the time. What they meant in the past may not hold in the future."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers.deduplicate import FeatureSubset, unit_ranks

_STRETCHES, _FEWEST_ROWS, _SAMPLE_ROWS = 40, 10, 4_000
#: The share of its ranks' variance that stretches of time explain: of a counter, and of a calendar.
_COUNTER, _CALENDAR = 0.99, 0.5
#: A calendar also repeats its value in this share of the rows, which a slow sensor does not.
_REPEATS = 0.8


def tells_time(data: Dataset) -> Array:
    """Per feature, whether it is like a counter or a calendar."""
    sample = data.sample(_SAMPLE_ROWS)
    if sample.times is None:
        return np.zeros(data.width, bool)
    ranks = unit_ranks(sample.features[np.argsort(sample.times, kind="stable")])
    stretches = np.array_split(ranks, min(_STRETCHES, len(ranks) // _FEWEST_ROWS + 1))
    explained = sum(np.square(part.sum(axis=0)) / len(part) for part in stretches)
    repeats = (ranks[1:] == ranks[:-1]).mean(axis=0)
    return np.asarray(explained > np.where(repeats > _REPEATS, _CALENDAR, _COUNTER))


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Keep the other features, if there are any."""
    kept = np.flatnonzero(~tells_time(train))
    return FeatureSubset(kept).applied(train) if 0 < len(kept) < train.width else (None, train)
