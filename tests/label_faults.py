"""Simulated tables with extreme labels: wild ones, and real ones that look like them."""

import numpy as np
from support import process_table


def strengths(rows, seed):
    """About 500, give or take 50, of which the columns explain all but 12."""
    frame = process_table(rows, seed)
    return frame.assign(y=470 + 40 * frame.y)


def _spoilt(count, change):
    def table(rows, seed):
        frame = strengths(rows, seed)
        wild = np.random.default_rng(seed).choice(rows, count, replace=False)
        frame.loc[wild, "y"] = change(frame.y[wild])
        return frame, wild

    return table


def _both_ends(rows, seed):
    frame = process_table(rows, seed)
    frame.loc[[5, 9], "y"] = [-250, 400]
    return frame, [5, 9]


#: Each gives a table and its wild rows.
WILD = {
    "ten times": _spoilt(1, lambda y: 10 * y),
    "another unit": _spoilt(3, lambda y: 1_000 * y),
    "a tenth": _spoilt(1, lambda y: y / 10),
    "wrong sign": _spoilt(1, lambda y: -y),
    "error code": _spoilt(3, lambda y: -9_999),
    "both ends": _both_ends,
}


def _with_tail(draw):
    def table(rows, seed):
        frame = process_table(rows, seed)
        return frame.assign(y=draw(frame.y, np.random.default_rng(seed + 1)))

    return table


def _cracks(rows, seed):
    """One part in a hundred breaks early, and no column says which."""
    frame, random = strengths(rows, seed), np.random.default_rng(seed + 1)
    return frame.assign(y=frame.y.mask(random.random(rows) < 0.01, random.uniform(0, 250, rows)))


def _leaks(rows, seed):
    """Past a setting that is seldom reached, the result is fifty times the usual."""
    frame = strengths(rows, seed)
    frame.loc[frame.x3.nlargest(max(rows // 250, 5)).index, "y"] *= 50
    return frame


def _spikes(rows, seed):
    """One result in seventy is tens of times the usual, and no column says which."""
    frame, random = strengths(rows, seed), np.random.default_rng(seed + 1)
    spiking = random.choice(rows, rows // 70, replace=False)
    frame.loc[spiking, "y"] *= random.uniform(20, 60, len(spiking))
    return frame


def _large_batch(rows, seed):
    frame = strengths(rows, seed).assign(kilos=np.random.default_rng(seed).uniform(5, 15, rows))
    frame.loc[7, "kilos"] = 200
    return frame.assign(y=frame.y * frame.kilos)


REAL = {
    "normal": strengths,
    "student 2": _with_tail(lambda y, random: y + random.standard_t(2, len(y))),
    "log-normal": _with_tail(lambda y, random: np.exp(y + random.normal(size=len(y)))),
    "pareto 1.5": _with_tail(lambda y, random: random.pareto(1.5, len(y))),
    "mostly zero": _with_tail(
        lambda y, random: (y > y.quantile(0.985)) * random.gamma(1, 9, len(y))
    ),
    "cracks": _cracks,
    "leaks": _leaks,
    "spikes": _spikes,
    "large batch": _large_batch,
}
