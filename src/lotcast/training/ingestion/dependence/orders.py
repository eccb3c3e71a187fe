"""Errors that follow an order: of a date, a counter or the file, also within one machine."""

import numpy as np
import pandas as pd
from pandas.api import types

from lotcast.core.arrays import Array, Rows
from lotcast.training.ingestion.dependence import correlation
from lotcast.training.ingestion.dependence.grouping import Grouping
from lotcast.training.ingestion.dependence.quick_model import Errors, QuickModel
from lotcast.training.ingestion.dependence.sample import (
    Sample,
    as_groups,
    group_means,
    matrix,
    standardised,
)

_FEWEST_STRETCHES, _USUAL_STRETCHES = 6, 40
_SHORTEST_STRETCH, _FEWEST_CHANGES = 4, 10
_MOST_MACHINES, _MOST_MACHINE_COLUMNS = 100, 10
_MOST_SLOW_COLUMNS = 8
#: In standard errors. Longer stretches cost little, so slight evidence is enough.
_SLIGHT = 1.5
#: Models find neighbours by their inputs only in part, so less than this hardly flatters them.
_LEAST_AUTOCORRELATION = 0.15


def places(values: pd.Series) -> Array:
    """Per row, its rank by `values`. Ties keep the file's order, and "P9" precedes "P10"."""
    keys: list[Array] = [pd.factorize(values, sort=True)[0]]
    if types.is_string_dtype(values):
        keys.append(values.str.len().to_numpy(float, na_value=0))
    return np.argsort(np.lexsort(keys))


def following(sample: Sample, errors: Errors, place: Array) -> tuple[float, Array]:
    """The errors' autocorrelation along `place`, and per row the machine within which it holds.

    Any column with few values may be the machine. Mostly all rows count as one machine's.
    """
    few = [codes + 1 for codes in sample.codes.values() if 0 < codes.max() < _MOST_MACHINES]
    machines = [np.zeros(len(sample), np.intp), *sorted(few, key=np.max)[:_MOST_MACHINE_COLUMNS]]
    shares = [correlation.successive(errors.scaled, np.lexsort((place, m))) for m in machines]
    best = 0 if shares[0] >= 0.8 * max(shares) else int(np.argmax(shares))
    return shares[best], machines[best]


def stretch_grouping(model: QuickModel, column: str | None, lots: Array | None) -> Grouping | None:
    """Stretches along `column` or the file, if neighbours are alike in inputs and in errors.

    With `lots`, a code per row of the table, it is neighbouring lots that must be alike.
    """
    sample, count = model.sample, len(model.sample.frame)
    # A power of two, so that the stretches mostly stay the same as the table grows.
    length = max(1 << max(count // _USUAL_STRETCHES, 1).bit_length() - 1, _SHORTEST_STRETCH)
    place = sample.rows
    if column is not None:
        place = places(sample.frame[column].iloc[sample.rows]) * count // len(sample)
    if count < 2 * _FEWEST_STRETCHES * length or _is_sorted(sample.target[np.argsort(place)]):
        return None
    errors = model.errors(as_groups(place // length))
    share, machine = following(sample, errors, place)
    order = np.lexsort((place, machine))
    slow = _slow(model.inputs, order)
    if share and lots is not None:
        units = as_groups(lots[sample.rows])
        order = pd.unique(units[order])
        share = correlation.successive(group_means(errors.scaled, units), order)
        slow &= _slow(group_means(model.inputs, units), order)
    # Without slow inputs, no model can tell which rows are neighbours.
    if share < _LEAST_AUTOCORRELATION or not slow.any():
        return None

    def stretch(rows: int) -> Array:
        return as_groups(machine * count + place // rows)

    while count >= 2 * _FEWEST_STRETCHES * length and correlation.beyond(
        errors.scaled, stretch(2 * length), stretch(length), _SLIGHT
    ):
        length *= 2
    inputs = model.inputs[:, slow]
    if correlation.with_lookalikes(errors.scaled, inputs, place // length, apart=2) > share / 2:
        return None
    names = [name for name, is_slow in zip(sample.numbers, slow, strict=False) if is_slow]
    track = np.arange(count) if column is None else places(sample.frame[column])
    groups = _stretches(sample.frame, track, names[:_MOST_SLOW_COLUMNS], length)
    along = "in the file" if column is None else f"by {column!r}"
    remedy = "Name the time with --time, or give --split random if new rows will lie among these."
    subject = f"Neighbours {along}, in stretches of {length:,} rows,"
    # Where the table is too short for longer stretches, neighbouring ones still err alike.
    gaps = track / length if count < 2 * _FEWEST_STRETCHES * length else None
    return Grouping(groups, share, errors.rmse, subject, remedy=remedy, track=gaps)


def _is_sorted(target: Array) -> bool:
    """Sorting by the target makes errors follow the order, though the rows are independent."""
    steps = np.diff(target, axis=0)
    changes = np.count_nonzero(steps.any(axis=1))
    rises = np.sign(steps[:, 0]).sum() / (changes or 1)
    return bool(changes < _FEWEST_CHANGES or abs(rises) > 0.9)


def _slow(inputs: Array, order: Rows) -> Array:
    steps = np.square(np.diff(inputs[order], axis=0)).mean(axis=0)
    return np.asarray(steps < 2 * (1 - correlation.ALIKE) * inputs.var(axis=0))


def _stretches(frame: pd.DataFrame, place: Array, slow: list[str], length: int) -> Array:
    """Each cut falls where the slow inputs jump most, which is between lots if there are any."""
    values = matrix([standardised(frame[name]) for name in slow], len(frame))[np.argsort(place)]
    steps = np.square(np.diff(values, axis=0))
    jumps = (steps / np.maximum(steps.mean(axis=0), 1e-9)).sum(axis=1)
    starts = range(length // 2, len(frame) - length, length)
    cuts = [start + 1 + jumps[start : start + length].argmax() for start in starts]
    return np.searchsorted(cuts, place, side="right")
