"""What is measured on each channel, over a whole trace and in each step. Compiled by Numba."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.private_api import numba_cached

#: Each statistic's name, around its channel's, in the order in which the kernel writes them.
STATISTICS = {
    "mean": "mean {}",
    "spread": "spread of {}",
    "slope": "slope of {}",
    "median": "median {}",
    "maximum": "maximum {}",
    "minimum": "minimum {}",
    "first": "first {}",
    "last": "last {}",
    "upper quartile": "upper quartile of {}",
    "lower quartile": "lower quartile of {}",
    "overshoot": "overshoot of {}",
    "undershoot": "undershoot of {}",
    "fastest rise": "fastest rise of {}",
    "fastest fall": "fastest fall of {}",
    "area": "area under {}",
    "time to peak": "time to peak of {}",
    "roughness": "roughness of {}",
}


def _measure(times: Array, values: Array, steps: Array, starts: Array, out: Array) -> None:
    """Fill `out`, traces by scopes by statistics. Scope 0 is the trace, and the others its steps.

    A reading weighs as much as the time that it stands for, so the sampling rate does not matter.
    """
    longest = 0
    for trace in range(len(starts) - 1):
        longest = max(longest, starts[trace + 1] - starts[trace])
    t, v, w = np.empty(longest), np.empty(longest), np.empty(longest)
    for trace in range(len(starts) - 1):
        for scope in range(out.shape[1]):
            n, previous, span = 0, -2, 0.0
            for row in range(starts[trace], starts[trace + 1]):
                if scope == 0 or steps[row] == scope - 1:
                    gap = times[row] - times[previous] if previous == row - 1 else 0.0
                    span += gap
                    t[n], v[n], w[n] = span, values[row], gap / 2
                    if n:
                        w[n - 1] += gap / 2
                    n, previous = n + 1, row
            if n == 0:
                continue
            total, mean, middle, peak, least, roughness = 0.0, 0.0, 0.0, 0, v[0], 0.0
            for i in range(n):
                w[i] = w[i] if span > 0 else 1.0
                total += w[i]
                # From the first value, so that a constant's mean is exact.
                mean += w[i] * (v[i] - v[0])
                middle += w[i] * t[i]
                peak, least = i if v[i] > v[peak] else peak, min(least, v[i])
                roughness += abs(v[i] - v[max(i - 1, 0)])
            mean, middle = v[0] + mean / total, middle / total
            squares, products, moments = 0.0, 0.0, 0.0
            for i in range(n):
                squares += w[i] * (v[i] - mean) ** 2
                products += w[i] * (v[i] - mean) * (t[i] - middle)
                moments += w[i] * (t[i] - middle) ** 2
            # Against the level that it settles at, and over three readings, to tame the noise.
            settled, over, under = 0.0, 0.0, 0.0
            for i in range(n // 2, n):
                settled += v[i] - v[0]
            settled = v[0] + settled / (n - n // 2)
            for i in range(2, n):
                away = (v[i - 2] - settled + v[i - 1] - settled + v[i] - settled) / 3
                over, under = max(over, away), max(under, -away)
            reach, rise, fall = n // 10 + 1, 0.0, 0.0
            for i in range(reach, n):
                if t[i] > t[i - reach]:
                    rate = (v[i] - v[i - reach]) / (t[i] - t[i - reach])
                    rise, fall = max(rise, rate), max(fall, -rate)
            own = out[trace, scope]
            own[0], own[1], own[2] = mean, np.sqrt(squares / total), products / moments
            own[4], own[5], own[6], own[7] = v[peak], least, v[0], v[n - 1]
            own[10], own[11], own[12], own[13] = over, under, rise, fall
            own[14], own[15], own[16] = mean * span, t[peak], roughness / max(n - 1, 1)

            # Hoare's selection of the median, and then of a quartile in each half.
            for place, rank, low, high in (
                (3, n // 2, 0, n - 1),
                (9, n // 4, 0, n // 2 - 1),
                (8, 3 * n // 4, n // 2, n - 1),
            ):
                while low < high:
                    pivot, i, j = v[rank], low, high
                    while i <= j:
                        while v[i] < pivot:
                            i += 1
                        while v[j] > pivot:
                            j -= 1
                        if i <= j:
                            v[i], v[j] = v[j], v[i]
                            i, j = i + 1, j - 1
                    low, high = i if j < rank else low, j if rank < i else high
                own[place] = v[rank]


_compiled = numba_cached(_measure)


def measure(times: Array, values: Array, steps: Array, starts: Array, step_count: int) -> Array:
    """One channel's `STATISTICS`, as traces by scopes by statistics. NaN where it has no reading.

    Args:
        times: Of its readings, trace by trace and rising.
        steps: Each reading's step, from 0, or -1.
        starts: Where each trace starts, and where the last one ends.
    """
    out = np.full((len(starts) - 1, 1 + step_count, len(STATISTICS)), np.nan)
    _compiled(times, values, steps, starts, out)
    return out
