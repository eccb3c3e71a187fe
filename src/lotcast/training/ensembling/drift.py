"""Guard an ensemble against drift, which a few validation periods show only in part."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.training.ensembling.out_of_fold import OutOfFold
from lotcast.training.tuning.trials import Trial
from lotcast.transformers import RECENT, STEADY

#: A gain of this share of the loss can be the luck of a few periods' levels.
_LUCK = 0.03
#: What learners gain over the running forecast changes by about this share between periods.
_GAIN_DRIFT = 0.1


def drift_resistant(validation: OutOfFold, trials: list[Trial]) -> list[Trial]:
    """The trials that cannot tell the time, unless those that can do clearly better."""
    steady = [
        trial
        for trial in trials
        if STEADY in trial.config.transformers and RECENT not in trial.config.transformers
    ]
    if not steady:
        return trials

    def loss(among: list[Trial]) -> float:
        blender = validation.blender(among)
        return validation.plan.shown_loss(blender.loss(blender.weights()))

    return trials if loss(trials) < (1 - _LUCK) * loss(steady) else steady


def towards_forecast(
    validation: OutOfFold,
    complete: list[Trial],
    trials: list[Trial],
    weights: Array,
    least_weight: float,
) -> tuple[list[Trial], Array]:
    """The blend, with the weight that its gain does not earn moved to the running forecast."""
    alone = next((trial for trial in complete if trial.config.learner == "forecast"), None)
    if alone is None:
        return trials, weights
    if not any(trial is alone for trial in trials):
        trials, weights = [*trials, alone], np.r_[weights, 0]
    own, blender = np.array([trial is alone for trial in trials], float), validation.blender(trials)
    blended, plain = (validation.plan.shown_loss(blender.loss(w)) for w in (weights, own))
    gain = max(1 - blended / (plain or 1), 0)
    share = gain**2 / (gain**2 + _GAIN_DRIFT**2)
    weights = np.where(share * weights < least_weight, 0, share * weights) * (1 - own)
    weights += (1 - weights.sum()) * own
    return [trial for trial, weight in zip(trials, weights, strict=True) if weight], weights[
        weights > 0
    ]
