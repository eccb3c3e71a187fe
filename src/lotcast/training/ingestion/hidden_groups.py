"""Rows that must stay together although no column says so: copies, and neighbours in a log."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.models.roles import Roles
from lotcast.models.target import Target
from lotcast.tables.row_keys import count_repeats

_FEWEST_STRETCHES = 40
_SHORTEST_STRETCH = 4
_SAMPLE_ROWS = 20_000
_SAMPLE_COLUMNS = 60
#: The correlation between successive rows from which a table counts as a log of a slow process.
_FEATURES_ALIKE = 0.7
_TARGET_ALIKE = 0.5


def hidden_groups(
    frame: pd.DataFrame, roles: Roles, target: Target, truth: Array, content: Array
) -> tuple[Array | None, list[str]]:
    """Per row its group's key, if there are such groups, and sentences on them."""
    has_copies = _has_copies(frame, roles, content)
    notes = ["Some rows are exact copies of others, so copies stay together."] * has_copies
    # A power of two, so that the stretches mostly stay the same as the table grows.
    length = 1 << max(len(frame) // _FEWEST_STRETCHES, 1).bit_length() - 1
    if roles.time or length < _SHORTEST_STRETCH or not _is_log(frame, roles, target, truth):
        return content if has_copies else None, notes
    notes.append(
        f"Each row resembles the one before it, so stretches of {length:,} rows stay together. "
        "Name the time with --time, or turn this off with --split random."
    )
    keys = np.repeat(content[::length], length)[: len(frame)]
    if has_copies:
        keys = pd.Series(keys).groupby(content).transform("first").to_numpy()
    return keys, notes


def _is_log(frame: pd.DataFrame, roles: Roles, target: Target, truth: Array) -> bool:
    truth = truth[:_SAMPLE_ROWS]
    if target.classes:
        by_chance = 1 - np.square(np.unique(truth, return_counts=True)[1] / len(truth)).sum()
        alike = 1 - np.mean(truth[1:] != truth[:-1]) / by_chance if by_chance else 0
    else:
        alike = _successive_correlations(pd.DataFrame(truth))[0]
    if not alike > _TARGET_ALIKE:
        return False
    numbers = frame.head(_SAMPLE_ROWS)[roles.features].select_dtypes("number")
    correlations = _successive_correlations(numbers.iloc[:, :_SAMPLE_COLUMNS])
    return bool(np.mean(correlations > _FEATURES_ALIKE) >= 0.5) if len(correlations) else False


def _successive_correlations(columns: pd.DataFrame) -> Array:
    ranks = columns.rank().astype(float)
    return np.asarray(1 - (ranks.diff() ** 2).mean() / (2 * ranks.var()), float)


def _has_copies(frame: pd.DataFrame, roles: Roles, content: Array) -> bool:
    """Whether rows repeat far more often than columns this varied would by chance."""
    repeats = count_repeats(content)
    if repeats < 0.02 * len(content):
        return False
    sample = frame.iloc[:: len(frame) // 10_000 + 1]
    chance = np.prod(
        [(sample[c].value_counts(normalize=True, dropna=False) ** 2).sum() for c in roles.features]
    )
    return bool(chance * len(content) ** 2 / 2 < 0.2 * repeats)
