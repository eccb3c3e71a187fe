"""Distances between rows, exactly the same for a row alone as in a batch."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lotcast.arrays import Array


def _fill(rows: Array, anchors: Array, out: Array) -> None:
    for row in range(rows.shape[0]):
        line = out[row]
        line[:] = 0
        for feature in range(rows.shape[1]):
            value, column = rows[row, feature], anchors[feature]
            for anchor in range(len(line)):
                line[anchor] += (value - column[anchor]) * (value - column[anchor])
        for anchor in range(len(line)):
            line[anchor] = np.sqrt(line[anchor])


@cache
def _compiled() -> Callable[[Array, Array, Array], None]:
    from lotcast.compiling import compiled

    return compiled(_fill, "void(float32[:, ::1], float32[:, ::1], float32[:, ::1])")


def distances(rows: Array, anchors: Array) -> Array:
    """Rows by anchors. `anchors` is features by anchors."""
    if rows.shape[1] != len(anchors):
        raise ValueError(f"rows have {rows.shape[1]} features, and anchors {len(anchors)}")
    out = np.empty((len(rows), anchors.shape[1]), np.float32)
    rows, anchors = (np.require(part, np.float32, ["C", "W"]) for part in (rows, anchors))
    _compiled()(rows, anchors, out)
    return out
