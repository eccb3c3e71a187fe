"""Hashes that recognise a row or a lot in a later table, whatever its position there."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from lotcast.arrays import Array
from lotcast.tables import text_key

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MISSING = np.float64(-1.2345e300)


def hash_labels(values: pd.Series) -> Array:
    """For ids and lots: 7, 7.0 and "7" agree, and so do "a1" and "A1 "."""
    codes, distinct = pd.factorize(values)
    keys = np.array([*(text_key(value) or "" for value in distinct.tolist()), ""], object)
    return pd.util.hash_array(keys, categorize=False)[codes]


def _hash_column(values: pd.Series) -> Array:
    if pd.api.types.is_datetime64_any_dtype(values):
        return pd.util.hash_array(values.to_numpy("datetime64[us]"))
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        return pd.util.hash_array(np.where(np.isnan(numbers), _MISSING, numbers + 0.0))
    return hash_labels(values)


def hash_rows(frame: pd.DataFrame, columns: Iterable[str]) -> Array:
    keys = np.zeros(len(frame), np.uint64)
    for name in sorted(columns, key=str.casefold):
        keys *= _MIXER
        keys += _hash_column(frame[name])
    return keys


def make_unique(keys: Array) -> Array:
    """Number the repeats of a key, so that every row has its own."""
    series = pd.Series(keys)
    if series.is_unique:
        return keys
    return np.asarray(keys + series.groupby(keys).cumcount().to_numpy(np.uint64) * _MIXER)
