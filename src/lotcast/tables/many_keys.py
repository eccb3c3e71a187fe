"""`text_key` for a column, which may have a million different values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.tables.keys import text_key

_FEW = 1_000
#: ASCII words, one space apart, that do not end like 7.0: only their letter case can differ.
_PLAIN, _POINT_ZERO = r"^[!-~]+( [!-~]+)*$", r"\.0+$"


def text_keys(values: pd.Index) -> Array:
    """The `text_key` of each value, as an array of objects. No value may be missing."""
    is_text = isinstance(values.dtype, pd.StringDtype)
    if len(values) < _FEW or not (is_text or pd.api.types.is_integer_dtype(values)):
        return np.array([text_key(value) for value in values.tolist()], object)
    text = pa.array(values).cast(pa.large_string())
    keys: Array = pc.ascii_lower(text).to_numpy(zero_copy_only=False)
    is_plain = pc.and_not(
        pc.match_substring_regex(text, _PLAIN), pc.match_substring_regex(text, _POINT_ZERO)
    )
    others = np.flatnonzero(~is_plain.to_numpy(zero_copy_only=False))
    keys[others] = [text_key(value) for value in values[others].tolist()]
    return keys
