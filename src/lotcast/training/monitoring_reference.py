"""Summarise the training rows as a reference."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.losses import outcomes
from lotcast.models.monitoring.dependence import measure_dependence
from lotcast.models.monitoring.reference import (
    LEVEL_GROUPS,
    UNSEEN,
    ColumnReference,
    Dependence,
    LossReference,
    Observed,
    Reference,
    Spacing,
    errors,
    group_shares,
    observe,
    shares_up_to,
    strongest,
)
from lotcast.models.preprocessing import fit_preprocessor
from lotcast.models.row_keys import hash_rows
from lotcast.training.evaluation import Evaluation
from lotcast.training.ingestion.stages import Prepared

_QUANTILES = np.array([0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1])
_MOST_CELLS = 1_000_000
_FEWEST_ROWS, _MOST_ROWS = 2_000, 50_000
_STRETCHES = 20
_MOST_REPEATS = 0.02
_NEIGHBOURS_ALIKE = 2
_FEWEST_INCOMPLETE_COLUMNS = 3
#: With fewer independent ones than these, a series cannot show its own dependence.
_ENOUGH_ERRORS, _ENOUGH_EXCEPTIONS = 80, 15


def fit_reference(prepared: Prepared, evaluation: Evaluation) -> Reference:
    """What `lotcast monitor` will compare new rows with."""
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
    lots = plan.groups if problem.roles.lot else None
    columns, typical = _allow_for_rarity(_summarise(observed, _count(lots, rows)), len(rows))
    sampled = len(rows) / len(in_order)
    repeats = 1 - len(pd.unique(hash_rows(frame, problem.roles.features))) / len(rows)
    return Reference(
        columns=columns,
        late=late,
        loss=_held_out_loss(prepared, evaluation, in_order, typical),
        dependence=typical,
        spacing=Spacing.of(lots, problem.times),
        is_dated=problem.has_dates,
        is_distinct=repeats <= _MOST_REPEATS * sampled,
        rows=len(rows),
        stretch=stretch,
        sampled=sampled,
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


def _held_out_loss(
    prepared: Prepared, evaluation: Evaluation, in_order: Rows, typical: Dependence
) -> LossReference:
    roles, plan = prepared.problem.roles, prepared.plan
    place = np.empty_like(in_order)
    place[in_order] = plan.rows
    predictions = evaluation.held_out.predictions.take(np.argsort(place[evaluation.rows]))
    losses = errors(predictions)
    series = np.array([losses, outcomes(predictions.truth, predictions.predicted)])
    series /= np.maximum(series.std(axis=1, keepdims=True), 1e-300)
    lots = _count(plan.groups if roles.lot else None, evaluation.rows)
    dependence = strongest(*measure_dependence(series, lots))
    independent, allowance = dependence.independent(len(losses)), 1.0
    if not (roles.lot or roles.time):
        # Scattered rows hide what neighbours share, though they span the whole table.
        dependence = strongest(dependence, typical)
        independent = min(independent, dependence.independent(len(in_order)))
        if typical.rows > _NEIGHBOURS_ALIKE:
            # The model knew their neighbours, so its true error lies between theirs and naive.
            naive = errors(evaluation.held_out.baseline).mean()
            allowance = float(np.sqrt(max(naive / max(losses.mean(), 1e-3 * naive), 1)))
    elif independent < _ENOUGH_ERRORS:
        dependence = strongest(dependence, typical)
        independent = dependence.independent(len(losses))
    return LossReference(
        float(losses.mean()), float(losses.std()), independent, dependence, allowance
    )


@dataclass
class _Values:
    cuts: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    unseen: float = 0.0
    #: Per row, what the shares count, and how far a number lies from the middle.
    levels: list[Array] = field(default_factory=list)
    spreads: list[Array] = field(default_factory=list)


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
    return _Values(cuts.tolist(), shares.tolist(), levels=[ranks], spreads=[np.abs(ranks - 0.5)])


def _categories(codes: Array) -> _Values:
    filled, is_known = codes[~np.isnan(codes)], codes > UNSEEN
    if not is_known.any():
        return _Values()
    earlier, later = np.array_split(filled, 2)
    is_new = (later == UNSEEN) | ~np.isin(later, earlier)
    shares, groups = group_shares(codes[is_known]), codes % LEVEL_GROUPS
    series = [np.where(is_known, groups == group, np.nan) for group in np.flatnonzero(shares)]
    return _Values([], shares.tolist(), float(is_new.sum() / max(len(later), 1)), series)


def _median(found: list[Dependence]) -> Dependence:
    return sorted(found, key=lambda dependence: dependence.rows)[len(found) // 2]


def _allow_for_rarity(
    columns: dict[str, ColumnReference], rows: int
) -> tuple[dict[str, ColumnReference], Dependence]:
    """A nearly constant column has too few exceptions to show whether they come in runs."""
    measured = [column.dependence for column in columns.values() if column.shares]
    typical = _median(measured or [Dependence(1.0, rows)])

    def allowed(column: ColumnReference) -> ColumnReference:
        bins = np.diff(column.shares) if column.cuts else np.array(column.shares)
        if (1 - bins.max(initial=0)) * typical.independent(rows) >= _ENOUGH_EXCEPTIONS:
            return column
        return replace(column, dependence=strongest(column.dependence, typical))

    return {name: allowed(column) for name, column in columns.items()}, typical


def _measure_together(groups: list[list[Array]], lots: int | None) -> list[list[Dependence]]:
    series = np.array([one for group in groups for one in group], np.float32)
    measured = iter(measure_dependence(series, lots) if len(series) else [])
    return [[next(measured) for _ in group] for group in groups]


def _summarise(observed: list[Observed], lots: int | None) -> dict[str, ColumnReference]:
    summarise = {"number": _numbers, "text": _categories}
    summaries = [
        summarise[c.kind](c.values) if c.kind in summarise else _Values() for c in observed
    ]
    # Apart, since spreads seldom wander and would hide levels that do.
    levels = _measure_together([summary.levels for summary in summaries], lots)
    spreads = _measure_together([summary.spreads for summary in summaries], lots)
    missing_cells = np.array([np.isnan(column.values) for column in observed])
    return {
        column.name: ColumnReference(
            cuts=summary.cuts,
            shares=summary.shares,
            dependence=strongest(*level, *spread),
            missing=float(is_missing.mean()),
            missing_dependence=missing_dependence,
            unseen=summary.unseen,
        )
        for column, summary, level, spread, is_missing, missing_dependence in zip(
            observed,
            summaries,
            levels,
            spreads,
            missing_cells,
            _missing_dependence(missing_cells, lots),
            strict=True,
        )
    }


def _missing_dependence(missing_cells: Array, lots: int | None) -> list[Dependence]:
    """Where several sensors fail for a while at a time, one that has not yet done so may too."""
    has_missing = np.asarray(missing_cells.any(axis=1))
    found = measure_dependence(missing_cells[has_missing].astype(np.float32), lots)
    usual = Dependence(1.0, missing_cells.shape[1])
    if len(found) >= _FEWEST_INCOMPLETE_COLUMNS:
        usual = _median(found)
    own = iter(found)
    return [strongest(next(own), usual) if incomplete else usual for incomplete in has_missing]
