"""Whole parts: how a lot divides into classes, and how far each count may stray."""

import numpy as np
from scipy.special import betaincinv

from lotcast.core.arrays import Array
from lotcast.models.intervals import COVERAGE

#: Larger lots get a continuous distribution instead of a chance for every count.
_MOST_EXACT_PARTS = 20_000
_BLOCK_VALUES = 200_000
_MOST_SHORTFALL = 0.01
#: Shares of the miss to try below the interval. The first wins a tie.
_LOWER_SHARES = (0.5, 0.75, 0.25, 0.999, 0.0)


def whole_parts(expected: Array, sizes: Array) -> Array:
    """Round expected counts, classes by lots, to whole parts by the largest remainders."""
    exact = expected / sum(expected) * sizes
    parts = np.floor(exact).astype(np.int64)
    rank = np.argsort(np.argsort(parts - exact, axis=0, kind="stable"), axis=0)
    return np.asarray(parts + (rank < sizes - parts.sum(axis=0)))


def count_bounds(mean: Array, variance: Array, sizes: Array) -> Array:
    """The 90% bounds of counts with this mean and variance, each as classes by lots."""
    bounds = np.empty((2, *mean.shape))
    by_size = np.argsort(sizes, kind="stable")
    for lots in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        size = int(sizes[lots[0]])
        find = _exact_bounds if size <= _MOST_EXACT_PARTS else _large_bounds
        step = _BLOCK_VALUES // (size * len(mean)) + 1
        for start in range(0, len(lots), step):
            block = lots[start : start + step]
            found = find(mean[:, block].ravel(), variance[:, block].ravel(), size)
            bounds[:, :, block] = found.reshape(2, len(mean), -1)
    return bounds


def _cumulative_chances(mean: Array, variance: Array, size: int) -> Array:
    """The cumulative chances of 0 to `size` parts, from Pólya's urn.

    It is the beta-binomial when counts vary more than a binomial's, and the hypergeometric when
    they vary less, as they do if some parts are sure to pass and others to fail.
    """
    rate = (mean / size).clip(1e-12, 1 - 1e-12)[:, None]
    excess = variance[:, None] / (size * rate * (1 - rate)) - 1
    correlation = (excess / max(size - 1, 1)).clip(max=0.999)
    gain = correlation / (1 - correlation)
    before = np.arange(size)
    hits, misses = rate + before * gain, 1 - rate + before[::-1] * gain
    odds = (size - before) / (before + 1) * hits.clip(min=1e-30) / misses.clip(min=1e-30)
    logarithms = np.pad(np.log(odds).cumsum(axis=1), ((0, 0), (1, 0)))
    cumulative = np.exp(logarithms - logarithms.max(axis=1, keepdims=True)).cumsum(axis=1)
    return np.asarray(cumulative / cumulative[:, -1:])


def _exact_bounds(mean: Array, variance: Array, size: int) -> Array:
    """The shortest of a few ranges that all hold the count often enough."""
    cumulative, each = _cumulative_chances(mean, variance, size), np.arange(len(mean))
    # A range of whole counts overshoots by half a count's chance, so it aims that much lower.
    enough = COVERAGE - 0.05 / np.sqrt(variance).clip(min=0.05 / _MOST_SHORTFALL)
    options = []
    for share in _LOWER_SHARES:
        lower = (cumulative <= (share * (1 - enough))[:, None]).sum(axis=1)
        missed = np.where(lower > 0, cumulative[each, lower - 1], 0)
        options.append((lower, (cumulative < (missed + enough)[:, None]).sum(axis=1)))
    ranges = np.array(options)
    return np.asarray(ranges[(ranges[:, 1] - ranges[:, 0]).argmin(axis=0), :, each].T)


def _large_bounds(mean: Array, variance: Array, size: int) -> Array:
    """A count near either end is distributed as it would be in a smaller lot."""
    bounds, few = _smooth_bounds(mean, variance, size), np.minimum(mean, size - mean)
    is_near = few + 100 * np.sqrt(variance) < _MOST_EXACT_PARTS
    near = _exact_bounds(few[is_near], variance[is_near], _MOST_EXACT_PARTS)
    bounds[:, is_near] = np.where(mean[is_near] < size / 2, near, size - near[::-1])
    return bounds


def _smooth_bounds(mean: Array, variance: Array, size: int) -> Array:
    # As if each count were spread evenly up to the next, which keeps it off 0 and `size`.
    rate, spread = (mean + 0.5) / (size + 1), (variance + 1 / 12) / (size + 1) ** 2
    weight = (rate * (1 - rate) / spread - 1).clip(min=1e-3)
    levels = np.array([[1 - COVERAGE], [1 + COVERAGE]]) / 2
    rates = betaincinv(rate * weight, (1 - rate) * weight, levels)
    return np.asarray(np.floor(rates * (size + 1)).clip(0, size))
