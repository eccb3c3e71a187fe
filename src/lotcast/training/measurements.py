"""Fit the model that gives each late measurement's expected value and range."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from lotcast.core.arrays import Array, Matrix
from lotcast.core.dataset import Dataset
from lotcast.models.measurements import ErrorBands, Measurements
from lotcast.training.ingestion.late import late_columns
from lotcast.training.ingestion.problem import Problem
from lotcast.transformers._first_stage import MeasurementScale, fit_first_stage
from lotcast.transformers.measurements import usable_columns

_MOST_ROWS = 6_000
_MOST_VALUES = 150_000
_BAND_ROWS = 200
_MOST_BANDS = 10
_QUANTILES = (np.arange(50) + 0.5) / 50
#: With time, the ranges come from predicting this newest share of the rows from the rest.
_NEWEST_SHARE = 0.3


def _error_bands(measured: Array, predicted: Array, scores: Array) -> ErrorBands:
    known = ~np.isnan(scores)
    order = np.argsort(predicted[known], kind="stable")
    predicted, errors = predicted[known][order], (scores - predicted)[known][order]
    count = int(np.clip(len(errors) // _BAND_ROWS, 1, _MOST_BANDS))
    edges = np.array([band[0] for band in np.array_split(predicted, count)[1:]])
    # Weibull's positions are those that a further row falls between at the stated rate.
    table = [
        [*np.quantile(band, [0.05, 0.95], method="weibull"), *np.quantile(band, _QUANTILES)]
        for band in np.array_split(errors, count)
    ]
    signs = [-np.inf if (measured < 0).any() else 0, np.inf if (measured > 0).any() else 0]
    return ErrorBands(edges, np.array(table), np.array(signs))


def fit_measurements(problem: Problem, data: Dataset) -> Measurements | None:
    """None if the table has no late measurements, or if no rows may be kept to compare with."""
    if data.late is None or not problem.recipe.keep_rows:
        return None
    # The matrices are small, and threads would only wait for the cores that the workers hold.
    with threadpool_limits(1, "blas"):
        return _fit_measurements(problem, data, data.late)


def _fit_measurements(problem: Problem, data: Dataset, late: Matrix) -> Measurements | None:
    rows = np.flatnonzero(~np.isnan(late).all(axis=1))
    if problem.times is not None:
        rows = rows[np.argsort(problem.times[rows], kind="stable")]
    most = min(_MOST_ROWS, max(_MOST_VALUES // late.shape[1], 1_000))
    rows = rows[:: len(rows) // most + 1]
    if not len(usable := usable_columns(late[rows])):
        return None
    sample, late = data.take(rows), late[np.ix_(rows, usable)]
    scale = MeasurementScale.of(late)
    scores = scale.apply(late)
    stage, predicted = fit_first_stage(sample, scores)

    # Interpolating among neighbours in time is easier than what the model will be asked.
    older = np.arange(len(rows) - int(_NEWEST_SHARE * len(rows)))
    if problem.times is not None:
        both = np.intersect1d(usable_columns(late[older]), usable_columns(late[len(older) :]))
        if len(both):
            past, _ = fit_first_stage(sample.take(older), scores[np.ix_(older, both)])
            predicted[len(older) :, both] = past.predict(sample.features[len(older) :])
            scores[np.ix_(older, both)] = np.nan
    described = late_columns(problem)
    columns = [described[position] for position in usable]
    bands = []
    for column, values, guesses, truths in zip(columns, late.T, predicted.T, scores.T, strict=True):
        found = _error_bands(values.astype(np.float64) + column.offset, guesses, truths)
        bands.append(replace(found, limits=found.limits - column.offset))
    return Measurements(columns, scale, stage, bands)
