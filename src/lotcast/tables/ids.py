"""Match rows of two tables by one or more id columns, however each table writes them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.tables.arrays import TEXT, as_text, from_series
from lotcast.tables.keys import match_column

_BETWEEN = "\x1f"


def split_names(given: Iterable[str], columns: Iterable[str] = ()) -> list[str]:
    """The names in comma-separated lists. One that is among `columns` keeps its commas."""
    columns = list(columns)
    lists = ([name] if match_column(name, columns) else name.split(",") for name in given)
    return list(dict.fromkeys(name.strip() for names in lists for name in names if name.strip()))


def id_keys(
    frame: pd.DataFrame, columns: Sequence[str], leniency: int = 0
) -> tuple[Array, pd.Index]:
    """Each row's code, and each code's key: missing if a part of the id is.

    7, 7.0 and "7" always share a key. From `leniency` 1 on so do "W7" and "w7", and with 2 also
    "W007" and "W7".
    """
    codes = np.zeros(len(frame), np.int64)
    for name in columns:
        part, distinct = pd.factorize(frame[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + part)[0]
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(frame))
    parts = [pa.repeat(pa.scalar("", TEXT), len(examples))]
    for name in columns:
        text = as_text(from_series(frame[name].iloc[examples]))
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
        text = pc.utf8_lower(text) if leniency else text
        if leniency > 1:
            text = pc.replace_substring_regex(text, r"(^|[^\d.])0+(\d)", r"\1\2")
        parts.append(text)
    keys = pc.binary_join_element_wise(*parts, pa.scalar(_BETWEEN, TEXT))
    return codes, pd.Index(pd.array(keys, dtype="str"))


def safe_leniency(frame: pd.DataFrame, columns: Sequence[str]) -> int:
    """The greatest `leniency` of `id_keys` that keeps all of the frame's ids apart."""
    exact, *others = (id_keys(frame, columns, leniency)[1].nunique() for leniency in range(3))
    return others.count(exact)


def shown_id(frame: pd.DataFrame, columns: Sequence[str], row: int) -> str:
    """A row's id as a message shows it."""
    return ", ".join(str(frame[name].iloc[row]) for name in columns)
