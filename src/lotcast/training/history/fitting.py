"""Settle a history from the first rows of a table: its filters, and where its forecast starts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.history.filters import Filters
from lotcast.history.forecaster import Forecaster
from lotcast.history.log import Log, merge
from lotcast.history.regressors import Regressors, moments, standardised
from lotcast.models.history import Delay, History
from lotcast.models.log_reader import LogReader
from lotcast.models.preprocessing import NumberColumn, Preprocessor, fit_preprocessor
from lotcast.models.segments import rows_by_segment
from lotcast.models.target import Target
from lotcast.training.history.delays import (
    Selection,
    Term,
    find_terms,
    regression,
    whitened,
)
from lotcast.training.history.sample import Sample, gaps_within, take_sample
from lotcast.training.ingestion.problem import Problem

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
    sample = take_sample(logs, len(problem.target.classes), lab_delay or 0, until)
    selection, step = find_terms(sample), sample.step

    strongest: dict[int, Term] = {}
    for term in selection.terms[: selection.clear]:
        strongest.setdefault(term.signal, term)
    delays = [
        Delay(reader.signal_names[term.signal], term.delay * step, term.constant * step)
        for term in strongest.values()
    ]
    filters = _filters(logs, sample, selection, lab_delay or 0)
    forecaster, reach = None, filters.delays.max(initial=step)
    if lab_delay is not None:
        most = min(len(problem.truth) // len(logs) // _RESULTS_PER_READING, _MOST_READINGS)
        regressors = _regressors(sample, selection, len(filters.holds), most)
        forecaster = _forecaster(sample, selection, regressors, problem.target, lab_delay)
        reach = _REACH * (lab_delay + sample.rhythm)
    return History(reader, segments, filters, forecaster, delays, reach, {}, list(known))


def _numbers(frame: pd.DataFrame, names: list[str]) -> list[NumberColumn]:
    numeric = [name for name in names if pd.api.types.is_numeric_dtype(frame[name])]
    return fit_preprocessor(frame, numeric).numbers


def _filters(logs: list[Log], sample: Sample, selection: Selection, lab_delay: float) -> Filters:
    sensors, scales, step = logs[0].readings.shape[1], sample.signal_scales, sample.step
    holds = np.full(len(scales.low), np.inf)
    for sensor in range(sensors):
        gaps = gaps_within([log.times[~np.isnan(log.readings[:, sensor])] for log in logs])
        holds[sensor] = _HELD_GAPS * (np.quantile(gaps, 0.95) if len(gaps) else step)
    signals = np.array([term.signal for term in selection.terms], np.intp)
    # Half an interval short, so that a stamp's jitter does not pick the wrong row.
    delays = np.array([(term.delay - 0.5) * step for term in selection.terms])
    return Filters(
        scales.low.astype(np.float32),
        scales.high.astype(np.float32),
        holds[:sensors],
        signals,
        np.maximum(delays, np.where(signals < sensors, 0, lab_delay - 1e-6 * step)),
        np.array([term.constant * step for term in selection.terms], float),
        holds[signals],
    )


def _regressors(sample: Sample, selection: Selection, sensors: int, most: int) -> Regressors:
    """The terms, the `most` current readings that go best with the results, and some products."""
    terms, current = selection.terms, sample.smoothed(0)[0][:, :sensors]
    changes = whitened(np.nan_to_num(current), selection.memory)
    gains = np.square(whitened(sample.results, selection.memory).T @ changes).sum(axis=0)
    ranked = np.argsort(-gains / (np.square(changes).sum(axis=0) + 1e-9), kind="stable")
    taken = [term.signal for term in terms if not (term.delay or term.constant)]
    readings = ranked[~np.isin(ranked, taken)][:most]

    signals, scales = [*(term.signal for term in terms), *readings], sample.signal_scales
    values = np.hstack([selection.values, current[:, readings]])
    values = values * scales.spreads[signals] + scales.centres[signals]
    crossed = min(len(terms), _CROSSED)
    squares = [at for at, term in enumerate(terms) if term.is_squared and at >= crossed]
    pairs = np.hstack([np.triu_indices(crossed), [squares, squares]]).astype(np.intp)
    return Regressors.fit(np.r_[sensors + np.arange(len(terms)), readings], values, pairs)


def _forecaster(
    sample: Sample, selection: Selection, regressors: Regressors, target: Target, lab_delay: float
) -> Forecaster:
    terms = standardised(selection.values, *moments(selection.values))
    coefficients = regression(terms, sample.results, selection.memory)
    left, times = sample.results - terms @ coefficients, sample.times[sample.rows] * sample.step
    return Forecaster(
        regressors,
        coefficients,
        max(float(np.abs(left).mean()), 1e-3) if len(left) else 1.0,
        sample.result_scales.centres,
        sample.result_scales.spreads,
        len(target.classes),
        lab_delay,
        sample.rhythm,
        _ageing(times, sample.firsts, left[:, 0], max(lab_delay, sample.rhythm)),
    )


def _ageing(times: Array, segments: Array, left: Array, usual: float) -> Array:
    """The variogram of what the sensors leave unexplained, over its value at the usual age."""
    ages, squares = usual * 2.0 ** np.arange(12), []
    for age in ages:
        before = np.searchsorted(times, times - age * (1 - 1e-6), "right") - 1
        pairs = np.flatnonzero((before >= 0) & (segments[before] == segments))
        is_enough = len(pairs) > len(times) / 2
        squares.append(np.square(left[pairs] - left[before[pairs]]).mean() if is_enough else 0)
    return np.array([ages, _HALF_WIDTH**2 * (np.maximum.accumulate(squares) - squares[0])])
