"""The readings and terms that the running forecast regresses on, and their products."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.storage import stored

#: In standard deviations. A linear model must not follow a sensor further than this.
FARTHEST = 6.0


@stored("regressors")
@dataclass(frozen=True)
class Regressors:
    """Picks columns of a matrix, standardises them, and adds products of pairs of them."""

    columns: Array
    centres: Array
    spreads: Array
    #: Two lines of positions among `columns`.
    pairs: Array

    def __len__(self) -> int:
        return len(self.columns) + int(self.pairs.shape[1])

    def of(self, matrix: Matrix) -> Array:
        """A line per row. A missing value counts as the usual one."""
        scaled = ((matrix[:, self.columns] - self.centres) / self.spreads).clip(-FARTHEST, FARTHEST)
        scaled[np.isnan(scaled)] = 0
        products = scaled[:, self.pairs[0]] * scaled[:, self.pairs[1]]
        return np.hstack([scaled, products.clip(-2 * FARTHEST, 2 * FARTHEST)])
