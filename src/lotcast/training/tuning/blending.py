"""Greedy blend weights from out-of-fold predictions."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lotcast.core.arrays import Array
from lotcast.metrics.losses import losses_of_outcomes, outcomes

_STEPS = 20
_MOST_ROWS = 20_000
_BAGS = 24
_BAGGING_WORK = 48_000
#: With many bags, each can afford to count few rows, which spreads the weights further.
_EVENNESS = 7


class Blender:
    """Holds `outcomes` (see `losses.outcomes`) as candidates by rows."""

    def __init__(self, outcomes: Array, classification: bool, absolute: bool = False) -> None:
        self._outcomes = np.asarray(outcomes[:, :: outcomes.shape[1] // _MOST_ROWS + 1], np.float64)
        self._classification, self._absolute = classification, absolute

    @classmethod
    def of(
        cls, truth: Array, candidates: Iterable[Any], absolute: bool, sizes: Array | float = 1.0
    ) -> "Blender":
        """From each candidate's predictions for the same rows. Errors are divided by `sizes`."""
        candidates = list(candidates)
        table = np.array([outcomes(truth, predicted) / sizes for predicted in candidates])
        return cls(table, candidates[0].shape[1] > 1, absolute)

    def loss(self, weights: Array) -> float:
        """The mean row loss of the blend with these weights."""
        blended = weights @ self._outcomes
        return float(losses_of_outcomes(blended, self._classification, self._absolute).mean())

    def weights(self, row_weights: Array | None = None) -> Array:
        """Add, again and again, the candidate that lowers the average's loss the most."""
        count, rows = self._outcomes.shape
        row_weights = np.ones(rows) if row_weights is None else row_weights
        is_squared = not (self._classification or self._absolute)
        if is_squared:
            products = (self._outcomes * row_weights) @ self._outcomes.T
        else:
            narrow = self._outcomes.astype(np.float32)
        picks = np.zeros(count)
        best_loss, best = np.inf, picks
        for step in range(1, _STEPS + 1):
            if is_squared:
                sums = picks @ products @ picks + 2 * products @ picks + products.diagonal()
                losses = sums / step**2
            else:
                averages = (picks.astype(np.float32) @ narrow + narrow) / np.float32(step)
                losses = losses_of_outcomes(averages, self._classification, self._absolute)
                losses = losses @ row_weights.astype(np.float32)
            picks[losses.argmin()] += 1
            if losses.min() <= best_loss:
                best_loss, best = losses.min(), picks / step
        return best

    def bagged_weights(self) -> Array:
        """The mean over reweighted rows, so that few rows cannot pick a lucky candidate."""
        rows = self._outcomes.shape[1]
        bags = min(_BAGS, _BAGGING_WORK // rows)
        random = np.random.default_rng(0)
        draws = [
            self.weights(random.gamma(min(_EVENNESS / bags, 1), size=(rows,))) for _ in range(bags)
        ]
        return np.asarray(np.mean([self.weights(), *draws], axis=0))
