"""Prediction intervals for regression, from the errors on held-out rows."""

from dataclasses import dataclass

import numpy as np

from lotcast.arrays import Array, Matrix
from lotcast.storage import stored

COVERAGE = 0.9


@stored("noise")
@dataclass(frozen=True)
class Noise:
    half_width: float

    @classmethod
    def of(cls, errors: Array) -> "Noise":
        level = min(COVERAGE * (1 + 1 / len(errors)), 1)
        return cls(float(np.quantile(np.abs(errors), level, method="higher")))

    def bounds(self, features: Matrix, predicted: Array) -> tuple[Array, Array]:
        return predicted - self.half_width, predicted + self.half_width
