"""Cells from any source as Arrow arrays of a few plain types."""

import numbers
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Cells: TypeAlias = Any  # a pyarrow Array or ChunkedArray; pyarrow ships no types
TEXT = pa.large_string()
NUMBER = pa.float64()
TIME = pa.timestamp("us")
_NO_TEXT = pa.scalar(None, TEXT)


def is_text(cells: Cells) -> bool:
    """Whether the array holds text."""
    return bool(cells.type == TEXT)


def from_series(values: "pd.Series[Any]") -> Cells:
    """A pandas column as an Arrow array of a plain type."""
    if values.dtype != object and not isinstance(values.dtype, pd.PeriodDtype):
        with suppress(pa.ArrowException, TypeError):  # sparse, complex, mixed categories
            return plain(pa.array(values))
    return from_objects(values.astype(object).where(values.notna(), None).tolist())


def from_objects(values: Sequence[Any]) -> Cells:
    """Python objects as one array. Mixed types become text, to be read as a file's cells are."""
    types = set(map(type, values)) - {type(None)}
    with suppress(OverflowError, UnicodeEncodeError):  # JSON allows endless digits, half characters
        if types <= {str}:
            return pa.array(values, TEXT)
        if types <= {bool, np.bool_}:
            return pa.array(values, pa.bool_())
        if bool not in types and all(issubclass(kind, numbers.Real | Decimal) for kind in types):
            floats = np.array([np.nan if value is None else value for value in values], float)
            if not (np.abs(floats) >= 2**53).any() or not types <= {int, np.int64, Decimal}:
                whole = types <= {int, np.int64} and not np.isnan(floats).any()
                return pa.array(floats.astype(np.int64) if whole else floats)
    texts = (None if v is None else cell_text(v).encode(errors="replace") for v in values)
    return pa.array(texts, TEXT)


def cell_text(value: object) -> str:
    """A Python object as the text of a cell."""
    if isinstance(value, bytes):  # some tools store text as binary
        return value.decode(errors="backslashreplace")
    if not isinstance(value, float):
        return str(value)
    text = str(value).removesuffix(".0")
    # A true 1.234 must not be taken for thousands beside text with decimal commas.
    return text + "0" if text[-4:-3] == "." and 1 <= abs(value) < 1000 and "e" not in text else text


def plain(cells: Cells) -> Cells:
    """Reduce any Arrow type to text, bool, an integer, a float or a naive time (UTC if zoned)."""
    kind, types = cells.type, pa.types
    if kind in (TEXT, TIME, NUMBER, pa.float32(), pa.bool_()) or types.is_integer(kind):
        return cells
    if types.is_dictionary(kind):
        return as_text(plain(cells.cast(kind.value_type)))
    if types.is_timestamp(kind) or types.is_date(kind):
        return cells.cast(TIME, safe=False)
    if types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if types.is_floating(kind):
        return cells.cast(pa.float32())
    if types.is_string(kind) or types.is_string_view(kind) or types.is_null(kind):
        return cells.cast(TEXT)
    return from_objects(cells.to_pylist())


def as_text(cells: Cells) -> Cells:
    """The cells as stripped text, with blanks as nulls."""
    if pa.types.is_floating(cells.type):
        values = as_floats(cells)
        whole = (np.abs(values) < 2**63) & (values == np.floor(values))
        digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(TEXT)
        return without(pc.if_else(whole, digits, cells.cast(TEXT)), np.isnan(values))
    if cells.type == TIME:
        return pc.replace_substring_regex(cells.cast(TEXT), r"( 00:00:00)?\.000000$", "")
    text = pc.utf8_trim(cells.cast(TEXT), " \t\r\n\0\xa0\u202f\u3000\u200b\ufeff")
    return without(text, pc.equal(pc.binary_length(text), 0))


def as_floats(cells: Cells) -> NDArray[np.float64]:
    """The cells as NumPy floats, with NaN for nulls."""
    floats = cells.cast(NUMBER, safe=False)
    return np.asarray(floats.to_numpy(zero_copy_only=False))


def try_cast(text: Cells, kind: pa.DataType = NUMBER) -> NDArray[Any] | None:
    """The text as NumPy values of this type, if Arrow can read every cell so."""
    try:
        text[:32].cast(kind)  # failing is slow, so fail early where possible
        return np.asarray(text.cast(kind).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def as_mask(flags: Cells) -> NDArray[np.bool_]:
    """Arrow booleans as a NumPy mask, with False for nulls."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def without(text: Cells, dropped: Cells) -> Cells:
    """The text with nulls where `dropped` is true."""
    return pc.if_else(dropped, _NO_TEXT, text) if pc.any(dropped).as_py() else text


def extract(text: Cells, pattern: str) -> dict[str, Cells]:
    """What each named group of the pattern finds in each cell, with nulls for nothing."""
    found = pc.extract_regex(text, pattern)
    groups = zip(found.type.names, found.flatten(), strict=True)
    return {name: without(part, pc.equal(part, "")) for name, part in groups}


def spread(cells: Cells, count: int) -> Cells:
    """At most `count` filled cells, from all over the array."""
    filled = cells.drop_null()
    if len(filled) <= count:
        return filled
    rows, start, taken = np.linspace(0, len(filled) - 1, count).astype(np.int64), 0, []
    for chunk in getattr(filled, "chunks", [filled]):  # Arrow's own `take` would join them first
        taken.append(chunk.take(rows[(rows >= start) & (rows < start + len(chunk))] - start))
        start += len(chunk)
    return pa.concat_arrays(taken)


def joined(parts: Sequence[Cells]) -> Cells:
    """One array from parts whose types may differ, as they do from file to file."""
    types = {part.type for part in parts if part.null_count < len(part)} or {parts[0].type}
    if len(types) == 1:
        kind = types.pop()
    elif TEXT in types or TIME in types:
        kind, parts = TEXT, [from_objects([*part.to_pylist(), ""])[:-1] for part in parts]
    else:
        kind = NUMBER
    chunks: list[Cells] = []
    for part in parts:
        same = pa.nulls(len(part), kind) if part.null_count == len(part) else part
        same = same if same.type == kind else same.cast(kind, safe=False)
        chunks += getattr(same, "chunks", [same])
    return pa.chunked_array(chunks, kind)
