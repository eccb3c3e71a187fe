"""The rows and columns that dependence is measured on: few enough to take under a second."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from lotcast.core.arrays import Array, Matrix, Rows

_MOST_ROWS, _MOST_CELLS = 10_000, 1_000_000
_MOST_COLUMNS = 250
_MOST_CLASSES = 6
_RUNS = 50


@dataclass(frozen=True)
class Sample:
    """Runs of successive rows from all over a table, or the whole of a small one."""

    #: The whole table, and where the sampled rows are in it.
    frame: pd.DataFrame
    rows: Rows
    #: The values in one column, or an indicator for each of the commonest classes.
    target: Array
    has_classes: bool
    #: Per column, the code of each row's value, or -1 for none. Numbers are coded in order.
    codes: dict[str, Array]
    #: The numeric columns, standardised.
    numbers: dict[str, Array]

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: list[str], truth: Array, classes: bool) -> "Sample":
        """Sample `columns`. Of very many, text and whole numbers go first: they may be codes."""
        is_float = frame.dtypes.map(types.is_float_dtype)
        codes = spread(np.array([c for c in columns if not is_float[c]]), _MOST_COLUMNS // 2)
        others = np.setdiff1d(columns, codes, assume_unique=True) if len(codes) else columns
        picked = [*codes.tolist(), *spread(np.array(others), _MOST_COLUMNS - len(codes)).tolist()]
        rows, length = np.arange(len(frame)), min(_MOST_ROWS, _MOST_CELLS // len(picked)) // _RUNS
        if len(frame) > length * _RUNS:
            starts = np.linspace(0, len(frame) - length, _RUNS).astype(np.intp)
            rows = np.add.outer(starts, np.arange(length)).ravel()
        coded, numbers = {}, {}
        for name in picked:
            values = frame[name].iloc[rows]
            is_number = types.is_numeric_dtype(values) and not types.is_bool_dtype(values)
            coded[name] = pd.factorize(values, sort=is_number)[0]
            if is_number:
                numbers[name] = standardised(values)
        if classes:
            commonest = pd.Series(truth[rows]).value_counts().index[:_MOST_CLASSES].to_numpy()
            target = (truth[rows, None] == commonest).astype(float)
        else:
            # A few wild labels would otherwise be all the error there is.
            target = truth[rows, None].clip(*np.quantile(truth[rows], [0.005, 0.995]))
        return cls(frame, rows, target, classes, coded, numbers)


def spread(items: Array, most: int) -> Array:
    """Up to `most` of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]


def standardised(column: pd.Series) -> Array:
    """Numbers with mean 0 and variance 1. Wild values are drawn in, and missing ones become 0."""
    values = column.to_numpy(np.float64, na_value=np.nan)
    known = values[np.isfinite(values)]
    if not len(known):
        return np.zeros(len(values), np.float32)
    ascending = np.sort(spread(known, 2_000)).clip(-1e30, 1e30)
    inner = ascending.clip(*ascending[[len(ascending) // 500, -1 - len(ascending) // 500]])
    scaled = (values.clip(inner[0], inner[-1]) - inner.mean()) / (inner.std() or 1)
    return np.asarray(np.nan_to_num(scaled), np.float32)


def matrix(columns: list[Array], rows: int) -> Matrix:
    """The columns side by side. There may be none."""
    return np.array(columns, np.float32).reshape(len(columns), rows).T


def as_groups(codes: Array) -> Array:
    """Codes from 0 without gaps. A row without a code is a group of its own."""
    alone = -1 - np.arange(len(codes))
    return np.asarray(pd.factorize(np.where(codes < 0, alone, codes))[0])


def group_means(values: Array, groups: Array) -> Array:
    """Per group, the mean of each column of `values`."""
    sizes = np.bincount(groups)
    return matrix([np.bincount(groups, column) / sizes for column in values.T], len(sizes))
