"""Taking the target from a second source."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Rows
from lotcast.core.errors import UserError, listing, suggestion
from lotcast.tables.arrays import Cells, as_text
from lotcast.tables.ids import id_keys, safe_leniency, shown_id
from lotcast.tables.keys import is_positional, match_column, match_columns
from lotcast.tables.parts import Part, Table


def label_column(part: Part | None, target: str | None, ids: list[str], source: str) -> str | None:
    """Which column of the labels' first part is the target."""
    if part is None:
        return target
    names: list[str] = part.cells.column_names
    if target is not None and (found := match_column(target, names)):
        return found
    keys = match_columns(ids, names)
    filled = [
        n for n in names if n not in keys and (n not in part.unnamed or _has_cells(part.cells[n]))
    ]
    if len(filled) == 1 and (target is None or filled[0] in part.unnamed):
        return filled[0]
    if target is None:
        raise UserError(f"{source} has the columns {listing(names)}. Choose one with --target.")
    return target


def _has_cells(cells: Cells) -> bool:
    return bool(as_text(cells).null_count < len(cells))


def join_labels(
    data: Table, labels: Table, wanted: str | None, ids: list[str], sources: tuple[str, str]
) -> Table:
    """Add the labels to the data as its target column, matched by id or else by position."""
    column = str(labels.target)
    name = _target_name(column, wanted, data.frame.columns, sources)
    values = labels.frame[column].array
    notes = [*data.notes, *(f"Labels: {note}" for note in labels.notes if note not in data.notes)]
    if ids and labels.frame.shape[1] > 1:
        rows = _rows_by_id(data.frame, labels.frame, ids, sources)
        values = values.take(rows, allow_fill=True)
        if unlabelled := np.count_nonzero(rows < 0):
            notes.append(f"{unlabelled:,} rows have no label in {sources[1]}.")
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
    data: pd.DataFrame, labels: pd.DataFrame, ids: list[str], sources: tuple[str, str]
) -> Rows:
    """For each row of the data, the row of its label, or -1."""
    sides = []
    for frame, source in zip((data, labels), sources, strict=True):
        if absent := [name for name in ids if not match_column(name, frame.columns)]:
            hint = suggestion(absent[0], frame.columns)
            raise UserError(f"{source} has no id column {absent[0]!r}. {hint}")
        sides.append((frame, [str(match_column(name, frame.columns)) for name in ids]))
    leniency = min(safe_leniency(*side) for side in sides)
    ours, theirs = (keys[codes] for codes, keys in (id_keys(*side, leniency) for side in sides))
    known = theirs.dropna()
    if len(repeats := np.flatnonzero(theirs.duplicated() & theirs.notna())):
        repeated = dict.fromkeys(shown_id(*sides[1], row) for row in repeats[:100].tolist())
        raise UserError(
            f"{sources[1]} has several rows for the ids {listing(repeated)}. "
            "If another column tells them apart, list both, as in --id wafer,stage. "
            "Otherwise keep one label for each."
        )
    rows = np.append(np.flatnonzero(theirs.notna()), -1)[known.get_indexer(ours)]
    if (rows < 0).all():
        first, other = (shown_id(*side, 0) for side in sides)
        raise UserError(
            f"No {listing(ids)} of {sources[0]} (such as {first!r}) is in {sources[1]} "
            f"(which has {other!r}). Check --id and how the ids are written."
        )
    return rows
