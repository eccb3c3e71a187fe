"""Find features that give the target away, alone or in pairs, and one that nearly does."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.training.ingestion.combinations import best_combinations

#: The agreement from which a column is a leak: for classes, and for a number.
_ALMOST_PERFECT = {True: 0.97, False: 0.99}
#: Two causes can explain 99% of a well-understood process, but no measured one is this exact.
_EXACT = 0.9999
_DOMINANT = 0.9
_FEWEST_PAIRS = 15
_PAIR_ROWS = 2_000


def late_suspects(
    data: Dataset, sources: list[str], kept: list[str]
) -> tuple[list[str], list[str]]:
    """The columns that leak and, if none does, a question about one that nearly does.

    `sources` name each feature's column. The user has vouched for those in `kept`.
    """
    sample = data.sample(20_000)
    # Ties must fall in random order, or a table sorted by its target would seem to leak.
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    target = sample.target
    # A long tail hides a leak on the scale of values, and ranks hide one among many ties.
    targets = [target] if data.classes else [target, np.searchsorted(np.sort(target), target)]
    columns = zip(sample.features.T, data.cardinalities > 0, strict=True)
    alone = np.array([_explained(sample, targets, *column) for column in columns])
    leaks = np.flatnonzero(alone >= _ALMOST_PERFECT[bool(data.classes)]).tolist()
    leaks = leaks or _leaking_pair(sample.take(np.arange(min(len(sample), _PAIR_ROWS))))
    named = [name for name in dict.fromkeys(sources[at] for at in leaks) if name not in kept]
    strongest = sources[int(alone.argmax())]
    if leaks or alone.max() < _DOMINANT or strongest in kept:
        return named, []
    return [], [
        f"{strongest!r} alone explains {alone.max():.0%} of the target. Is it known by the time "
        "that a prediction is needed? If not, list it under --late, and if so, under --keep."
    ]


def _explained(data: Dataset, targets: list[Array], values: Array, is_category: bool) -> float:
    """Sort by `values`: how nearly do neighbouring rows then share their target?"""
    order = np.argsort(values, kind="stable")
    first, second = order[:-1], order[1:]
    counts = np.ones(len(first), bool)
    if is_category:
        counts = np.nan_to_num(values[first], nan=-1) == np.nan_to_num(values[second], nan=-1)
    enough = max(_FEWEST_PAIRS, 0.3 * len(first))
    if data.groups is not None:
        counts &= data.groups[first] != data.groups[second]
        enough = max(_FEWEST_PAIRS, 0.3 * len(np.unique(data.groups)))
    if counts.sum() < enough:
        return 0.0
    cuts = 0 if is_category else data.classes - 1
    return max(_agreement(y[first[counts]], y[second[counts]], data.classes, cuts) for y in targets)


def _leaking_pair(data: Dataset) -> list[int]:
    """Two features that give the target away together, such as a measured and a nominal size."""
    for pair in best_combinations(data):
        known = np.flatnonzero(np.isfinite(pair.values))
        if len(known) < max(2 * _FEWEST_PAIRS, len(data) / 2):
            continue
        rows = replace(data, features=data.features[:, :0]).take(known)
        explained = _explained(rows, [rows.target], pair.values[known], is_category=False)
        if pair.explained >= _EXACT or (
            pair.cancels and max(explained, pair.explained) >= _ALMOST_PERFECT[bool(data.classes)]
        ):
            return sorted(pair.features)
    return []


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
