"""Distances between rows and their decay, exactly the same for a row alone as in a batch."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lotcast.core import private_api
from lotcast.core.arrays import Array

_SIGNATURES = {
    "_fill": "void(float32[:, ::1], float32[:, ::1], float32[:, ::1])",
    "_add_decay": "void(float32[::1], float32, boolean, float32[::1])",
}
_ZERO, _ONE, _HALF, _THIRD, _LOG_TWO = map(np.float32, (0, 1, 1 / 2, 1 / 3, np.log(2)))
#: Of the exponential function, highest power first.
_SERIES = tuple(map(np.float32, (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1)))
#: The bound keeps a decay out of the slow subnormal range.
_FARTHEST = np.float32(30)


def _fill(rows: Array, anchors: Array, out: Array) -> None:
    for row in range(rows.shape[0]):
        line = out[row]
        line[:] = 0
        for feature in range(rows.shape[1]):
            value, column = rows[row, feature], anchors[feature]
            for at in range(len(line)):
                line[at] += (value - column[at]) * (value - column[at])
        for at in range(len(line)):
            line[at] = np.sqrt(line[at])


def _add_decay(apart: Array, variance: np.float32, smooth: bool, total: Array) -> None:
    """Numba's `exp` takes one value at a time. A power of two times a series takes many."""
    bend = _ONE if smooth else _ZERO
    for at in range(len(apart)):
        distance = apart[at] if apart[at] < _FARTHEST else _FARTHEST
        halvings = np.floor(distance * (_ONE / _LOG_TWO) + _HALF)
        rest, series = halvings * _LOG_TWO - distance, _ZERO
        for coefficient in _SERIES:
            series = series * rest + coefficient
        power = np.int32((127 - np.int32(halvings)) << 23).view(np.float32)
        shape = _ONE + bend * distance * (_ONE + distance * _THIRD)
        total[at] += variance * power * series * shape


@cache
def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    return private_api.numba_compile(
        function, _SIGNATURES[function.__name__], fastmath={"contract"}
    )


def distances(rows: Array, anchors: Array) -> Array:
    """Rows by anchors. `anchors` is features by anchors."""
    if rows.shape[1] != len(anchors):
        raise ValueError(f"rows have {rows.shape[1]} features, and anchors {len(anchors)}")
    out = np.empty((len(rows), anchors.shape[1]), np.float32)
    rows, anchors = (np.require(part, np.float32, ["C", "W"]) for part in (rows, anchors))
    _compiled(_fill)(rows, anchors, out)
    return out


def matern(apart: Array, variance: float, smooth: bool, onto: Array | None = None) -> Array:
    """The Matérn 5/2 kernel of `distances`, or else the exponential one, added `onto` a result."""
    total = np.zeros_like(apart) if onto is None else onto
    if (total.shape, total.dtype) != (apart.shape, apart.dtype):
        raise ValueError(f"cannot add a kernel of shape {apart.shape} to one of {total.shape}")
    _compiled(_add_decay)(apart.ravel(), variance, smooth, total.reshape(-1, copy=False))
    return total
