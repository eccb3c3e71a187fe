"""Settle a history from the first rows of a table: its filters, and where its forecast starts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.history.filters import Filters
from lotcast.history.forecaster import Forecaster, target_columns
from lotcast.history.log import Log, merge
from lotcast.history.regressors import Regressors, moments, standardised
from lotcast.models.history import Delay, History
from lotcast.models.log_reader import LogReader
from lotcast.models.preprocessing import NumberColumn, Preprocessor, fit_preprocessor
from lotcast.models.segments import rows_by_segment
from lotcast.training.history.delays import (
    Sample,
    Selection,
    Term,
    find_terms,
    regression,
    whitened,
)
from lotcast.training.ingestion.problem import Problem

#: Dead times are looked for up to this many sampling intervals, or twice the lab's delay or rhythm.
_HORIZON = 256
#: The search looks at results times signals up to this many, within these numbers of results.
_SEARCHED_VALUES, _FEWEST_RESULTS, _MOST_RESULTS = 120_000, 400, 3_000
_MOST_READINGS, _RESULTS_PER_READING = 24, 10
#: The leading terms are also multiplied with each other.
_CROSSED = 5
#: A reading stands for this many of its sensor's long gaps.
_HELD_GAPS = 3
#: A row may arrive this many lab delays and gaps between results late.
_REACH = 10
#: The half-width of a 90% interval, in standard deviations.
_HALF_WIDTH = 1.645


def fit_history(
    problem: Problem, timeline: pd.DataFrame, lab_delay: float | None, until: float
) -> History:
    """A history with no rows yet. It is shaped by no result from the time `until` on."""
    roles, segments = problem.roles, problem.roles.segments
    inputs = [name for name in roles.features if name not in segments]
    reader = LogReader(
        str(roles.time),
        problem.has_dates,
        Preprocessor(_numbers(timeline, inputs), [], []),
        None if lab_delay is None else problem.target,
        [] if lab_delay is None else _numbers(timeline, roles.late),
    )
    log = replace(reader, target=problem.target).read(timeline, problem.conventions)
    known = rows_by_segment(timeline, segments)
    logs = [merge(log.take(rows[np.isfinite(log.times[rows])]))[0] for rows in known.values()]
    del log
    step = _usual_gap([log.times[~log.is_result_alone] for log in logs], 1.0)
    rhythm = _usual_gap([log.times[~np.isnan(log.results[:, 0])] for log in logs], step)
    early = [log.take(slice(np.searchsorted(log.times, until))) for log in logs]
    sensors, classes = len(reader.sensors.numbers), len(problem.target.classes)

    thinned = np.concatenate([_signals(log)[:: len(timeline) // 20_000 + 1] for log in logs])
    low, high = _usual_range(thinned)
    signal_moments = moments(thinned.clip(low, high))
    results = target_columns(np.concatenate([log.results[:, 0] for log in early]), classes)
    result_range = _usual_range(results)
    centres, spreads = moments(results.clip(*result_range))

    most = np.clip(_SEARCHED_VALUES // max(len(low), 1), _FEWEST_RESULTS, _MOST_RESULTS)
    span = max((np.ptp(log.times) for log in early if len(log)), default=0)
    horizon = min(max(_HORIZON * step, 2 * rhythm, 2 * (lab_delay or 0)), span / 4) / step
    times, signals, truth, firsts = _newest(early, int(most), horizon * step)
    rows = np.flatnonzero(~np.isnan(truth))
    sample = Sample(
        times / step,
        standardised(signals, *(part.astype(np.float32) for part in signal_moments)),
        rows,
        firsts[rows],
        (target_columns(truth[rows], classes).clip(*result_range) - centres) / spreads,
        np.where(np.arange(len(low)) < sensors, 0, max((lab_delay or 0) / step, 1)),
    )
    selection = find_terms(sample, horizon)

    signals, delays, constants, _ = np.array(selection.terms, float).reshape(-1, 4).T
    signals, holds = signals.astype(np.intp), _holds(logs, sensors, step)
    # Half an interval short, so that a stamp's jitter does not pick the wrong row.
    least = np.where(signals < sensors, 0, (lab_delay or 0) - 1e-6 * step)
    filters = Filters(
        low.astype(np.float32),
        high.astype(np.float32),
        holds,
        signals,
        np.maximum((delays - 0.5) * step, least),
        constants * step,
        np.r_[holds, np.full(len(reader.late), np.inf)][signals],
    )
    strongest: dict[int, Term] = {}
    for term in selection.terms[: selection.clear]:
        strongest.setdefault(term.signal, term)
    found = [
        Delay(reader.signal_names[term.signal], term.delay * step, term.constant * step)
        for term in strongest.values()
    ]
    reach = filters.delays.max(initial=step)
    history = History(reader, segments, filters, None, found, reach, {}, list(known))
    if lab_delay is None:
        return history

    readings = _telling_readings(sample, selection, sensors, len(problem.truth) // len(logs))
    values = np.hstack([selection.values, sample.smoothed(0)[0][:, readings]])
    scales = (part[np.r_[signals, readings]] for part in reversed(signal_moments))
    columns = np.r_[sensors + np.arange(len(signals)), readings]
    regressors = Regressors.fit(columns, values * next(scales) + next(scales), _pairs(selection))
    terms = standardised(selection.values, *moments(selection.values))
    coefficients = regression(terms, sample.results, selection.memory)
    left = sample.results - terms @ coefficients
    forecaster = Forecaster(
        regressors,
        coefficients,
        max(float(np.abs(left).mean()), 1e-3) if len(left) else 1.0,
        centres,
        spreads,
        classes,
        lab_delay,
        rhythm,
        _ageing(times[rows], sample.firsts, left[:, 0], max(lab_delay, rhythm)),
    )
    return replace(history, forecaster=forecaster, reach=_REACH * (lab_delay + rhythm))


def _numbers(frame: pd.DataFrame, names: list[str]) -> list[NumberColumn]:
    numeric = [name for name in names if pd.api.types.is_numeric_dtype(frame[name])]
    return fit_preprocessor(frame, numeric).numbers


def _signals(log: Log) -> Array:
    if log.results.shape[1] == 1:
        return log.readings
    return np.hstack([log.readings, log.results[:, 1:]], dtype=np.float32)


def _gaps(times: list[Array]) -> Array:
    gaps = np.concatenate([np.diff(own) for own in times])
    return np.asarray(gaps[gaps > 0])


def _usual_gap(times: list[Array], otherwise: float) -> float:
    return float(np.median(gaps)) if len(gaps := _gaps(times)) else otherwise


def _holds(logs: list[Log], sensors: int, step: float) -> Array:
    each = (
        _gaps([log.times[~np.isnan(log.readings[:, at])] for log in logs]) for at in range(sensors)
    )
    return np.array(
        [_HELD_GAPS * (np.quantile(gaps, 0.95) if len(gaps) else step) for gaps in each]
    )


def _usual_range(values: Array) -> tuple[Array, Array]:
    """Per column, limits that only a fault lies beyond. A mostly constant column has none."""
    low, high = pd.DataFrame(values).quantile([0.05, 0.95]).to_numpy()
    margin = np.where(high > low, 2 * (high - low), np.inf)
    return np.nan_to_num(low) - margin, np.nan_to_num(high) + margin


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
        parts.append((times, _signals(log), truth, np.full(len(log), count)))
        clock, count = times.max(initial=clock) + 1_000 * (horizon or 1), count + len(log)
    times, signals, truth, firsts = map(np.concatenate, zip(*parts, strict=True))
    return times, signals, truth, firsts


def _telling_readings(sample: Sample, selection: Selection, sensors: int, results: int) -> Array:
    """The sensors whose current readings go most with the results, as many as those can bear."""
    current = np.nan_to_num(sample.smoothed(0)[0][:, :sensors])
    current, truth = (whitened(part, selection.memory) for part in (current, sample.results))
    gains = np.square(truth.T @ current).sum(axis=0) / (np.square(current).sum(axis=0) + 1e-9)
    taken = [term.signal for term in selection.terms if not (term.delay or term.constant)]
    ranked = np.argsort(-gains, kind="stable")
    return ranked[~np.isin(ranked, taken)][: min(results // _RESULTS_PER_READING, _MOST_READINGS)]


def _pairs(selection: Selection) -> Array:
    count = min(len(selection.terms), _CROSSED)
    squares = [at for at, term in enumerate(selection.terms) if term.is_squared and at >= count]
    return np.hstack([np.triu_indices(count), [squares, squares]]).astype(np.intp)


def _ageing(times: Array, segments: Array, left: Array, usual: float) -> Array:
    """The variogram of what the sensors leave unexplained, over its value at the usual age."""
    ages, squares = usual * 2.0 ** np.arange(12), []
    for age in ages:
        before = np.searchsorted(times, times - age * (1 - 1e-6), "right") - 1
        pairs = np.flatnonzero((before >= 0) & (segments[before] == segments))
        is_enough = len(pairs) > len(times) / 2
        squares.append(np.square(left[pairs] - left[before[pairs]]).mean() if is_enough else 0)
    return np.array([ages, _HALF_WIDTH**2 * (np.maximum.accumulate(squares) - squares[0])])
