"""Summarise the training rows as a reference."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lotcast.arrays import Array, Rows
from lotcast.monitoring.dependence import measure_dependence
from lotcast.monitoring.loss import errors
from lotcast.monitoring.reference import (
    LEVEL_GROUPS,
    UNSEEN,
    ColumnReference,
    Dependence,
    LossReference,
    Observed,
    Reference,
    Spacing,
    group_shares,
    observe,
    shares_up_to,
)
from lotcast.preprocessing import fit_preprocessor
from lotcast.training.evaluation import Evaluation
from lotcast.training.intake import Prepared

_QUANTILES = np.array([0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1])
_MOST_CELLS = 1_000_000
_FEWEST_ROWS, _MOST_ROWS = 2_000, 50_000
_STRETCHES = 20
_FEWEST_COLUMNS_WITH_GAPS = 3


def fit_reference(prepared: Prepared, evaluation: Evaluation) -> Reference:
    problem, plan = prepared.problem, prepared.plan
    keys = [key for key in (plan.groups, plan.order) if key is not None]
    in_order = np.lexsort(keys) if keys else plan.rows
    width = len(problem.roles.features) + len(problem.roles.late)
    rows, stretch = _stretches(in_order, min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS))
    frame = problem.frame.iloc[rows]
    filled = [name for name in problem.roles.late if frame[name].nunique() > 1]
    late = [fit_preprocessor(frame, [name]) for name in filled]
    observed = [
        column
        for preprocessor in (prepared.preprocessor, *late)
        for column in observe(preprocessor, frame, problem.conventions)
    ]
    lots, time = plan.groups if problem.roles.lot else None, problem.roles.time
    return Reference(
        columns=_summarise(observed, _count(lots, rows)),
        late=late,
        loss=_held_out_loss(evaluation, in_order, lots),
        spacing=Spacing.of(lots, problem.times),
        is_dated=bool(time and not pd.api.types.is_numeric_dtype(frame[time])),
        rows=len(rows),
        stretch=stretch,
        sampled=len(rows) / len(in_order),
    )


def _stretches(rows: Rows, most: int) -> tuple[Rows, int]:
    """Runs of neighbours from all over the rows, and their length."""
    if len(rows) <= most:
        return rows, len(rows)
    length = most // _STRETCHES
    starts = np.linspace(0, len(rows) - length, _STRETCHES).astype(np.intp)
    return rows[np.add.outer(starts, np.arange(length)).ravel()], length


def _count(lots: Array | None, rows: Rows) -> int | None:
    return None if lots is None else len(pd.unique(lots[rows]))


def _held_out_loss(evaluation: Evaluation, in_order: Rows, lots: Array | None) -> LossReference:
    by_row = np.full(len(in_order), np.nan)
    by_row[evaluation.rows] = errors(evaluation.held_out.predictions)
    losses = by_row[in_order][~np.isnan(by_row[in_order])]
    mean, deviation = float(losses.mean()), float(losses.std())
    series = (losses - mean) / (deviation or 1)
    (dependence,) = measure_dependence(series[None], _count(lots, evaluation.rows))
    return LossReference(mean, deviation, len(losses), dependence)


@dataclass
class _Values:
    cuts: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    unseen: float = 0.0
    #: Per row, what the shares count. The dependence is measured on these.
    series: list[Array] = field(default_factory=list)


def _numbers(values: Array) -> _Values:
    filled = values[~np.isnan(values)]
    if not len(filled) or (filled[0] < filled[-1] and (np.diff(filled) >= 0).all()):
        return _Values()
    ascending = np.sort(filled)
    quantiles = ascending[(_QUANTILES * (len(filled) - 1)).round().astype(np.intp)]
    quantiles[0] = np.nextafter(quantiles[0], -np.inf)
    cuts = np.unique(quantiles)
    shares = shares_up_to(cuts, ascending)
    middles = (np.append(0, shares[:-1]) + shares) / 2
    ranks = np.append(middles, np.nan).astype(np.float32)[np.searchsorted(cuts, values)]
    return _Values(cuts.tolist(), shares.tolist(), series=[ranks, np.abs(ranks - 0.5)])


def _categories(codes: Array) -> _Values:
    filled, is_known = codes[~np.isnan(codes)], codes > UNSEEN
    if not is_known.any():
        return _Values()
    earlier, later = np.array_split(filled, 2)
    is_new = (later == UNSEEN) | ~np.isin(later, earlier)
    shares, groups = group_shares(codes[is_known]), codes % LEVEL_GROUPS
    series = [np.where(is_known, groups == group, np.nan) for group in np.flatnonzero(shares)]
    return _Values([], shares.tolist(), float(is_new.sum() / max(len(later), 1)), series)


def _strongest(found: list[Dependence]) -> Dependence:
    return max(found, key=lambda dependence: dependence.rows, default=Dependence(1.0, 1.0))


def _summarise(observed: list[Observed], lots: int | None) -> dict[str, ColumnReference]:
    summarise = {"number": _numbers, "text": _categories, "date": lambda _: _Values()}
    summaries = [summarise[column.kind](column.values) for column in observed]
    series = np.array([one for summary in summaries for one in summary.series], np.float32)
    measured = iter(measure_dependence(series, lots) if len(series) else [])
    gaps = np.array([np.isnan(column.values) for column in observed])
    return {
        column.name: ColumnReference(
            cuts=summary.cuts,
            shares=summary.shares,
            dependence=_strongest([next(measured) for _ in summary.series]),
            missing=float(is_gap.mean()),
            gap_dependence=gap_dependence,
            unseen=summary.unseen,
        )
        for column, summary, is_gap, gap_dependence in zip(
            observed, summaries, gaps, _gap_dependence(gaps, lots), strict=True
        )
    }


def _gap_dependence(gaps: Array, lots: int | None) -> list[Dependence]:
    """Where several sensors fail for a while at a time, one that has not yet done so may too."""
    has_gaps = gaps.any(axis=1)
    found = measure_dependence(gaps[has_gaps].astype(np.float32), lots)
    usual = Dependence(1.0, gaps.shape[1])
    if len(found) >= _FEWEST_COLUMNS_WITH_GAPS:
        usual = sorted(found, key=lambda dependence: dependence.rows)[len(found) // 2]
    own = iter(found)
    return [_strongest([next(own), usual]) if gapped else usual for gapped in has_gaps]
