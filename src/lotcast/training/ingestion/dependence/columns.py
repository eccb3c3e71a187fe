"""Columns whose repeating values may mark lots, and whether new rows will bring new ones."""

from enum import IntEnum

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.column_names import lot_naming
from lotcast.training.ingestion.dependence import correlation
from lotcast.training.ingestion.dependence.grouping import Grouping, is_nested
from lotcast.training.ingestion.dependence.quick_model import MANY_LEVELS, Errors, QuickModel
from lotcast.training.ingestion.dependence.sample import Sample, as_groups, group_means, matrix
from lotcast.training.ingestion.roles import FEWEST_LOTS, is_code, names_category, names_lot

_MOST_WEIGHED, _MOST_MEASURED, _MOST_READINGS = 20, 5, 50
#: Lots are of similar size. From this coefficient of variation on, the counts of a column's values
#: are those of a category, and those of a rounded measurement.
_UNEVEN_TEXT, _UNEVEN_NUMBERS = 1.0, 0.5
#: A reading that is taken once per lot keeps no more than this of its variance within lots.
_READING_SCATTER = 0.05
#: Keeping a category whole costs accuracy, so in doubt the shared error must be this large.
_LEAST_IN_DOUBT = 0.1


class _Evidence(IntEnum):
    """What speaks for a column's values being lots, apart from the errors."""

    #: A category or a setting, whose values will come back.
    NONE = 0
    #: Lots would look like this, but so would some categories.
    UNCLEAR = 1
    #: A code with many values that come and go, or that is named like a lot.
    CLEAR = 2


def recurring_columns(sample: Sample, kept: list[str]) -> list[str]:
    """The codes that the user or their name declares to be categories, such as machines."""
    return [
        name
        for name, codes in sample.codes.items()
        if (name in kept or names_category(name))
        and codes.max() < len(sample) / 2
        and _is_code(sample, name)
    ]


def column_groupings(
    model: QuickModel, names: list[str], orders: list[Array], has_time: bool
) -> list[Grouping]:
    """The columns among `names` within whose values errors go together, the clearest first.

    `orders` give each sampled row's place in time or by a counter.
    """
    sample, rows = model.sample, np.arange(len(model.sample))
    errors, target = model.errors(rows).scaled, Errors.of(sample.target).scaled
    promise = {}
    for name in filter(lambda name: _repeats(sample.codes[name]), names):
        # With many readings per lot even the quick model knows the lots, and its errors hide them.
        if share := max(_between_values(sample, name, values) for values in (errors, target)):
            # Of columns that mark the same groups, it is the code that users know them by.
            promise[name] = share + 0.1 * _is_code(sample, name)
    likeliest = sorted(promise, key=promise.__getitem__, reverse=True)[:_MOST_WEIGHED]
    evidence = {name: _evidence(sample, name, [rows, *orders], has_time) for name in likeliest}
    ranked = sorted(filter(evidence.get, likeliest), key=evidence.__getitem__, reverse=True)
    found = (_measure(model, name, evidence[name], errors) for name in ranked[:_MOST_MEASURED])
    return [grouping for grouping in found if grouping]


def _is_code(sample: Sample, name: str) -> bool:
    return is_code(sample.frame[name].iloc[sample.rows])


def _repeats(codes: Array) -> bool:
    levels, known = codes.max() + 1, np.count_nonzero(codes >= 0)
    return bool(FEWEST_LOTS <= levels <= known - MANY_LEVELS and known > len(codes) / 2)


def _between_values(sample: Sample, name: str, errors: Array) -> float:
    """What rows with one value share, less what a number's value shares with the next."""
    codes = sample.codes[name]
    share = correlation.within(errors, as_groups(codes))
    if not (share and name in sample.numbers):
        return share
    means = group_means(errors[codes >= 0], codes[codes >= 0])
    return max(share - max(float((means[1:] * means[:-1]).sum(axis=1).mean()), 0), 1e-3)


def _evidence(sample: Sample, name: str, orders: list[Array], has_time: bool) -> _Evidence:
    codes, values, is_number = sample.codes[name], sample.frame[name], name in sample.numbers
    is_many, is_passing = codes.max() + 1 >= MANY_LEVELS, any(_passes(codes, o) for o in orders)
    is_named = names_lot(name) if is_many else lot_naming(name)
    if _is_code(sample, name) and is_named and (is_passing or not has_time):
        return _Evidence.CLEAR
    is_numbering = is_number and is_many and _is_numbering(values.iloc[sample.rows])
    if is_numbering and (is_passing or (not has_time and _has_readings(sample, name))):
        # A setting that the file is sorted by looks the same, but the target follows it.
        target = Errors.of(sample.target).scaled
        if _between_values(sample, name, target) > correlation.within(target, as_groups(codes)) / 2:
            return _Evidence.CLEAR
    if is_many and is_passing and not is_number and _is_code(sample, name):
        return _Evidence.CLEAR
    # Folds in time order meet new values just as often as new rows will.
    if has_time:
        return _Evidence.NONE
    if _has_readings(sample, name):
        return _Evidence.UNCLEAR
    sizes = (values.iloc[sample.rows] if is_number else values).value_counts()
    is_even = sizes.std() < (_UNEVEN_NUMBERS if is_number else _UNEVEN_TEXT) * sizes.mean()
    return _Evidence.UNCLEAR if is_passing or (is_many and is_even) else _Evidence.NONE


def _is_numbering(values: pd.Series) -> bool:
    """Whether numbers are labels, not readings: they count up, or have more digits than a gauge."""
    known = values.dropna()
    counts_up = known.is_monotonic_increasing or known.nunique() > 0.9 * (known.max() - known.min())
    return is_code(known) and bool(counts_up or known.min() >= 10_000)


def _passes(codes: Array, places: Array) -> bool:
    """Whether a value keeps to a part of the order: half as wide as chance would have it."""
    by_value = pd.Series(places[codes >= 0]).groupby(codes[codes >= 0])
    sizes, spans = by_value.size(), (by_value.max() - by_value.min()) / (np.ptp(places) or 1)
    return bool(spans @ sizes < 0.5 * ((sizes - 1) / (sizes + 1)) @ sizes)


def _has_readings(sample: Sample, name: str, count: int = 2) -> bool:
    """Whether `count` other numbers take one value per level, as readings of a lot do."""
    others = [values for other, values in sample.numbers.items() if other != name]
    inputs, groups = matrix(others[:_MOST_READINGS], len(sample)), as_groups(sample.codes[name])
    return len(correlation.alike_within(inputs, groups, _READING_SCATTER).T) >= count


def _can_be_hidden(sample: Sample, name: str) -> bool:
    """Whether it is a category whose value no other column gives away."""
    groups = sample.codes[name]
    if name in sample.numbers or not _is_code(sample, name) or _has_readings(sample, name, 1):
        return False
    finer = (
        as_groups(codes)
        for other, codes in sample.codes.items()
        if other != name and groups.max() <= codes.max() < len(sample) / 2
    )
    return not any(is_nested(codes, groups) for codes in finer)


def _measure(
    model: QuickModel, name: str, evidence: _Evidence, random_errors: Array
) -> Grouping | None:
    sample, is_lot = model.sample, evidence == _Evidence.CLEAR
    groups = as_groups(sample.codes[name])
    if name in sample.numbers and not names_lot(name) and not _has_readings(sample, name):
        # A lone number may be a setting. Where the quick model misses a turn in its effect, a few
        # values hold all the shared error, whereas most lots have their part in it.
        typical = np.median(np.square(group_means(random_errors, groups)).sum(axis=1))
        if min(typical, correlation.within(random_errors, groups)) < correlation.LEAST_SHARE:
            return None
    errors = model.errors(groups)
    share = correlation.within(errors.scaled, groups)
    if not share:
        return None
    if not is_lot and (share < _LEAST_IN_DOUBT or model.is_learnable(errors, groups, share)):
        return None
    remedy = "If new rows will have the same values, give --split random."
    if _is_code(sample, name):
        remedy = "If its values come back, list it under --keep, and if they never do, give --lot."
    return Grouping(
        groups=as_groups(pd.factorize(sample.frame[name])[0]),
        share=share,
        rmse=errors.rmse,
        subject=f"Rows with the same {name!r}",
        column=name,
        is_lot=is_lot,
        remedy=remedy,
        may_recur=not is_lot and name not in sample.numbers,
        can_be_hidden=not is_lot and _can_be_hidden(sample, name),
    )
