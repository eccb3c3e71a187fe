"""The two recursions that go row by row, compiled by Numba. They change their arrays in place."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.private_api import numba_cached

#: Positions in a forecaster's `counters`.
LEARNT, LAST_TIME, TYPICAL_ERROR, QUANTILE, WILD_SIDE = range(5)
_COVERAGE = 0.9
#: How many results the experts' losses and the typical error remember.
_LOSS_MEMORY, _ERROR_MEMORY = 1_000, 60
#: An expert's weight goes as its loss to this power.
_POWER = -10
#: A result is wild beyond this many half-widths of the interval, and absurd beyond this many
#: standard deviations of the target.
_WILD, _ABSURD = 8.0, 20.0


def _smooth(
    times: Array,
    values: Array,
    constants: Array,
    holds: Array,
    state: Array,
    own: Array,
    out: Array,
) -> None:
    """Exponential moving averages in real time, a column of `values` each.

    `out` gets the average up to each row, and `own` the same without the row's equals in time.
    Both are NaN once a column has been silent for longer than its hold. The lines of `state` are
    the average, its weight, the time of its last value and the time of the last row.
    """
    count = len(constants)
    mean, weight, seen = state[0], state[1], state[2]
    decay, before, gap = np.zeros(count), np.zeros((3, count)), -1.0
    last = state[3, 0]
    for i in range(len(times)):
        if times[i] > last:
            if times[i] - last != gap:
                gap = times[i] - last
                for c in range(count):
                    decay[c] = np.exp(-gap / constants[c])
            last = times[i]
            for c in range(count):
                weight[c] *= decay[c]
                before[0, c], before[1, c], before[2, c] = mean[c], weight[c], seen[c]
        for c in range(count):
            value = values[i, c]
            if np.isnan(value):
                own[i, c] = before[0, c] if last - before[2, c] <= holds[c] else np.nan
            else:
                own[i, c] = before[0, c] + (value - before[0, c]) / (before[1, c] + 1)
                weight[c] += 1
                mean[c] += (value - mean[c]) / weight[c]
                seen[c] = last
            out[i, c] = mean[c] if last - seen[c] <= holds[c] else np.nan
    state[3, 0] = last


def _forecast(
    rows: tuple[Array, Array, Array, Array, Array],
    first: int,
    experts: tuple[Array, Array, Array, Array],
    settings: tuple[float, float, int, bool],
    state: tuple[Array, Array, Array, Array, Array, Array],
    learnt_until: Array,
) -> None:
    """Answer the rows from `first` on, and learn each result as soon as it is known.

    Each expert is a Kalman filter whose state is the coefficients of a regression. The forecast is
    their average, weighted by their recent errors. `told` gets the forecast, the half-width of its
    interval and the age of the last result.
    """
    times, results, regressors, opinions, told = rows
    members, starts, drifts, averages = experts
    delay, step, terms, is_numeric = settings
    weights, covariances, losses, recent, masses, counters = state
    outputs, remembered = results.shape[1], recent.shape[0] * recent.shape[1]
    at_last = regressors.shape[1] - remembered - terms
    gain, shares, result = np.zeros(2 * len(members)), np.zeros(len(losses)), np.zeros(outputs)
    j = 0
    for i in range(first, len(times)):
        while j < i and times[j] < times[i] and times[j] + delay <= times[i]:
            j += 1
            r = j - 1
            if np.isnan(results[r, 0]):
                continue
            for o in range(outputs):
                result[o] = results[r, o]
            if is_numeric:
                error, width = result[0] - told[r, 0], told[r, 1]
                if abs(error) > _ABSURD:
                    continue
                miss = (abs(error) > width) - (1 - _COVERAGE)
                counters[QUANTILE] *= np.exp(0.08 * miss / np.sqrt(1 + delay / step))
                bounded = min(max(error, -_WILD * width), _WILD * width)
                side = np.sign(error - bounded)
                # One wild result is a typo. A second on the same side is a step in the process.
                is_typo = side != 0 and side != counters[WILD_SIDE]
                counters[WILD_SIDE] = side
                if is_typo:
                    continue
                result[0] = told[r, 0] + bounded
                rate = max(3 / (counters[LEARNT] + 6), 1 / _ERROR_MEMORY)
                counters[TYPICAL_ERROR] += rate * (
                    max(abs(bounded), 1e-6) - counters[TYPICAL_ERROR]
                )
            gaps = (times[r] - counters[LAST_TIME]) / step
            rate = max(3 / (counters[LEARNT] + 12), 1 / _LOSS_MEMORY)
            counters[LEARNT] += 1
            counters[LAST_TIME] = times[r]

            corner = 0
            for k in range(len(losses)):
                start, size = starts[k], starts[k + 1] - starts[k]
                variance = 1.0
                for a in range(size):
                    line = covariances[corner + a * size : corner + (a + 1) * size]
                    line[a] += drifts[start + a] * min(gaps, 100.0)
                    gain[size + a] = regressors[r, members[start + a]]
                for a in range(size):
                    line = covariances[corner + a * size : corner + (a + 1) * size]
                    total = 0.0
                    for b in range(size):
                        total += line[b] * gain[size + b]
                    gain[a] = total
                    variance += total * gain[size + a]
                loss = 1e-12
                for o in range(outputs):
                    loss += (result[o] - opinions[r, k, o]) ** 2
                    error = result[o]
                    for a in range(size):
                        error -= weights[start + a, o] * gain[size + a]
                    for a in range(size):
                        weights[start + a, o] += gain[a] * error / variance
                losses[k] += rate * (loss - losses[k])
                for a in range(size):
                    gain[a] /= np.sqrt(variance)
                for a in range(size):
                    line, own = covariances[corner + a * size : corner + (a + 1) * size], gain[a]
                    for b in range(size):
                        line[b] -= own * gain[b]
                corner += size * size

            for o in range(outputs if gaps > 0 else 0):
                for e in range(len(recent) - 1, len(averages), -1):
                    recent[e, o] = recent[e - 1, o]
                recent[len(averages), o] = recent[0, o]
            for m in range(len(averages)):
                masses[m] = 1 + masses[m] * (np.exp(-gaps / averages[m]) if gaps > 0 else 1.0)
                for o in range(outputs):
                    recent[m, o] += (result[o] - recent[m, o]) / masses[m]
            for c in range(terms):
                kept = len(averages) + c
                masses[kept] += (regressors[r, 1 + c] - masses[kept]) / masses[0]

        for c in range(terms):
            regressors[i, at_last + c] = masses[len(averages) + c]
        for c in range(remembered):
            regressors[i, at_last + terms + c] = recent[c // outputs, c % outputs]
        total = 0.0
        for k in range(len(losses)):
            shares[k] = (losses[k] / losses[0]) ** _POWER
            total += shares[k]
        for o in range(outputs):
            told[i, o] = 0.0
            for k in range(len(losses)):
                opinion = 0.0
                for a in range(starts[k], starts[k + 1]):
                    opinion += weights[a, o] * regressors[i, members[a]]
                opinions[i, k, o] = opinion
                told[i, o] += shares[k] / total * opinion
        told[i, outputs] = counters[QUANTILE] * counters[TYPICAL_ERROR]
        told[i, outputs + 1] = times[i] - counters[LAST_TIME]
    learnt_until[0] = j


def expert_shares(losses: Array) -> Array:
    """Each expert's part in the forecast."""
    shares = (losses / losses[0]) ** _POWER
    return np.asarray(shares / shares.sum())


smooth = numba_cached(_smooth)
# Sums may be regrouped for speed. Every row takes the same path, so batches still agree.
forecast = numba_cached(_forecast, fastmath={"reassoc", "contract"})
