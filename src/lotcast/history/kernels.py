"""The recursions that go row by row, compiled by Numba. They change their arrays in place."""

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.private_api import numba_cached

#: Positions in a forecaster's `counters`.
LEARNT, LAST_TIME, TYPICAL_ERROR, QUANTILE, WILD_RUN, LAST_RESULT = range(6)
#: What the interval should hold, and how fast its width answers to a miss.
_COVERAGE, _QUANTILE_RATE = 0.9, 0.08
#: How many results the experts' losses and the typical error remember.
_LOSS_MEMORY, _ERROR_MEMORY = 1_000, 60
#: An expert's weight goes as its loss to this power.
_POWER = -10
#: A result is wild beyond this many half-widths of the interval, and absurd beyond this many
#: standard deviations of the target.
_WILD, _ABSURD = 8.0, 20.0
#: So many absurd results in a row are skipped.
_ABSURD_RUN = 8
#: After a longer silence the coefficients are no less certain.
_MOST_GAPS = 100.0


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


def _screen(result: Array, told: Array, counters: Array, lag: float) -> None:
    """Learn the size of the errors from a numeric result. Cut it if it is wild, or make it NaN.

    One wild result is a typo, and a second on the same side is a step in the process. An absurd one
    must go on for longer, and with changing values, as no code for a failed test does.
    """
    error, width = result[0] - told[0], told[1]
    bound, is_absurd = max(_WILD * width, 1.0), abs(error) > _ABSURD
    side = np.sign(error) if abs(error) > bound else 0.0
    run = counters[WILD_RUN] if side * counters[WILD_RUN] > 0 else 0.0
    counters[WILD_RUN] = run + (0 if is_absurd and result[0] == counters[LAST_RESULT] else side)
    counters[LAST_RESULT] = result[0]
    if side and abs(run) < (_ABSURD_RUN if is_absurd else 1):
        result[0] = np.nan
        return
    miss = (abs(error) > width) - (1 - _COVERAGE)
    counters[QUANTILE] *= np.exp(_QUANTILE_RATE * miss / np.sqrt(1 + lag))
    error = min(max(error, -bound), bound)
    rate = max(3 / (counters[LEARNT] + 6), 1 / _ERROR_MEMORY)
    counters[TYPICAL_ERROR] += rate * (max(abs(error), 1e-6) - counters[TYPICAL_ERROR])
    result[0] = told[0] + error


def _kalman(weights: Array, covariance: Array, inputs: Array, result: Array, gain: Array) -> None:
    """One measurement update, with a noise variance of 1. `covariance` is flat."""
    size, variance = len(inputs), 1.0
    for a in range(size):
        line, total = covariance[a * size : (a + 1) * size], 0.0
        for b in range(size):
            total += line[b] * inputs[b]
        gain[a] = total
        variance += total * inputs[a]
    for o in range(len(result)):
        error = result[o]
        for a in range(size):
            error -= weights[a, o] * inputs[a]
        for a in range(size):
            weights[a, o] += gain[a] * error / variance
    for a in range(size):
        gain[a] /= np.sqrt(variance)
    for a in range(size):
        line, own = covariance[a * size : (a + 1) * size], gain[a]
        for b in range(size):
            line[b] -= own * gain[b]


def _remember(
    result: Array, terms: Array, gaps: float, averages: Array, recent: Array, masses: Array
) -> None:
    """Move on the results' averages and the earlier results, which are the lines of `recent`.

    `masses` has the averages' weights, and then the terms at the last result. Results with one
    stamp count as one.
    """
    count = len(averages)
    for o in range(len(result) if gaps > 0 else 0):
        for e in range(len(recent) - 1, count, -1):
            recent[e, o] = recent[e - 1, o]
        recent[count, o] = recent[0, o]
    for m in range(count):
        masses[m] = 1 + masses[m] * (np.exp(-gaps / averages[m]) if gaps > 0 else 1.0)
        for o in range(len(result)):
            recent[m, o] += (result[o] - recent[m, o]) / masses[m]
    for c in range(len(terms)):
        masses[count + c] += (terms[c] - masses[count + c]) / masses[0]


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
    inputs, gain = np.zeros(len(members)), np.zeros(len(members))
    shares, result = np.zeros(len(losses)), np.zeros(outputs)
    r = -1
    for i in range(first, len(times)):
        while times[r + 1] < times[i] and times[r + 1] + delay <= times[i]:
            r += 1
            for o in range(outputs):
                result[o] = results[r, o]
            if is_numeric and not np.isnan(result[0]):
                screen(result, told[r], counters, delay / step)
            if np.isnan(result[0]):
                continue
            gaps, corner = (times[r] - counters[LAST_TIME]) / step, 0
            rate = max(3 / (counters[LEARNT] + 12), 1 / _LOSS_MEMORY)
            counters[LEARNT], counters[LAST_TIME] = counters[LEARNT] + 1, times[r]
            for k in range(len(losses)):
                start, size, loss = starts[k], starts[k + 1] - starts[k], 1e-12
                for a in range(size):
                    inputs[a] = regressors[r, members[start + a]]
                    covariances[corner + a * (size + 1)] += drifts[start + a] * min(
                        gaps, _MOST_GAPS
                    )
                kalman(weights[start:], covariances[corner:], inputs[:size], result, gain)
                for o in range(outputs):
                    loss += (result[o] - opinions[r, k, o]) ** 2
                losses[k] += rate * (loss - losses[k])
                corner += size * size
            remember(result, regressors[r, 1 : 1 + terms], gaps, averages, recent, masses)

        for c in range(terms):
            regressors[i, at_last + c] = masses[len(averages) + c]
        for c in range(remembered):
            regressors[i, at_last + terms + c] = recent[c // outputs, c % outputs]
        share_out(losses, shares)
        for o in range(outputs):
            told[i, o] = 0.0
            for k in range(len(losses)):
                opinion = 0.0
                for a in range(starts[k], starts[k + 1]):
                    opinion += weights[a, o] * regressors[i, members[a]]
                opinions[i, k, o] = opinion
                told[i, o] += shares[k] * opinion
        told[i, outputs] = counters[QUANTILE] * counters[TYPICAL_ERROR]
        told[i, outputs + 1] = times[i] - counters[LAST_TIME]
    learnt_until[0] = r + 1


def _share_out(losses: Array, shares: Array) -> None:
    """Each expert's part in the forecast."""
    total = 0.0
    for k in range(len(losses)):
        shares[k] = (losses[k] / losses[0]) ** _POWER
        total += shares[k]
    for k in range(len(losses)):
        shares[k] /= total


smooth = numba_cached(_smooth)
screen = numba_cached(_screen)
remember = numba_cached(_remember)
share_out = numba_cached(_share_out)
# Sums may be regrouped for speed. Every row takes the same path, so batches still agree.
kalman = numba_cached(_kalman, fastmath={"reassoc", "contract"})
forecast = numba_cached(_forecast)
