"""Check a converted model against the library that fitted it."""

from collections.abc import Callable

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError

_ROWS = 64
#: Leaves are kept as float32, and XGBoost also adds them up so.
_TOLERANCE = 1e-3

Predict = Callable[[Matrix], Array]


def check_agreement(ours: Predict, library: Predict, features: Matrix) -> None:
    """Raise UserError unless both give the same answers for rows from all over `features`."""
    rows = np.ascontiguousarray(features[:: max(len(features) // _ROWS, 1)], np.float32)
    found = ours(rows)
    expected = np.reshape(library(rows), (len(rows), -1))
    if found.shape != expected.shape or not np.allclose(found, expected, _TOLERANCE, _TOLERANCE):
        raise UserError(
            "With these parameters the saved trees would not predict what the library does. "
            "Leave out the objective, or whatever else changes the meaning of its output."
        )
