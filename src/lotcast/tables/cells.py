"""Converting one column of a frame or of JSON records, by the rules that files follow."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lotcast.tables.arrays import from_series
from lotcast.tables.conventions import Conventions
from lotcast.tables.dates import Dates
from lotcast.tables.numbers import Numbers
from lotcast.tables.options import ReadOptions

_UNSET = ReadOptions()


def to_numbers(values: "pd.Series[Any]", conventions: ReadOptions) -> NDArray[np.float64]:
    """The column as numbers, with NaN for missing, infinite and occasional unreadable cells."""
    rules = Conventions(_UNSET, conventions)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        floats = values.to_numpy(np.float64, copy=True)
        floats[np.isinf(floats)] = np.nan
        if conventions.missing:
            floats[np.isin(floats, rules.sentinels)] = np.nan
        return floats
    numbers = Numbers(str(values.name))
    floats = numbers.parse(from_series(values), rules)
    numbers.require()
    return np.require(floats, requirements="W")


def to_dates(values: "pd.Series[Any]", conventions: ReadOptions) -> NDArray[np.datetime64]:
    """Times in microseconds, in UTC where a zone is given, with NaT for missing cells."""
    dates = Dates(str(values.name))
    times = dates.parse(from_series(values), Conventions(_UNSET, conventions))
    dates.require()
    return np.require(times, requirements="W")
