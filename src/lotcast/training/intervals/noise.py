"""Fit a regression model's noise: conformal limits, and where its parts leave the spec."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from lotcast.core.arrays import Array
from lotcast.metrics.uncertainty import design_effect
from lotcast.models.acceptance import Spec
from lotcast.models.intervals import Noise, Scale
from lotcast.training.ingestion.folds import FoldPlan
from lotcast.training.intervals.residuals import Residuals
from lotcast.training.intervals.scale import fit_scale

_HALVINGS = 24
_MOST_GAIN = 0.25


def fit_noise(
    residuals: Residuals,
    plan: FoldPlan,
    spec: Spec | None,
    limits: Array | None,
    recent: int | None,
) -> tuple[Noise, Array]:
    """The noise, and the scale of each residual from a fit that did not see it.

    `recent` is the feature that follows the size of recent errors, if there is one.
    """
    errors = residuals.truth - residuals.predicted[:, 0]
    rows, independent = len(np.unique(residuals.rows)), np.inf
    if recent is None:
        units = plan.independent_units(residuals.rows, errors[:, None])
        scale, scales = fit_scale(residuals, errors, units)
        independent = len(errors) / design_effect(np.abs(errors / scales), units)
    else:
        # Factors would stay as they were fitted while the process moves on.
        usual = float(np.abs(errors / residuals.features[:, recent]).mean()) or 1e-12
        scale = Scale(usual, [], recent=recent)
        scales = scale.of(residuals.features, residuals.predicted[:, 0])
    draws = _without_optimism(errors / scales, residuals.is_held_out)
    # More rows are no help against drift.
    gain = residuals.model_share * (1 - residuals.learnt_from) * (plan.order is None)
    noise = Noise.of(draws, _after_learning(scale, min(gain, _MOST_GAIN)), rows, independent)
    noise = replace(noise, limits=limits)
    if spec is None:
        return noise, scales
    cuts = [
        _cut(noise, residuals, scales, limit, side)
        for limit, side in zip(spec.limits, (-1, 1), strict=True)
    ]
    return replace(noise, cuts=np.array([min(cuts), max(cuts)])), scales


def _after_learning(scale: Scale, gain: float) -> Scale:
    """With `gain` less squared error. Learning helps most where the process is quiet."""
    power = 1 + max(gain, 0) / 2
    factors = [replace(factor, table=factor.table * power) for factor in scale.factors]
    return replace(scale, usual=scale.usual * np.sqrt(1 - gain), factors=factors)


def _without_optimism(draws: Array, is_held_out: Array) -> Array:
    """Tuning saw the validation rows, so their errors grow if held-out ones are clearly larger."""
    honest, tuned = np.abs(draws[is_held_out]), np.abs(draws[~is_held_out])
    if not (len(honest) and tuned.any()):
        return draws
    at_least = honest.mean() - 1.5 * honest.std() / np.sqrt(len(honest))
    return np.where(is_held_out, draws, draws * max(at_least / tuned.mean(), 1))


def _cut(noise: Noise, residuals: Residuals, scales: Array, limit: float, side: int) -> float:
    """The limit, moved if it predicts clearly more or fewer parts beyond it than there were.

    That happens when measurements are rounded, or pile up at a value such as zero.
    """
    if np.isinf(limit):
        return limit
    if noise.limits is not None and side * (limit - noise.limits[int(side > 0)]) >= 0:
        # The target cannot pass it.
        return side * np.inf
    predicted, repeats = residuals.predicted[:, 0], residuals.repeats

    def chances(cut: float) -> Array:
        return np.asarray(ndtr(-side * noise.deviate(cut, predicted, scales)))

    at_limit = chances(limit)
    observed = np.count_nonzero(side * (residuals.truth - limit) > 0)
    slack = np.sqrt(repeats * (at_limit @ (1 - at_limit) + repeats))
    surplus = at_limit.sum() - observed
    if abs(surplus) <= 2 * slack:
        return limit
    wanted = np.clip(observed, 0.5, len(residuals) - 0.5)
    reach = 2 * (noise.high - noise.low) * float(np.median(scales))
    inner, outer = limit - side * reach, limit + side * reach
    for _ in range(_HALVINGS):
        middle = (inner + outer) / 2
        inner, outer = (middle, outer) if chances(middle).sum() > wanted else (inner, middle)
    return (inner + outer) / 2
