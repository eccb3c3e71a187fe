"""Whether a column's new values differ from training by more than chance, and enough to matter.

Every comparison is of two shares: of values up to a cut, of a category, or of missing cells.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, xlogy

from lotcast.core.arrays import Array
from lotcast.models.monitoring.dependence import measure_dependence
from lotcast.models.monitoring.reference import (
    LEVEL_GROUPS,
    UNSEEN,
    ColumnReference,
    Dependence,
    Observed,
    Reference,
    group_shares,
    shares_up_to,
    strongest,
)

#: For all columns together. With the loss's it leaves room, within 5%, for dependence too faint
#: to measure.
FALSE_ALARMS = 0.025
#: A change matters from this Cohen's h, such as 50% to 60% or 5% to 10%, and this many points.
_SMALLEST_EFFECT = 0.2
_SMALLEST_CHANGE = 0.03
#: Up to this dependence, missing values count as scattered rather than in runs.
_SCATTERED = 2


@dataclass(frozen=True)
class ColumnDrift:
    """The result of one column's drift test."""

    column: str
    drifted: bool
    #: The largest change in any share, from 0 to 1.
    shift: float
    #: Of the clearest change that matters, allowing for all the columns. 1 if none matters.
    p_value: float
    #: That change, or else the largest, in words.
    change: str
    missing: float
    training_missing: float
    #: The share of cells beyond the training range, or with a category never seen.
    outside: float


@dataclass(frozen=True)
class _Shares:
    before: Array
    now: Array
    #: How many rows of the reference, and how many new rows, they are shares of.
    rows: tuple[float, float]
    dependence: Dependence
    #: From a share's position, the words for the cells that it counts.
    counted: Callable[[int], str]

    def p_values(self, reference: Reference, crowding: float) -> Array:
        """A two-sided G-test on the independent rows, with Yates's correction."""
        old = self.dependence.independent(self.rows[0])
        new = self.dependence.independent(reference.comparable(self.rows[1] / crowding))
        pooled = (old * self.before + new * self.now) / (old + new)
        surplus = new * (self.now - pooled)
        surplus -= surplus.clip(-0.5, 0.5)
        expected = np.array([new * pooled, new * (1 - pooled), old * pooled, old * (1 - pooled)])
        seen = (expected + np.outer([1, -1, -1, 1], surplus)).clip(min=0)
        statistic = 2 * xlogy(seen, seen / expected.clip(min=1e-300)).sum(axis=0)
        p_values = 2 * stdtr(self.dependence.freedom, -np.sqrt(statistic.clip(min=0)))
        effect = 2 * np.abs(np.arcsin(np.sqrt(self.now)) - np.arcsin(np.sqrt(self.before)))
        matters = (effect >= _SMALLEST_EFFECT) & (self.changes >= _SMALLEST_CHANGE)
        return np.where(matters, p_values, 1.0)

    @property
    def changes(self) -> Array:
        return np.asarray(np.abs(self.now - self.before))

    def describe(self, at: int) -> str:
        return f"{self.counted(at)}: {self.before[at]:.0%} in training, {self.now[at]:.0%} now"


def _one_share(
    before: float, now: float, rows: tuple[float, float], dependence: Dependence, counted: str
) -> _Shares:
    return _Shares(np.array([before]), np.array([now]), rows, dependence, lambda _: counted)


def _value_shares(
    column: Observed, cells: pd.Series, usual: ColumnReference, rows: float
) -> Iterator[_Shares]:
    filled, before = column.values[~np.isnan(column.values)], np.array(usual.shares)
    if not (len(filled) and usual.shares):
        return
    if column.kind == "number":
        now = shares_up_to(np.array(usual.cuts, np.float32), np.sort(filled))

        def up_to(at: int) -> str:
            return f"values {'up to' if at else 'below'} {usual.cuts[at] + column.offset:.6g}"

        yield _Shares(before, now, (rows, len(filled)), usual.dependence, up_to)
        return

    def commonest(chosen: Array) -> str:
        return ", ".join(repr(str(level)[:40]) for level in cells[chosen].value_counts().index[:3])

    if (is_known := column.values > UNSEEN).any():

        def group(at: int) -> str:
            return commonest(is_known & (column.values % LEVEL_GROUPS == at))

        now = group_shares(column.values[is_known])
        # A category that has gone has no cell to name it by, but then another has grown.
        there = np.flatnonzero(now)
        counts = (rows, int(is_known.sum()))
        yield _Shares(
            before[there], now[there], counts, usual.dependence, lambda i: group(there[i])
        )
    if (unseen := float(np.mean(filled == UNSEEN))) > usual.unseen:
        words = f"new categories such as {commonest(column.values == UNSEEN)}"
        yield _one_share(usual.unseen, unseen, (rows / 2, len(filled)), usual.dependence, words)


def _outage(missing_cells: Array, usual: ColumnReference, reference: Reference) -> Dependence:
    """The dependence of missing values. A long run may be a spell of the usual process."""
    spells = strongest(usual.dependence, reference.dependence)
    if missing_cells.all():
        return spells if usual.missing else usual.missing_dependence
    (own,) = measure_dependence(missing_cells[None].astype(np.float32))
    return spells if own.rows > _SCATTERED else own


def compare_column(
    column: Observed, cells: pd.Series, reference: Reference, crowding: float, is_late: bool
) -> ColumnDrift:
    """Test one column's values and its share of missing values against training."""
    usual, values = reference.columns[column.name], column.values
    missing = float(np.isnan(values).mean())
    parts = list(_value_shares(column, cells, usual, reference.rows * (1 - usual.missing)))
    # A late column's missing values are measurements that have yet to arrive.
    now = usual.missing if is_late else missing
    rows = (reference.rows, len(values))
    dependence = usual.missing_dependence
    if now >= usual.missing + _SMALLEST_CHANGE:
        dependence = strongest(dependence, _outage(np.isnan(values), usual, reference))
    parts.append(_one_share(usual.missing, now, rows, dependence, "missing cells"))

    p_values = np.concatenate([part.p_values(reference, crowding) for part in parts])
    changes = np.concatenate([part.changes for part in parts])
    places = [(part, at) for part in parts for at in range(len(part.now))]
    part, at = places[np.lexsort((-changes, p_values))[0]]
    tests = np.count_nonzero(usual.shares) + 2
    p_value = min(float(p_values.min() * tests * len(reference.columns)), 1.0)
    is_outside = (values == UNSEEN) & (column.kind == "text")
    if usual.cuts:
        is_outside = (values <= usual.cuts[0]) | (values > usual.cuts[-1])
    return ColumnDrift(
        column=column.name,
        drifted=p_value < FALSE_ALARMS,
        shift=float(changes.max()),
        p_value=p_value,
        change=part.describe(at),
        missing=missing,
        training_missing=usual.missing,
        outside=float(is_outside.mean()),
    )
