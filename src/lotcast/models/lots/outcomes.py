"""What each part adds to its lot: an expected outcome, and how its error moves with others'.

Behind every outcome stands a normal deviate, and parts that err together have correlated
deviates. At correlation r, two parts' covariance is the sum over k of r**k times the product of
their k-th loadings (Mehler's formula). So a lot needs sums over its parts, never pairs of them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from lotcast.core.arrays import Array, Predictions
from lotcast.models.intervals import FARTHEST, Noise

ORDERS = 6


@dataclass(frozen=True)
class Outcomes:
    """The moments of each part's outcomes: its classes, or its value and being out of spec."""

    expected: Array
    variance: Array
    #: With a first axis for the order.
    loadings: Array

    @classmethod
    def of_classes(cls, predicted: Predictions) -> "Outcomes":
        """One outcome per class, from the predicted probabilities."""
        chances = np.ascontiguousarray(predicted.T, np.float64).clip(0, 1)
        deviates = -ndtri(chances).clip(-FARTHEST, FARTHEST)
        return cls(chances, chances * (1 - chances), _loadings_above(deviates))

    @classmethod
    def of_regression(cls, noise: Noise, predicted: Array, scale: Array) -> "Outcomes":
        """The value as one outcome and, with spec limits, being out of spec as another."""
        deviation = noise.deviation * scale
        expected, variance = [predicted + noise.mean * scale], [deviation**2]
        loadings = np.zeros((ORDERS, 1 + (noise.cuts is not None), len(predicted)))
        loadings[0, 0] = deviation
        if noise.cuts is not None:
            below, above = (noise.deviate(cut, predicted, scale) for cut in noise.cuts)
            outside = np.minimum(ndtr(below) + ndtr(-above), 1)
            expected.append(outside)
            variance.append(outside * (1 - outside))
            loadings[:, 1] = _loadings_above(above) - _loadings_above(below)
        return cls(np.array(expected), np.array(variance), loadings)

    def terms(self) -> dict[str, Array]:
        """The values per part that are summed over a lot for `lot_variance`."""
        return {**vars(self), "deviation": np.sqrt(self.variance)}


def _loadings_above(deviates: Array) -> Array:
    """For the event of exceeding each deviate: normalised Hermite functions."""
    loadings = np.empty((ORDERS, *deviates.shape))
    loadings[0] = np.exp(-(deviates**2) / 2) / np.sqrt(2 * np.pi)
    loadings[1] = deviates * loadings[0] / np.sqrt(2)
    for k in range(2, ORDERS):
        earlier = (k - 1) / np.sqrt(k) * loadings[k - 2]
        loadings[k] = (deviates * loadings[k - 1] - earlier) / np.sqrt(k + 1)
    return loadings


def lot_variance(sums: dict[str, Array], correlation: Array) -> Array:
    """Outcomes by lots: the variance of a lot's total, from the sums of `Outcomes.terms`."""
    shared = np.zeros(())
    for loading in sums["loadings"][::-1]:
        shared = (shared + loading**2) * correlation
    # Squaring a sum pairs each part with itself too, and that share is taken out.
    own = sums["variance"] / np.maximum(sums["deviation"] ** 2, 1e-300)
    return np.asarray(sums["variance"] + (1 - own).clip(min=0) * shared)
