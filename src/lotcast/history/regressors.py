"""The readings and terms that the running forecast regresses on, and their products."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.storage import stored

#: In standard deviations. A linear model must not follow a sensor further than this.
FARTHEST = 6.0
#: Added to the correlations' diagonal, so that twin sensors can be inverted.
_RIDGE = 0.01


def standardised(values: Array, centres: Array, spreads: Array) -> Array:
    """In standard deviations, and no further out than `FARTHEST`."""
    return np.asarray(((values - centres) / spreads).clip(-FARTHEST, FARTHEST))


def moments(values: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation without its missing values, or else 0 and 1."""
    known = np.ma.masked_invalid(values.astype(float))
    spreads = known.std(axis=0).filled(0)
    return known.mean(axis=0).filled(0), np.where(spreads > 0, spreads, 1)


@stored("regressors")
@dataclass(frozen=True)
class Regressors:
    """Picks columns of a matrix, standardises them, and adds products of pairs of them."""

    columns: Array
    centres: Array
    spreads: Array
    #: The inverse of their correlations.
    precision: Array
    #: Two lines of positions among `columns`.
    pairs: Array

    @classmethod
    def fit(cls, columns: Array, values: Array, pairs: Array) -> "Regressors":
        """Learn the scales and correlations from some `values` of those columns."""
        centres, spreads = moments(values)
        scaled = np.nan_to_num(standardised(values, centres, spreads))
        correlations = scaled.T @ scaled / max(len(scaled), 1) + _RIDGE * np.eye(len(columns))
        return cls(columns, centres, spreads, np.linalg.inv(correlations), pairs)

    def __len__(self) -> int:
        return len(self.columns) + int(self.pairs.shape[1])

    def of(self, matrix: Matrix) -> Array:
        """A line per row. A missing value is predicted from the row's others."""
        scaled = standardised(matrix[:, self.columns], self.centres, self.spreads)
        is_missing = np.isnan(scaled)
        if is_missing.any():
            scaled[is_missing] = 0
            counts = is_missing.sum(axis=1)
            for count in np.unique(counts[counts > 0]):
                rows = np.flatnonzero(counts == count)
                at = is_missing[rows].nonzero()[1].reshape(len(rows), count)
                pulls = np.einsum("ij,jk->ik", scaled[rows], self.precision)
                among = self.precision[at[:, :, None], at[:, None]]
                solved = np.linalg.solve(among, np.take_along_axis(pulls, at, 1)[:, :, None])
                scaled[rows[:, None], at] = -solved[:, :, 0]
        products = scaled[:, self.pairs[0]] * scaled[:, self.pairs[1]]
        return np.hstack([scaled, products.clip(-2 * FARTHEST, 2 * FARTHEST)])
