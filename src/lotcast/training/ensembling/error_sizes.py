"""Weigh the rows of a skewed target, whose few largest would otherwise choose the ensemble."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.training.tuning.search_result import SearchResult

_POWERS = np.linspace(0, 1, 11)
_FLOOR_QUANTILE = 0.02


def error_sizes(search: SearchResult) -> Array | None:
    """Per validation row, what to divide its error by: a power of its prediction.

    None unless the target's logarithm was tried.
    """
    trials = [trial for trial in search.complete if trial.config.takes_logarithm]
    if not trials:
        return None
    predicted = np.asarray(min(trials, key=lambda trial: trial.loss or 0).predicted)[:, 0]
    if (floor := np.quantile(predicted, _FLOOR_QUANTILE)) <= 0:
        return None
    errors = np.abs(np.concatenate(search.plan.truths) - predicted)
    growth = np.log(np.maximum(predicted, floor))
    options = np.exp(np.outer(_POWERS, growth - growth.mean()))
    # The root goes half the way to equal errors, since the score still counts large rows most.
    return np.asarray(np.sqrt(options[(errors / options).mean(axis=1).argmin()]))
