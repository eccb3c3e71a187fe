"""The running forecast as a feature that answers to the sensors.

Drivers, reasons and recommendations ask a model about rows with some readings changed. So a row's
features hold only the part of the forecast that its readings do not explain, and every member of
the ensemble adds the other part back. For an unchanged row the two cancel.
"""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.history.regressors import Regressors
from lotcast.storage import stored


@stored("offset")
@dataclass(frozen=True)
class Offset:
    """Where the forecast is among the features, and how it depends on the others."""

    #: The first of its features. There is one per output.
    position: int
    regressors: Regressors
    #: Segments by regressors by outputs, as they were at the end of training. The feature before
    #: the forecast has each row's segment.
    slopes: Array
    #: Take the forecast to the unit of a numeric target.
    centre: float
    spread: float

    def _explained(self, features: Matrix) -> tuple[slice, Array]:
        # Not a matrix product, whose rounding would depend on the number of rows.
        slopes = self.slopes.take(features[:, self.position - 1].astype(int), axis=0, mode="clip")
        explained = np.einsum("ij,ijk->ik", self.regressors.of(features), slopes)
        return slice(self.position, self.position + self.slopes.shape[2]), explained

    def detach(self, features: Matrix) -> None:
        """Take the readings' part out of the forecast, in place."""
        own, explained = self._explained(features)
        features[:, own] -= explained

    def restore(self, features: Matrix) -> Matrix:
        """A copy of detached features with the whole forecast."""
        (own, explained), restored = self._explained(features), features.copy()
        restored[:, own] += explained
        return restored

    def base(self, restored: Matrix) -> Array:
        """The forecast of a numeric target, as a column. Learners predict what it leaves."""
        return np.asarray(restored[:, [self.position]].astype(float) * self.spread + self.centre)
