"""The stretch of a plant's log on which its delays are looked for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.history.filters import blank_averages, smoothed
from lotcast.history.forecaster import target_columns
from lotcast.history.log import Log
from lotcast.history.regressors import moments, standardised

#: Dead times are looked for up to this many sampling intervals, or twice the lab's delay or rhythm.
_HORIZON = 256
#: The search looks at results times signals up to this many, within these numbers of results.
_SEARCHED_VALUES, _FEWEST_RESULTS, _MOST_RESULTS = 120_000, 400, 3_000
_SCALED_ROWS = 20_000


@dataclass(frozen=True)
class Scales:
    """Per column, limits that only a fault lies beyond, and the mean and deviation within them."""

    low: Array
    high: Array
    centres: Array
    spreads: Array

    @classmethod
    def of(cls, values: Array) -> "Scales":
        """Measure them. A mostly constant column has no limits."""
        low, high = pd.DataFrame(values).quantile([0.05, 0.95]).to_numpy()
        margin = np.where(high > low, 2 * (high - low), np.inf)
        low, high = np.nan_to_num(low) - margin, np.nan_to_num(high) + margin
        return cls(low, high, *moments(values.clip(low, high)))


@dataclass(frozen=True)
class Sample:
    """Standardised signals in time order, segment after segment, and the results among them."""

    #: The usual gaps between readings and between results, in the time column's unit.
    step: float
    rhythm: float
    #: In steps: the times, with a long pause between segments, and the longest dead time to try.
    times: Array
    horizon: float
    signals: Matrix
    signal_scales: Scales
    #: The rows that have a result, and where their segments begin.
    rows: Rows
    firsts: Rows
    #: Results by outputs.
    results: Array
    result_scales: Scales
    #: Per signal, the least dead time: a late measurement is not known at once.
    least_delays: Array

    def smoothed(self, constant: float) -> tuple[Matrix, Matrix]:
        """Each signal's average as the rows with a result see it, and after every row."""
        count = self.signals.shape[1]
        constants, holds = np.full(count, float(constant)), np.full(count, np.inf)
        own, pooled = smoothed(self.times, self.signals, constants, holds, blank_averages(count))
        return own[self.rows], pooled

    def rows_before(self, delay: int) -> Rows:
        """Per result, the row that lies nearest to that long before it."""
        found = np.searchsorted(self.times, self.times[self.rows] - delay + 0.5, "right") - 1
        return np.asarray(np.maximum(found, self.firsts))


def take_sample(logs: list[Log], classes: int, lab_delay: float, until: float) -> Sample:
    """The newest results of the segments' `logs` before the time `until`, with their readings."""
    step = _usual_gap([log.times[~log.is_result_alone] for log in logs], 1.0)
    rhythm = _usual_gap([log.times[~np.isnan(log.results[:, 0])] for log in logs], step)
    every = sum(map(len, logs)) // _SCALED_ROWS + 1
    scales = Scales.of(np.concatenate([log.take(slice(0, None, every)).signals for log in logs]))
    early = [log.take(slice(np.searchsorted(log.times, until))) for log in logs]
    results = Scales.of(target_columns(np.concatenate([e.results[:, 0] for e in early]), classes))

    count, sensors = len(scales.low), logs[0].readings.shape[1]
    most = int(np.clip(_SEARCHED_VALUES // max(count, 1), _FEWEST_RESULTS, _MOST_RESULTS))
    span = max((np.ptp(log.times) for log in early if len(log)), default=0)
    horizon = min(max(_HORIZON * step, 2 * rhythm, 2 * lab_delay), span / 4)
    times, signals, truth, firsts = _newest(early, most, horizon)
    rows = np.flatnonzero(~np.isnan(truth))
    known = target_columns(truth[rows], classes).clip(results.low, results.high)
    return Sample(
        step=step,
        rhythm=rhythm,
        times=times / step,
        horizon=horizon / step,
        signals=standardised(signals, *np.array([scales.centres, scales.spreads], np.float32)),
        signal_scales=scales,
        rows=rows,
        firsts=firsts[rows],
        results=(known - results.centres) / results.spreads,
        result_scales=results,
        least_delays=np.where(np.arange(count) < sensors, 0, max(lab_delay / step, 1)),
    )


def gaps_within(times: list[Array]) -> Array:
    """The gaps between successive different times, within each segment."""
    gaps = np.concatenate([np.diff(own) for own in times])
    return np.asarray(gaps[gaps > 0])


def _usual_gap(times: list[Array], otherwise: float) -> float:
    return float(np.median(gaps)) if len(gaps := gaps_within(times)) else otherwise


def _newest(logs: list[Log], most: int, horizon: float) -> tuple[Array, Array, Array, Array]:
    """The rows behind the newest results of each segment, one segment long after the other.

    Returns their times, signals and results, and per row where its segment begins.
    """
    total = sum(np.count_nonzero(~np.isnan(log.results[:, 0])) for log in logs)
    parts, clock, count = [], 0.0, 0
    for log in logs:
        known = np.flatnonzero(~np.isnan(log.results[:, 0]))
        known = known[int(len(known) * (1 - min(most / max(total, 1), 1))) :]
        first, start = known[0] if len(known) else len(log), len(log)
        if len(known):
            start = np.searchsorted(log.times, log.times[first] - 3 * horizon)
        log = log.take(slice(start, None))
        truth = np.where(np.arange(len(log)) < first - start, np.nan, log.results[:, 0])
        times = log.times - log.times[:1] + clock
        parts.append((times, log.signals, truth, np.full(len(log), count)))
        clock, count = times.max(initial=clock) + 1_000 * (horizon or 1), count + len(log)
    times, signals, truth, firsts = map(np.concatenate, zip(*parts, strict=True))
    return times, signals, truth, firsts
