"""Hashes that recognise a row or a lot in a later table, whatever its position there."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.models.many_keys import label_keys, text_keys

_MIXER = np.uint64(0x9E3779B97F4A7C15)
#: Hashed at a time, so as to stay in the processor's cache.
_BLOCK_ROWS, _BLOCK_COLUMNS = 16_384, 16
_LARGEST_ROUNDED = 2**24
_MISSING = np.float64(-1.2345e300)


def hash_labels(values: pd.Series, table: pd.DataFrame | None = None) -> Array:
    """Hash ids or lots, so that 7, 7.0 and "7" agree. For "a1" and "A1", see `label_keys`."""
    return _hash_keys(*label_keys(values, table))


def _hash_keys(codes: Array, keys: Array) -> Array:
    keys = np.append(keys, "")
    keys[pd.isna(keys)] = ""
    return pd.util.hash_array(keys, categorize=False)[codes]


def _hash_numbers(values: Array) -> Array:
    numbers = values.astype(np.float64)
    numbers += 0.0  # no negative zero
    numbers[np.isnan(numbers)] = _MISSING
    return pd.util.hash_array(numbers)


def _hash_rounded(values: Array) -> Array:
    """Rounded as the reader rounds a large table's numbers. Those past 2**24 it never does."""
    rounded = values.clip(-_LARGEST_ROUNDED, _LARGEST_ROUNDED).astype(np.float32)
    return _hash_numbers(np.where(np.abs(rounded) < _LARGEST_ROUNDED, rounded, values))


def _hashable(values: pd.Series, rounded: bool) -> tuple[Array, Callable[[Array], Array]]:
    """An array, and what turns a block of it into hashes."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return values.to_numpy("datetime64[us]"), pd.util.hash_array
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        if isinstance(values.dtype, np.dtype) and values.dtype != np.float64:
            return values.to_numpy(), _hash_numbers
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        return numbers, _hash_rounded if rounded else _hash_numbers
    codes, distinct = pd.factorize(values)  # a row's hash must not depend on the other rows
    return _hash_keys(codes, text_keys(distinct)), np.asarray


def hash_rows(frame: pd.DataFrame, columns: Iterable[str], rounded: bool = False) -> Array:
    """Hash each row's `columns`. With `rounded`, a row keeps its hash when narrowed to float32."""
    keys = np.zeros(len(frame), np.uint64)
    names = sorted(columns, key=str.casefold)
    for first in range(0, len(names), _BLOCK_COLUMNS):
        parts = [_hashable(frame[name], rounded) for name in names[first : first + _BLOCK_COLUMNS]]
        for start in range(0, len(keys), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            for values, hashed in parts:
                keys[block] *= _MIXER
                keys[block] += hashed(values[block])
    return keys


def count_repeats(keys: Array) -> int:
    """Count the keys that repeat another. Sorting is far cheaper here than a hash table."""
    ascending = np.sort(keys)
    return int(np.count_nonzero(ascending[1:] == ascending[:-1]))


def make_unique(keys: Array) -> Array:
    """Number the repeats of a key, so that every row has its own."""
    if not count_repeats(keys):
        return keys
    return np.asarray(keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64) * _MIXER)


def fingerprints(frame: pd.DataFrame, columns: Iterable[str]) -> Array:
    """A unique key per row, from its values in `columns`. Training manifests list these keys."""
    return make_unique(hash_rows(frame, columns, rounded=True))
