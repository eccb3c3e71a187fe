"""Leaving out the rows of a text file or a sheet that are not data."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.tables.arrays import as_mask, as_text
from lotcast.tables.layout import Layout, Row
from lotcast.tables.parts import Part, Request
from lotcast.tables.spelling import is_number

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|总计|合計):?", re.I
)


def only_data(parts: Iterator[Part], layout: Layout, request: Request) -> Iterator[Part]:
    """Drop a file's empty rows, repeats of its header, and a closing row of totals.

    A model answers an empty row too, so that its output lines up with its input.
    """
    previous = None
    for part in parts:
        cells, empty = _without_rows(part.cells, [""] * len(layout.header))
        if request.for_model and (cells.num_rows or previous is None):
            cells, empty = part.cells, 0
        if any(layout.header) and len(layout.header) > 1:
            cells, repeats = _without_rows(cells, layout.header)
            if repeats:
                request.note("Skipped rows that repeat the header.")
        if previous is not None and not cells.num_rows:
            previous = replace(previous, empty_rows=previous.empty_rows + empty)
            continue
        if previous is not None:
            yield previous
        previous = replace(part, cells=cells, empty_rows=empty, unnamed=layout.unnamed)
    if previous is not None:
        cells = _without_padding(previous.cells) if request.for_model else previous.cells
        empty = previous.empty_rows + previous.cells.num_rows - cells.num_rows
        yield replace(previous, cells=_without_totals(cells, request), empty_rows=empty)


def _without_padding(table: pa.Table) -> pa.Table:
    """Several empty rows at the end are what a spreadsheet leaves behind."""
    is_empty = np.ones(table.num_rows, bool)
    for column in table.itercolumns():
        is_empty &= as_mask(as_text(column).is_null())
        if is_empty[-2:].sum() < 2:
            return table
    return table.slice(0, np.flatnonzero(~is_empty).max(initial=-1) + 1)


def _without_rows(table: pa.Table, like: Row) -> tuple[pa.Table, int]:
    rows = np.arange(table.num_rows)
    for column, cell in zip(table.itercolumns(), like, strict=True):
        text = as_text(column if len(rows) == table.num_rows else column.take(rows))
        rows = rows[as_mask(pc.equal(text, cell) if cell else text.is_null())]
        if not len(rows):
            return table, 0
    return table.filter(~np.isin(np.arange(table.num_rows), rows)), len(rows)


def _without_totals(table: pa.Table, request: Request) -> pa.Table:
    if table.num_rows < 3 or table.num_columns < 2:
        return table
    last = [(column, str(column[-1].as_py() or "").strip()) for column in table.itercolumns()]
    (column, label), *rest = [pair for pair in last if pair[1]] or last
    if not _TOTAL.fullmatch(label) or not all(is_number(cell) or not cell for _, cell in rest):
        return table
    if pc.sum(pc.equal(as_text(column), label)).as_py() > 1:
        return table
    request.note(f"Skipped the last row, {label!r}, which sums up the others.")
    return table.slice(0, table.num_rows - 1)
