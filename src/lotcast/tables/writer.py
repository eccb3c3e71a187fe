"""Writing tables: whole or not at all, never over an input, and never as formulas."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lotcast.core.errors import UserError
from lotcast.core.files import atomic_output
from lotcast.tables.arrays import TEXT, TIME, Cells, as_text, from_series, is_text
from lotcast.tables.databases import is_url, sqlite_file
from lotcast.tables.locations import find_files, is_pattern
from lotcast.tables.parts import Source

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".csv.gz": ",", ".tsv.gz": "\t"}
_FORMATS = (*_SEPARATORS, ".parquet", ".pq", ".xlsx")
_FORMULA = r"^(\s*[-+=@＝＋－＠]|[\t\r])"
_HARMLESS = r"^[-+]([0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?%?)?$"
_SHEET_ROWS = 1_048_575


def check_output(path: Path, inputs: Iterable[Source] = ()) -> None:
    """Refuse a path that is an input, or that would be read as one next time."""
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give -o a file name, such as {path / 'out.csv'}.")
    for source in inputs:
        if isinstance(source, pd.DataFrame):
            continue
        given = sqlite_file(str(source)) if is_url(source) else Path(source).expanduser()
        if given is None:
            continue
        if path.exists() and any(path.samefile(file) for file in find_files(given)):
            raise UserError(f"{path} is an input, and would be overwritten. Give -o another path.")
        real, place = path.resolve(), given.resolve()
        anywhere_below = "**" in place.parts and fnmatch.fnmatch(
            str(real), re.sub(r"\*\*.", "*", str(place))
        )
        matches = anywhere_below or real.match(str(place))
        if place in real.parents or (is_pattern(given) and matches):
            raise UserError(
                f"{path} would lie among the input {source}, and be read as data next time. "
                "Give -o a path outside it."
            )


def table_format(path: Path) -> str:
    """The suffix that decides how a table is written at this path."""
    for suffix in _FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    raise UserError(f"Cannot tell the format of {path}. End it in .csv, .tsv, .parquet or .xlsx.")


def is_text_format(path: Path) -> bool:
    """Whether a table at this path is written as delimited text, which keeps no column types."""
    return table_format(path) in _SEPARATORS


def write_table(
    batches: Iterable[pd.DataFrame], path: Path, *, inputs: Iterable[Source] = ()
) -> int:
    """Write the batches as one table, in the format that the suffix names. Returns the rows."""
    path = Path(path)
    check_output(path, inputs)
    suffix, rows = table_format(path), 0

    def tables() -> Iterator[pa.Table]:
        nonlocal rows
        for frame in batches:
            rows += len(frame)
            yield _to_arrow(frame)

    with atomic_output(path) as partial:
        if suffix in _SEPARATORS:
            with pa.output_stream(partial, "gzip" if suffix.endswith(".gz") else None) as sink:
                _write_text(tables(), sink, _SEPARATORS[suffix])
        elif suffix == ".xlsx":
            _write_workbook(tables(), partial)
        else:
            _write_parquet(tables(), partial)
    return rows


def to_csv_bytes(frame: pd.DataFrame) -> bytes:
    """The frame as CSV, written as `write_table` would write it."""
    sink = pa.BufferOutputStream()
    _write_text([_to_arrow(frame)], sink, ",")
    return bytes(sink.getvalue())


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table(
        [from_series(values) for _, values in frame.items()], list(map(str, frame.columns))
    )


def _inert(text: Cells) -> Cells:
    """A leading apostrophe makes a spreadsheet show the cell instead of running it."""
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _write_text(tables: Iterable[pa.Table], sink: pa.NativeFile, separator: str) -> None:
    def write(columns: list[Cells]) -> None:
        texts = {at: _inert(cells) for at, cells in enumerate(columns) if is_text(cells)}
        # Semicolons too: where they separate cells, what follows one could start a formula.
        quoted = any(
            pc.any(pc.match_substring_regex(t, '[",;\t\r\n]')).as_py() for t in texts.values()
        )
        texts |= {at: as_text(cells) for at, cells in enumerate(columns) if cells.type == TIME}
        flags = {at: cells for at, cells in enumerate(columns) if cells.type == pa.bool_()}
        texts |= {at: pc.if_else(cells, "True", "False") for at, cells in flags.items()}
        table = pa.table({str(at): texts.get(at, cells) for at, cells in enumerate(columns)})
        style = "needed" if quoted else "none"
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=style
        )
        pyarrow.csv.write_csv(table, sink, options)

    for at, table in enumerate(tables):
        if not at:
            write([pa.array([name], TEXT) for name in table.column_names])
        write(table.columns)


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    from pyarrow import parquet

    first = next(tables, pa.table({}))
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_workbook(tables: Iterable[pa.Table], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    held = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) > _SHEET_ROWS:
            raise UserError(f"A sheet holds {_SHEET_ROWS:,} rows. Write .csv or .parquet instead.")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Lotcast")

    def inert(value: object) -> object:
        if isinstance(value, int | float) and value % 1 == 0 and 1e15 <= abs(value) < 1e20:
            value = str(int(value))  # an id, of which Excel would keep 15 digits
        if not isinstance(value, str):
            return value
        cell = Cell(sheet, 1, 1, ILLEGAL_CHARACTERS_RE.sub("", value))
        cell.data_type = "s"  # openpyxl would make a formula of "=..."
        return cell

    for at, table in enumerate(held):
        rows = zip(*(cells.to_pylist() for cells in table.columns), strict=True)
        for row in chain([] if at else [table.column_names], rows):
            sheet.append([inert(value) for value in row])
    workbook.save(path)
