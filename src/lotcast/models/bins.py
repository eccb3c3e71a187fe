"""One feature, or the prediction itself, cut into a few ranges."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.storage import stored

#: Stands for the prediction where a feature's position is expected.
PREDICTION = -1


def column_values(column: int, features: Matrix, predicted: Array) -> Array:
    """The values of the feature at `column`, or the predictions if that is `PREDICTION`."""
    return predicted if column == PREDICTION else features[:, column]


@stored("bins")
@dataclass(frozen=True)
class Bins:
    """The ranges that one feature, or the prediction, is cut into."""

    column: int
    #: The top of each bin. The last is infinite, and missing values get one more bin past it.
    edges: Array

    @classmethod
    def of(cls, column: int, features: Matrix, predicted: Array, levels: int, most: int) -> "Bins":
        """Make up to `most` bins. For a number `levels` is 0. Rare categories share a bin."""
        if levels:
            return cls(column, np.append(np.arange(min(levels, most) - 1), np.inf))
        values = np.sort(column_values(column, features, predicted))
        values = values[~np.isnan(values)]
        even = np.arange(1, most) / most
        # Narrower bins at both ends, where errors change fastest.
        shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
        edges = np.unique(values[(shares * len(values)).astype(int)]) if len(values) else values
        return cls(column, np.append(edges, np.inf))

    @property
    def count(self) -> int:
        """The number of bins, including the one for missing values."""
        return len(self.edges) + 1

    def find(self, features: Matrix, predicted: Array) -> Rows:
        """The bin of each row."""
        return self.edges.searchsorted(column_values(self.column, features, predicted))
