"""Taking the target from a second source."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
import pyarrow.compute as pc

from lotcast.core.errors import UserError, listing, suggestion
from lotcast.tables.arrays import Cells, as_text, from_series
from lotcast.tables.keys import is_positional, match_column
from lotcast.tables.parts import Part, Table


def label_column(
    part: Part | None, target: str | None, id_column: str | None, source: str
) -> str | None:
    """Which column of the labels' first part is the target."""
    if part is None:
        return target
    names: list[str] = part.cells.column_names
    if target is not None and (found := match_column(target, names)):
        return found
    key = match_column(id_column, names) if id_column else None
    filled = [n for n in names if n != key and (n not in part.unnamed or _has_cells(part.cells[n]))]
    if len(filled) == 1 and (target is None or filled[0] in part.unnamed):
        return filled[0]
    if target is None:
        raise UserError(f"{source} has the columns {listing(names)}. Choose one with --target.")
    return target


def _has_cells(cells: Cells) -> bool:
    return bool(as_text(cells).null_count < len(cells))


def join_labels(
    data: Table, labels: Table, wanted: str | None, id_column: str | None, sources: tuple[str, str]
) -> Table:
    """Add the labels to the data as its target column, matched by id or else by position."""
    column = str(labels.target)
    name = _target_name(column, wanted, data.frame.columns, sources)
    values = labels.frame[column].array
    notes = [*data.notes, *(f"Labels: {note}" for note in labels.notes if note not in data.notes)]
    if id_column is not None and labels.frame.shape[1] > 1:
        rows = _rows_by_id(data.frame, labels.frame, id_column, sources)
        values = values.take(rows.fill_null(-1).to_numpy(), allow_fill=True)
        if rows.null_count:
            notes.append(f"{rows.null_count:,} rows have no label in {sources[1]}.")
    elif len(values) != len(data.frame):
        raise UserError(
            f"{sources[0]} has {len(data.frame):,} rows but {sources[1]} has {len(values):,} "
            "labels, so they cannot be matched by position. Check that both are complete (empty "
            "lines do not count), give --header or --no-header, or join them with --id."
        )
    else:
        notes.append(f"The labels in {sources[1]} are matched to the rows by position.")
    frame = data.frame.copy(deep=False)
    frame = pd.concat([frame, pd.Series(values, name=name, copy=False)], axis=1)
    # Labels kept as text are turned into numbers later, by the table's conventions.
    decimal = data.conventions.decimal or labels.conventions.decimal
    conventions = data.conventions.model_copy(update={"decimal": decimal})
    return replace(data, frame=frame, notes=notes, conventions=conventions, target=name)


def _target_name(
    column: str, wanted: str | None, taken: Collection[str], sources: tuple[str, str]
) -> str:
    if is_positional(column):
        column = wanted if wanted and not is_positional(wanted) else "label"
    if match_column(column, taken):
        raise UserError(
            f"Both {sources[0]} and {sources[1]} have a column {column!r}. Remove or rename one."
        )
    return column


def _rows_by_id(
    data: pd.DataFrame, labels: pd.DataFrame, id_column: str, sources: tuple[str, str]
) -> Cells:
    """For each row of the data, the row of its label, or null."""
    ids = []
    for frame, source in zip((data, labels), sources, strict=True):
        if (name := match_column(id_column, frame.columns)) is None:
            hint = suggestion(id_column, frame.columns)
            raise UserError(f"{source} has no id column {id_column!r}. {hint}")
        ids.append(as_text(from_series(frame[name])))
    folded = [pc.replace_substring_regex(pc.utf8_lower(i), r"^(\d+)\.0+$", r"\1") for i in ids]
    if all(pc.count_distinct(a) == pc.count_distinct(b) for a, b in zip(ids, folded, strict=True)):
        ids = folded  # letter case tells no two ids apart
    counts = pc.value_counts(ids[1].drop_null())
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(repeated):
        raise UserError(
            f"{sources[1]} has several rows for the ids {listing(repeated.to_pylist())}. "
            "Keep one label for each."
        )
    rows = pc.index_in(ids[0], ids[1], skip_nulls=True)
    if rows.null_count == len(rows):
        raise UserError(
            f"No {id_column!r} of {sources[0]} (such as {ids[0][0].as_py()!r}) is in {sources[1]} "
            f"(which has {ids[1][0].as_py()!r}). Check --id and how the ids are written."
        )
    return rows
