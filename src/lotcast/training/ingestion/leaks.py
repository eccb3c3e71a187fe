"""Find features that give the target away on their own."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset

_ALMOST_PERFECT = {True: 0.97, False: 0.99}
_FEWEST_PAIRS = 15


def leaking_features(data: Dataset) -> list[int]:
    """Sort by a feature: it leaks if neighbouring rows then nearly always share their target."""
    sample = data.sample(20_000)
    # Ties must fall in random order, or a table sorted by its target would seem to leak.
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    target = sample.target
    # A long tail hides a leak on the scale of values, and ranks hide one among many ties.
    targets = [target] if data.classes else [target, np.searchsorted(np.sort(target), target)]
    leaks = []
    for column, values in enumerate(sample.features.T):
        order = np.argsort(values, kind="stable")
        first, second = order[:-1], order[1:]
        counts = np.ones(len(first), bool)
        if data.cardinalities[column]:
            counts = np.nan_to_num(values[first], nan=-1) == np.nan_to_num(values[second], nan=-1)
        enough = max(_FEWEST_PAIRS, 0.3 * len(first))
        if sample.groups is not None:
            counts &= sample.groups[first] != sample.groups[second]
            enough = max(_FEWEST_PAIRS, 0.3 * len(np.unique(sample.groups)))
        if counts.sum() < enough:
            continue
        cuts = 0 if data.cardinalities[column] else data.classes - 1
        agreement = max(
            _agreement(y[first[counts]], y[second[counts]], data.classes, cuts) for y in targets
        )
        if agreement >= _ALMOST_PERFECT[bool(data.classes)]:
            leaks.append(column)
    return leaks


def _agreement(first: Array, second: Array, classes: int, cuts: int) -> float:
    """1 if the pairs always agree, 0 if no more often than by chance."""
    if not classes:
        by_chance = first.var() + second.var()
        return float(1 - np.square(first - second).mean() / by_chance) if by_chance else 0.0
    shares = np.bincount(np.concatenate([first, second])) / (2 * len(first))
    by_chance = len(first) * (1 - np.square(shares).sum())
    # Even a perfect ordering changes class `cuts` times.
    changes = np.count_nonzero(first != second) - cuts
    return float(1 - changes / by_chance) if by_chance > cuts + 4 else 0.0
