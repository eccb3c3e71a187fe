"""The losses that fitting and selection minimise, and the links between scales."""

import numpy as np

from lotcast.arrays import Array, Scores

PROBABILITY_FLOOR = 1e-7


def row_losses(target: Array, scores: Scores, absolute: bool = False) -> Array:
    """Log loss for probabilities; squared or absolute error for values."""
    if scores.shape[1] > 1:
        return losses_of_outcomes(outcomes(target, scores), classification=True)
    return losses_of_outcomes(outcomes(target, scores), classification=False, absolute=absolute)


def outcomes(target: Array, scores: Scores) -> Array:
    """Per row, the true class's probability or the error. A blend's is the blend of these."""
    picked: Array = (
        scores[np.arange(len(target)), target] if scores.shape[1] > 1 else scores[:, 0] - target
    )
    return picked


def losses_of_outcomes(values: Array, classification: bool, absolute: bool = False) -> Array:
    if classification:
        return np.asarray(-np.log(np.maximum(values, PROBABILITY_FLOOR)))
    return np.asarray(np.abs(values) if absolute else np.square(values))


def from_margins(margins: Array, classes: int) -> Scores:
    """Probabilities from log odds (one column for two classes). Values pass unchanged."""
    margins = np.asarray(margins, np.float64).reshape(len(margins), -1)
    if not classes:
        return margins
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def to_margins(scores: Scores) -> Array:
    """Log probabilities, bounded so that a certain learner cannot outvote the rest."""
    return np.log(scores + 1e-4) if scores.shape[-1] > 1 else scores


def free_margins(scores: Scores) -> Array:
    """What `from_margins` turns into these scores."""
    if scores.shape[1] == 1:
        return scores
    logarithms = np.log(np.maximum(scores, PROBABILITY_FLOOR))
    return np.asarray(np.diff(logarithms) if scores.shape[1] == 2 else logarithms)
