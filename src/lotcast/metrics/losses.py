"""The losses that fitting and selection minimise, and the links between scales."""

import numpy as np

from lotcast.core.arrays import Array, Predictions

PROBABILITY_FLOOR = 1e-7


def row_losses(target: Array, predicted: Predictions, absolute: bool = False) -> Array:
    """Log loss for probabilities; squared or absolute error for values."""
    if predicted.shape[1] > 1:
        return losses_of_outcomes(outcomes(target, predicted), classification=True)
    return losses_of_outcomes(outcomes(target, predicted), classification=False, absolute=absolute)


def signed_errors(target: Array, predicted: Predictions) -> Array:
    """Per row and output, the truth less the prediction. A true class counts as 1."""
    truth, outputs = target[:, None], predicted.shape[1]
    return np.asarray((truth == np.arange(outputs) if outputs > 1 else truth) - predicted)


def outcomes(target: Array, predicted: Predictions) -> Array:
    """Per row, the true class's probability or the error. A blend's is the blend of these."""
    picked: Array = (
        predicted[np.arange(len(target)), target]
        if predicted.shape[1] > 1
        else predicted[:, 0] - target
    )
    return picked


def losses_of_outcomes(values: Array, classification: bool, absolute: bool = False) -> Array:
    """Per row, the loss of a value from `outcomes`."""
    if classification:
        return np.asarray(-np.log(np.maximum(values, PROBABILITY_FLOOR)))
    return np.asarray(np.abs(values) if absolute else np.square(values))


def from_margins(margins: Array, classes: int) -> Predictions:
    """Probabilities from log odds (one column for two classes). Values pass unchanged."""
    margins = np.asarray(margins, np.float64).reshape(len(margins), -1)
    if not classes:
        return margins
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def to_margins(predicted: Predictions) -> Array:
    """Log probabilities, bounded so that a certain learner cannot outvote the rest."""
    return np.log(predicted + 1e-4) if predicted.shape[-1] > 1 else predicted


def free_margins(predicted: Predictions) -> Array:
    """What `from_margins` turns into these predictions."""
    if predicted.shape[1] == 1:
        return predicted
    logarithms = np.log(np.maximum(predicted, PROBABILITY_FLOOR))
    return np.asarray(np.diff(logarithms) if predicted.shape[1] == 2 else logarithms)
