"""Simulated processes that never change, with the kinds of dependence that plants have."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from support import fit

LOT_ROWS = 25
LINEAR = {"learners": "linear", "max_trials": 1}


def _wandering(random, shape, memory):
    """Standard normal columns, each value correlated with the one before."""
    noise = random.normal(size=shape)
    noise[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise, axis=0)


def _by_lot(random, shape, lot_rows):
    return np.repeat(random.normal(size=shape), lot_rows, axis=0)[: shape[0]]


def _mixed(shared, share, random):
    return np.sqrt(share) * shared + np.sqrt(1 - share) * random.normal(size=shared.shape)


def _daily(random, shape):
    hours = np.arange(shape[0]) + random.integers(96)
    return np.sqrt(2) * np.sin(2 * np.pi * hours[:, None] / 96 + np.arange(shape[1]))


#: Per process: standard normal columns from (random, shape, rows per lot), and its extra column.
PROCESSES = {
    "independent": (lambda r, s, _: r.normal(size=s), None),
    "correlated columns": (
        lambda r, s, _: _mixed(np.tile(r.normal(size=(s[0], 1)), s[1]), 0.8, r),
        None,
    ),
    "strong lots": (lambda r, s, m: _mixed(_by_lot(r, s, m), 0.7, r), "lot"),
    "weak lots": (lambda r, s, m: _mixed(_by_lot(r, s, m), 0.1, r), "lot"),
    "unnamed lots": (lambda r, s, _: _mixed(_by_lot(r, s, LOT_ROWS), 0.5, r), None),
    "autocorrelated 0.9": (lambda r, s, _: _wandering(r, s, 0.9), "time"),
    "autocorrelated 0.99": (lambda r, s, _: _wandering(r, s, 0.99), "time"),
    "faint slow wander": (lambda r, s, _: _mixed(_wandering(r, s, 0.99), 0.05, r), "time"),
    "daily cycle": (lambda r, s, _: _mixed(_daily(r, s), 0.7, r), "time"),
}


def steady_rows(process, rows, seed, columns=20, lot_rows=LOT_ROWS):
    """Of every ten columns, one is skewed, one a category, one a rare flag and one incomplete."""
    random = np.random.default_rng(seed)
    draw, extra = PROCESSES[process]
    values = draw(random, (rows, 2 * columns + 1), lot_rows)
    table = {}
    for at in range(columns):
        x, other = values[:, at], values[:, columns + at]
        shapes = {
            6: lambda x=x: np.exp(1.5 * x),
            7: lambda x=x: np.array(list("abcde"))[np.digitize(x, [-2, -0.7, 0, 1])],
            8: lambda x=x: (x > 1.8).astype(int),
            9: lambda x=x, other=other: np.where(other > 1.6, np.nan, x),
        }
        table[f"x{at}"] = shapes[at % 10]() if at % 10 in shapes else x
    table["y"] = values[:, 0] + values[:, 1] + 0.5 * values[:, -1]
    if extra == "lot":
        table["lot"] = [f"L{seed}-{row // lot_rows}" for row in range(rows)]
    if extra == "time":
        start = pd.Timestamp("2020-01-01") + pd.Timedelta(days=seed % 5_000)
        table["time"] = pd.date_range(start, periods=rows, freq="15min")
    return pd.DataFrame(table)


def steady_model(process, seed=0, rows=2_000, columns=20):
    return fit(steady_rows(process, rows, seed, columns), **LINEAR).model
