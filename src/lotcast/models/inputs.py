"""The tables and labels that Python callers pass, as pandas frames."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError


class ArrowStream(Protocol):
    """A table or column that can hand over its data as Arrow does, such as those of polars."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


#: A table, one record, or a list of records.
Frame: TypeAlias = (
    pd.DataFrame | pd.Series | ArrowStream | Array | dict[str, Any] | list[dict[str, Any]]
)
#: The target's value for each row.
Labels: TypeAlias = pd.Series | ArrowStream | Array | Sequence[Any]


def as_frame(rows: Frame) -> pd.DataFrame:
    """The rows as a pandas frame. A Series or a dict of single values is one row."""
    if isinstance(rows, pd.DataFrame):
        return rows
    try:
        if isinstance(rows, pd.Series):
            return pd.DataFrame([rows.to_dict()], [0 if rows.name is None else rows.name])
        if isinstance(rows, dict):
            return pd.DataFrame(rows if any(map(np.ndim, rows.values())) else [rows])
        if isinstance(rows, list | tuple | np.ndarray):
            return pd.DataFrame(rows)
        # As floats, long ids beside a missing one would lose digits.
        frame: pd.DataFrame = pa.table(rows).to_pandas(integer_object_nulls=True)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"This {type(rows).__name__} cannot be read as a table ({error}). Give a path, or a "
            "pandas, polars or Arrow table that is in memory."
        ) from None
    return frame


def with_labels(frame: pd.DataFrame | None, labels: Labels) -> tuple[pd.DataFrame, str]:
    """The rows with their labels as a column, matched by position, and that column's name."""
    if frame is None:
        raise UserError("With a file, `target` is a column's name. Or give `labels`, another file.")
    if isinstance(labels, pd.DataFrame) and labels.shape[1] == 1:
        labels = labels.iloc[:, 0]
    name = getattr(labels, "name", None)
    values = labels if isinstance(labels, pd.Series) else np.asarray(labels).squeeze()
    if values.shape != (len(frame),):
        raise UserError(
            f"The table has {len(frame):,} rows, and the labels have the shape {values.shape}. "
            "Give one label per row, or the name of the target column."
        )
    if isinstance(values, pd.Series):
        ours, theirs = frame.index, values.index
        if not ours.equals(theirs) and set(ours) == set(theirs):
            raise UserError(
                "The rows and the labels have the same index in different orders. Pass "
                "y.loc[X.index] to match them by index, or y.to_numpy() to match them by position."
            )
    name = name if isinstance(name, str) and name else "label"
    column = pd.Series(values).set_axis(frame.index)
    if name in frame.columns and not frame[name].equals(column):
        raise UserError(f"The table has another column {name!r} already. Rename it or the labels.")
    return frame.assign(**{name: column}), name
