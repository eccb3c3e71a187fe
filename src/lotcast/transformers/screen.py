"""Drop features that do no better than shuffled copies of themselves, and near-duplicates."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.dataset import Dataset
from lotcast.transformers import Transformer
from lotcast.transformers._importance import split_gains
from lotcast.transformers.deduplicate import select, unit_ranks

_REPEATS = 3
_MOST_VALUES = 500_000
#: From here on, a small boosted model has too few splits to try every feature.
_WIDE = 50
_FALSE_DISCOVERIES = 0.1
_FEW_VALUES = 12


def _bars(sample: Dataset, shadows: Array) -> Array:
    """Per feature, the gain that luck explains. Luck grows with a feature's choice of splits."""
    is_category = sample.cardinalities > 0
    is_coarse = np.array([len(np.unique(column)) <= _FEW_VALUES for column in sample.features.T])
    kinds = is_coarse + 2 * is_category
    bars = 1.75 * shadows.mean(axis=0)
    # A real column's luck is the same in every repeat, so the bar is a single repeat's luck.
    for kind in np.unique(kinds):
        bars[kinds == kind] = bars[kinds == kind].clip(np.quantile(shadows[:, kinds == kind], 0.9))
    return np.asarray(bars.clip(0.5 * np.median(shadows)))


def _correlated(sample: Dataset) -> Array:
    """Which features move with the target, by the Benjamini-Hochberg rule."""
    from scipy.special import ndtr

    correlation = np.abs(unit_ranks(sample.features).T @ unit_ranks(sample.target_matrix))
    chances = 2 * sample.outputs * ndtr(-correlation.max(axis=1) * np.sqrt(len(sample)))
    ranked = np.sort(chances)
    passed = ranked[ranked <= _FALSE_DISCOVERIES * np.linspace(0, 1, sample.width + 1)[1:]]
    return np.asarray(chances <= passed.max(initial=-1))


def informative_features(train: Dataset) -> Array:
    """The features that beat their shuffled copies, strongest first, or all if none does."""
    sample = train.sample(int(np.clip(_MOST_VALUES // train.width, 2_000, 10_000)))
    cardinalities = np.tile(train.cardinalities, 2)
    gains = np.zeros((_REPEATS, 2 * train.width))
    for repeat in range(_REPEATS):
        shuffled = sample.features[np.random.default_rng(repeat).permutation(len(sample))]
        both = sample.with_features(np.hstack([sample.features, shuffled]), cardinalities)
        share = 0.5 if train.width < 100 else 0.25
        gains[repeat] = split_gains(both, 60, repeat, feature_fraction=share)
    real = gains[:, : train.width].mean(axis=0)
    is_kept = real > _bars(sample, gains[:, train.width :])
    if train.width >= _WIDE:
        is_kept |= _correlated(sample)
    order = np.argsort(-real, kind="stable")
    return order[is_kept[order]] if is_kept.any() else order


def fit(train: Dataset) -> tuple[Transformer | None, Dataset]:
    """Select features against shuffled copies, in the manner of Boruta."""
    return select(train, informative_features(train))
