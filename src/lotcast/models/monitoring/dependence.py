"""Measure how far consecutive rows fall short of independent ones.

The variance of a mean is set by a series' slowest waves. Averaging the power of the slowest `k`
cosines estimates it with `k` degrees of freedom. Each series gets the largest `k` for which
still slower waves are not clearly stronger, so independent rows lose nothing.
"""

import numpy as np
from scipy.fft import dct
from scipy.special import chdtri

from lotcast.core.arrays import Array
from lotcast.models.monitoring.reference import Dependence, strongest

_FEWEST_WAVES = 12
#: The chance of taking noise for slow variation, at each step.
_ALPHA = 0.002
#: Slower waves that are stronger by less than this make no difference worth the lost precision.
_NEGLIGIBLE = 1.15
#: Dependence up to this can hide in a series' own noise.
_FAINT = 12


def measure_dependence(series: Array, lots: int | None = None) -> list[Dependence]:
    """The dependence in each row of `series`: values in production order, NaN if missing."""
    length = series.shape[1]
    is_missing = np.isnan(series)
    filled = np.where(is_missing, 0, series)
    means = filled.sum(axis=1) / np.maximum(length - is_missing.sum(axis=1), 1).astype(series.dtype)
    power = np.square(dct(np.where(is_missing, 0, filled - means[:, None]), norm="ortho")[:, 1:])
    found = [Dependence(1.0, length)] * len(series)
    undecided = np.flatnonzero(np.ptp(np.where(is_missing, means[:, None], series), axis=1) > 1e-4)
    if not len(undecided):
        return found
    power /= np.maximum(power.mean(axis=1, keepdims=True), 1e-30)

    # Waves shorter than a few lots cannot show what the rows of one lot share.
    most = length - 1 if lots is None else max(min(2 * lots // 3, length - 1), 1)
    steps = max(int(np.log2(most / _FEWEST_WAVES)), 0)
    waves = np.geomspace(most, min(most, _FEWEST_WAVES), steps + 2).round().astype(int)
    levels = np.column_stack([power[:, :count].mean(axis=1) for count in waves]).clip(min=1)
    for step, count in enumerate(waves):
        slower = waves[step + 1 :]
        excess = levels[undecided, step + 1 :] / levels[undecided, step, None]
        is_flat = (excess <= _tolerance(slower)).all(axis=1)
        flat = undecided[is_flat]
        if not len(flat):
            continue
        # Slow variation too weak to show in any one series shows in many together.
        together = _tolerance(slower * _distinct_series(power[flat, :count]))
        if (excess[is_flat].mean(axis=0) <= together).all():
            for index in flat:
                found[index] = Dependence(float(levels[index, step]), float(count))
            undecided = undecided[~is_flat]
    ceilings = levels[:, -1] * waves[-1] / chdtri(waves[-1], 1 - _ALPHA)
    return _raised_to_peers(found, ceilings.clip(max=_FAINT))


def _raised_to_peers(found: list[Dependence], ceilings: Array) -> list[Dependence]:
    """Among many series, some look calm by luck. A peer is one that a series could well equal."""
    ranked = sorted(found, key=lambda dependence: dependence.rows)
    peers = np.searchsorted([dependence.rows for dependence in ranked], ceilings, side="right")
    return [strongest(own, ranked[2 * n // 3]) for own, n in zip(found, peers, strict=True)]


def _tolerance(freedom: Array) -> Array:
    return np.asarray(np.maximum(chdtri(freedom, _ALPHA) / freedom, _NEGLIGIBLE))


def _distinct_series(power: Array) -> float:
    """How many unrelated series these are worth, going by the scatter of their mean power."""
    mean = (power / np.maximum(power.mean(axis=1, keepdims=True), 1e-30)).mean(axis=0)
    scatter = np.square(np.diff(mean)).sum() / (2 * len(mean))
    return float(np.clip(2 / max(scatter, 1e-9), 1, len(power)))
