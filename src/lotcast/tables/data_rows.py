"""Leaving out the rows of a text file or a sheet that are not data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lotcast.core.errors import counted, listing
from lotcast.tables.arrays import as_mask, as_text
from lotcast.tables.layout import Layout, Row
from lotcast.tables.parts import Part, Request
from lotcast.tables.summary_rows import summary_rows

_FEW_ROWS = 100


def only_data(parts: Iterator[Part], layout: Layout, request: Request) -> Iterator[Part]:
    """Drop a file's empty rows, repeats of its header, and rows of statistics or limits.

    A model answers an empty row too, so that its output lines up with its input.
    """
    previous, first = None, True
    for part in parts:
        cells, empty = part.cells, 0
        if not request.for_model:
            cells, empty = _without_rows(cells, [""] * len(layout.header))
        for header in layout.headers if len(layout.header) > 1 else []:
            cells, repeats = _without_rows(cells, header)
            if repeats:
                request.note("Skipped rows that repeat the header.")
        if previous is not None and cells.num_rows < _FEW_ROWS:  # too few to judge a summary by
            cells, empty = pa.concat_tables([previous.cells, cells]), previous.empty_rows + empty
        elif previous is not None:
            yield _without_summaries(previous, request, first=first, last=False)
            first = False
        previous = replace(part, cells=cells, empty_rows=empty, unnamed=layout.unnamed)
    if previous is not None:
        part = _without_summaries(_without_padding(previous, 2), request, first=first, last=True)
        yield part if len(part.cells) == len(previous.cells) else _without_padding(part, 1)


def _without_padding(part: Part, fewest: int) -> Part:
    """Several empty rows at the end are what a spreadsheet leaves behind."""
    is_empty = np.ones(len(part.cells), bool)
    for column in part.cells.itercolumns():
        is_empty &= as_mask(as_text(column).is_null())
        if is_empty[-fewest:].sum() < fewest:
            return part
    kept = np.flatnonzero(~is_empty).max(initial=-1) + 1
    return replace(part, cells=part.cells[:kept], empty_rows=part.empty_rows + len(is_empty) - kept)


def _without_rows(table: pa.Table, like: Row) -> tuple[pa.Table, int]:
    rows = np.arange(table.num_rows)
    for column, cell in zip(table.itercolumns(), like, strict=True):
        text = as_text(column if len(rows) == table.num_rows else column.take(rows))
        rows = rows[as_mask(pc.equal(text, cell) if cell else text.is_null())]
        if not len(rows):
            return table, 0
    return table.filter(~np.isin(np.arange(table.num_rows), rows)), len(rows)


def _without_summaries(part: Part, request: Request, **ends: bool) -> Part:
    options = request.options
    if options.skip_rows == "none" or not (found := summary_rows(part.cells, options, **ends)):
        return part
    request.note(
        f"Skipped {counted(len(found), 'row')} of statistics, limits or remarks: "
        f"{listing(dict.fromkeys(found.values()))}. --skip-rows none keeps them."
    )
    return replace(part, cells=part.cells.filter(~np.isin(np.arange(len(part.cells)), list(found))))
