"""Any source as a stream of parts."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from lotcast.core.errors import UserError, listing
from lotcast.tables.arrays import TEXT, from_series, plain
from lotcast.tables.conventions import decimal_of
from lotcast.tables.databases import is_url, read_query
from lotcast.tables.delimited import read_text
from lotcast.tables.keys import column_names, match_columns
from lotcast.tables.limits import check_width
from lotcast.tables.locations import describe_source, is_pattern, require_files
from lotcast.tables.parts import PART_BYTES, Part, Request, Source

_PARQUET_CELLS = 2_000_000


def read_parts(source: Source | bytes, request: Request) -> Iterator[Part]:
    """Read a file, folder, glob, query, data frame or request body as unconverted parts."""
    if isinstance(source, bytes):
        return read_text(io.BytesIO(source), request, "the request")
    if isinstance(source, pd.DataFrame):
        return iter([_from_frame(source, request)])
    if not isinstance(source, str | Path):
        raise UserError(f"Give a path or a pandas DataFrame, not a {type(source).__name__}.")
    if is_url(source):
        return read_query(str(source), request.options.query)
    if request.options.query:
        raise UserError(f"--query needs a database URL such as sqlite:///plant.db, not {source}.")
    return _gathered(_read_files(require_files(source), Path(source).expanduser(), request))


def source_name(source: Source | bytes) -> str:
    """What messages call the source at the start of a sentence."""
    if isinstance(source, bytes):
        return "The request"
    return "The data frame" if isinstance(source, pd.DataFrame) else describe_source(source)


def _from_frame(frame: pd.DataFrame, request: Request) -> Part:
    check_width(frame.shape[1], "The data frame")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [pd.Series(frame.index.get_level_values(level)) for level in levels]  # type: ignore[arg-type]
    columns += [values for _, values in frame.items()]
    labels = [*levels, *frame.columns]
    names = column_names(" ".join(map(str, x)) if isinstance(x, tuple) else x for x in labels)
    if repeated := frame.columns[frame.columns.duplicated()].tolist():
        request.note(f"Repeated headers were numbered: {listing(repeated)}.")
    return Part(pa.table([from_series(values) for values in columns], names), typed=True)


def _read_files(files: list[Path], folder: Path, request: Request) -> Iterator[Part]:
    if len(files) > 1:
        request.note(f"Joined {len(files):,} files, from {files[0].name} to {files[-1].name}.")
    sizes = [file.stat().st_size for file in files]
    done, total = 0, max(sum(sizes), 1)
    known: dict[str, None] = {}
    first: tuple[Path, Part] | None = None
    for file, size in zip(files, sizes, strict=True):
        for at, part in enumerate(_read_file(file, request)):
            if not at:
                shown = (decimal_of(rows.columns) for rows in (part.cells[:5], part.cells))
                decimal = next(filter(None, shown), None) if len(files) > 1 else None
            cells = _with_partitions(part.cells, file, folder)
            spelling = match_columns(known, cells.column_names)
            names = [spelling.get(name, name) for name in cells.column_names]
            part = replace(
                part,
                cells=cells.rename_columns(names) if names != cells.column_names else cells,
                progress=(done + part.progress * size) / total,
                decimal=decimal,
            )
            known.update(dict.fromkeys(names))
            first = first or (file, replace(part, cells=part.cells.schema.empty_table()))
            if file != first[0]:
                _compare_columns(first, (file, part), request)
            yield part
        done += size


def _compare_columns(first: tuple[Path, Part], later: tuple[Path, Part], request: Request) -> None:
    """A sensor may come or go between daily files. Another table among them is a mistake."""
    a, b = (set(p.cells.column_names) - p.unnamed or set(p.unnamed) for _, p in (first, later))
    if not (differing := sorted(a ^ b)):
        return
    needed = request.for_model and match_columns(request.names, differing)
    if needed or 2 * len(a & b) <= max(len(a), len(b)) or a == first[1].unnamed:
        raise UserError(
            f"{later[0].name} and {first[0].name} do not have the same columns: only one has "
            f"{listing(needed or differing)}. Give a folder or glob with files of one kind."
        )
    request.note(f"Only some files have {listing(differing)}; the other rows are missing there.")


def _with_partitions(cells: pa.Table, file: Path, folder: Path) -> pa.Table:
    """Partitioned data keeps some columns in its folders' names, as in line=A/part-0.parquet."""
    if folder in file.parents or is_pattern(folder):
        below = file.parent if is_pattern(folder) else file.parent.relative_to(folder)
        for name, equals, value in (part.partition("=") for part in below.parts):
            if equals and name not in cells.column_names:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                cells = cells.append_column(name, pa.repeat(pa.scalar(cell, TEXT), len(cells)))
    return cells


def _read_file(path: Path, request: Request) -> Iterator[Part]:
    try:
        with path.open("rb") as file:
            if not file.seekable():
                raise UserError(f"{path} is a pipe. Save the data to a file first.")
            start = file.read(4)
            if start == b"PAR1":
                yield from _read_parquet(path)
            elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                from lotcast.tables.workbooks import read_workbook

                yield from read_workbook(path, request)
            elif start == b"SQLi":
                raise UserError(f"{path} is a database. Give sqlite:///{path} and --query.")
            else:
                yield from read_text(file, request, path.name)
    except PermissionError:
        raise UserError(
            f"{path} may not be read. Check its permissions, or close it in Excel."
        ) from None


def _read_parquet(path: Path) -> Iterator[Part]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
            schema, done = file.schema_arrow, 0
            check_width(len(schema), path.name)
            kept = [at for at, n in enumerate(schema.names) if not n.startswith("__index_level_")]
            names = column_names(schema.field(at).name for at in kept)
            # pandas keeps an index that counts as a range in the metadata, and not as a column.
            indexes = (schema.pandas_metadata or {}).get("index_columns", [])
            counted = [i for i in indexes if isinstance(i, dict)]
            counted = [index for index in counted if index["name"] not in (None, *names)]
            for batch in file.iter_batches(max(_PARQUET_CELLS // max(len(kept), 1), 2_000)):
                cells = pa.table([plain(batch.column(at)) for at in kept], names)
                for index in counted:
                    rows = index["start"] + index["step"] * np.arange(done, done + len(batch))
                    cells = cells.add_column(0, str(index["name"]), pa.array(rows))
                done += len(batch)
                yield Part(cells, done / file.metadata.num_rows, typed=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise UserError(
            f"{path.name} is a damaged or unfinished Parquet file ({error}). Write it again."
        ) from None


def _gathered(parts: Iterable[Part]) -> Iterator[Part]:
    """Join small parts of one kind, so that a thousand daily files read like one file."""
    group: list[Part] = []
    size, kind = 0, attrgetter("separator", "decimal", "cells.schema")
    for part in parts:
        if group and kind(part) != kind(group[0]):
            yield _as_one(group)
            group, size = [], 0
        group.append(part)
        size += part.cells.get_total_buffer_size()
        if size >= PART_BYTES:
            yield _as_one(group)
            group, size = [], 0
    if group:
        yield _as_one(group)


def _as_one(group: list[Part]) -> Part:
    if len(group) == 1:
        return group[0]
    cells = pa.concat_tables(part.cells for part in group).combine_chunks()
    return replace(group[-1], cells=cells, empty_rows=sum(part.empty_rows for part in group))
