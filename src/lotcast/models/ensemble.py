"""A fitted ensemble: members, the way their predictions combine, and post-processing."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.metrics.losses import free_margins, from_margins, to_margins
from lotcast.models.member import Member
from lotcast.storage import stored
from lotcast.trees import Forest

_BLOCK_VALUES = 400_000
_FEWEST_BLOCK_ROWS = 256


@cache
def _libraries() -> Any:
    """Finding the loaded BLAS libraries takes longer than predicting a small batch."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class Combiner(Protocol):
    """Merges the members' predictions into one."""

    def combine(self, predicted: Array) -> Predictions:
        """Combine an array of members by rows by outputs into one of rows by outputs."""


def _weighted_sum(weights: Array, predicted: Array) -> Array:
    # Not a matrix product, whose rounding would depend on the number of rows.
    return np.asarray(sum(weight * part for weight, part in zip(weights, predicted, strict=True)))


@stored("blend")
@dataclass(frozen=True)
class Blend:
    """A weighted average of the members."""

    weights: Array

    def combine(self, predicted: Array) -> Predictions:
        """The weighted average of the members' predictions."""
        return _weighted_sum(self.weights, predicted)


@stored("pool")
@dataclass(frozen=True)
class LinearStacker:
    """A linear second level on values or log probabilities. On one input, it calibrates."""

    weights: Array
    bias: Array

    def combine(self, predicted: Array) -> Predictions:
        """Weight the members' values or log probabilities, and add the bias."""
        margins = _weighted_sum(self.weights, to_margins(predicted)) + self.bias
        return from_margins(margins, len(self.bias) if len(self.bias) > 1 else 0)


@stored("stack")
@dataclass(frozen=True)
class Stack:
    """Any learner as the second level."""

    learner: Member

    @staticmethod
    def inputs(predicted: Array) -> Matrix:
        """The members' predictions side by side. Of two classes, one column is enough."""
        free = predicted[:, :, 1:] if predicted.shape[2] == 2 else predicted
        return np.hstack(list(free), dtype=np.float32)

    def combine(self, predicted: Array) -> Predictions:
        """Predict from the members' predictions."""
        return self.learner.predict(self.inputs(predicted))


@stored("correction")
@dataclass(frozen=True)
class Correction:
    """Trees that add to the combined value or log odds. Only models of format 1 may hold them."""

    forest: Forest

    @staticmethod
    def inputs(predicted: Predictions, member_predictions: Array, features: Matrix) -> Matrix:
        """The features, the combined prediction and the members' predictions, side by side."""
        return np.hstack(
            [features, Stack.inputs(np.concatenate([predicted[None], member_predictions]))]
        )

    def apply(
        self, predicted: Predictions, member_predictions: Array, features: Matrix
    ) -> Predictions:
        """The combined predictions with the correction added."""
        steps = self.forest.predict(self.inputs(predicted, member_predictions, features))
        return from_margins(
            free_margins(predicted) + steps, predicted.shape[1] * (predicted.shape[1] > 1)
        )


@stored("threshold")
@dataclass(frozen=True)
class Threshold:
    """Choose `positive` from this probability up, and else the likeliest other class."""

    positive: int
    probability: float


def choose(predicted: Predictions, threshold: Threshold | None) -> Array:
    """Per row, the value or the position of the class to predict."""
    if predicted.shape[1] == 1:
        return predicted[:, 0]
    if threshold is not None:
        predicted = predicted.copy()
        reached = predicted[:, threshold.positive] >= threshold.probability
        predicted[:, threshold.positive] = np.where(reached, 2, -1)
    return np.asarray(predicted.argmax(axis=1))


@stored("ensemble")
@dataclass(frozen=True)
class Ensemble:
    """The fitted members, their combiner, and the post-processing that follows."""

    #: Per input of the combiner, the fits of one configuration, which are averaged.
    members: list[list[Member]]
    combiner: Combiner
    calibration: LinearStacker | None = None
    threshold: Threshold | None = None
    #: The least and the greatest value that a numeric target can take.
    limits: Array | None = None
    correction: Correction | None = None

    def member_predictions(self, features: Matrix) -> Array:
        """Each member's predictions, as an array of members by rows by outputs."""
        shared: dict[str, Matrix] = {}
        return np.array(
            [
                sum(fit.predict(features, shared) for fit in fits) / len(fits)
                for fits in self.members
            ]
        )

    def combine(self, member_predictions: Array, features: Matrix) -> Predictions:
        """Combine the members' predictions, then calibrate, correct and clip them."""
        predicted = self.combiner.combine(member_predictions)
        if self.calibration is not None:
            predicted = self.calibration.combine(predicted[None])
        if self.correction is not None:
            predicted = self.correction.apply(predicted, member_predictions, features)
        return predicted if self.limits is None else predicted.clip(*self.limits)

    def _predict_block(self, features: Matrix) -> Predictions:
        return self.combine(self.member_predictions(features), features)

    def predict(self, features: Matrix) -> Predictions:
        """Probabilities or values, in blocks of bounded size, on all cores."""
        cores = os.cpu_count() or 1
        size = min(_BLOCK_VALUES // features.shape[1], 8_192, len(features) // cores + 1)
        size = max(size, _FEWEST_BLOCK_ROWS)
        if len(features) <= size:
            return self._predict_block(features)
        blocks = [features[start : start + size] for start in range(0, len(features), size)]
        with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores) as threads:
            return np.concatenate(list(threads.map(self._predict_block, blocks)))
