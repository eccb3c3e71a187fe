"""Text files: CSV, TSV and columns set apart by spaces, plain or gzipped."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import IO, TypeAlias, cast

import pyarrow as pa
import pyarrow.csv

from lotcast.core.errors import UserError, counted
from lotcast.tables.aligned import aligner
from lotcast.tables.arrays import TEXT
from lotcast.tables.data_rows import only_data
from lotcast.tables.dialect import ONE_COLUMN, SEPARATORS, find_encoding, find_separator, split_rows
from lotcast.tables.layout import HEAD_ROWS, Layout, find_layout, shape
from lotcast.tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_expansion
from lotcast.tables.parts import PART_BYTES, Part, Request
from lotcast.tables.preamble import preamble_length

_HEAD_CHARACTERS = 1 << 20
_SMALL_BLOCK, _MOST_TRAILER_LINES = 2_000, 25
_ANNOUNCED = re.compile(r'"?sep=([ -~\t])"?[,;\t]*\n')  # Excel's own first line
_NOT_A_ROW = ("#", "```", "\x1a")
#: Runs of whole rows as text, each with the share of the file read so far.
_Blocks: TypeAlias = Iterator[tuple[str, float]]


def read_text(file: IO[bytes], request: Request, source: str) -> Iterator[Part]:
    """Read a delimited text file in parts, detecting its encoding, separator and header."""
    try:
        yield from _read_table(_blocks(file, request, source), request, source)
    except UnicodeError as error:
        raise UserError(
            f"{source} is not {getattr(error, 'encoding', 'readable')} text throughout. Give its "
            "encoding, such as --encoding cp1252, or save it as UTF-8."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(
            f"{source} is a damaged or unfinished gzip file ({error}). Copy it again."
        ) from None


def _read_table(blocks: _Blocks, request: Request, source: str) -> Iterator[Part]:
    if request.options.skip_rows:
        blocks = _without_lines(blocks, request)
    first, progress = next(blocks, ("", 1.0))
    first = first.lstrip("\ufeff")
    announced = _ANNOUNCED.match(first)
    lines = _head(first).split("\n")
    lines[0] = "" if announced else lines[0]
    above = preamble_length(lines, request.options)
    first = _below(first, line := max(above, bool(announced)))
    head = _head(first)
    separator = request.options.separator or (
        announced[1] if announced else find_separator(head, source)
    )
    if separator in SEPARATORS and separator != ",":
        request.note(f"Cells are separated by {SEPARATORS[separator]}.")
    body: _Blocks = chain([(first, progress)], blocks)
    if separator == " " and (align := aligner(head, ONE_COLUMN)):
        body = (("\n".join(map(align, block.split("\n"))), share) for block, share in body)
        separator = ONE_COLUMN
    first, progress = next(body)
    rows = list(islice(split_rows(_head(first), separator, source), HEAD_ROWS))
    layout = find_layout([row for _, row in rows], above, request, source)
    if layout is None:
        if first.strip(f'\n\t "{separator}'):
            raise UserError(f"{source} starts with over {HEAD_ROWS} empty rows. Give --header-row.")
        return
    skipped = rows[layout.start - 1][0] if layout.start else 0
    parser = _Parser(separator, layout, request, source, line + skipped)
    body = chain([(_below(first, skipped), progress)], body)
    parts = (Part(parser.parse(block), share, separator=separator) for block, share in body)
    yield from only_data(parts, layout, request)
    if lines := parser.trailer:
        request.note(f"Skipped {counted(len(lines), 'line')} below the table, from {lines[0]!r}.")


def _head(block: str) -> str:
    return block[: block.find("\n", _HEAD_CHARACTERS) + 1 or None]


def _below(block: str, lines: int) -> str:
    return "".join(block.split("\n", lines)[lines:])


def _without_lines(blocks: _Blocks, request: Request) -> _Blocks:
    """Empty the lines that `skip_rows` names, so that the others keep their numbers."""
    before = 0
    for (block, share), (more, _) in pairwise(chain(blocks, [("", 1.0)])):
        lines = (block.removesuffix("\n") if more else block.rstrip("\n")).split("\n")
        for at in request.options.skipped(before, len(lines), last=not more):
            request.note(f"Skipped the lines {request.options.skip_rows}, as asked.")
            lines[at] = ""
        before += len(lines)
        yield "\n".join(lines) + "\n", share


def _blocks(file: IO[bytes], request: Request, source: str) -> _Blocks:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if packed else file
    encoding = request.options.encoding or find_encoding(stream, source)
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or gbk.") from None
    if encoding != "utf_8":
        request.note(f"The text encoding is {encoding.replace('_', '-')}.")
    characters = PART_BYTES
    with text:
        while block := _whole_rows(text, characters, source):
            check_expansion(file.tell(), stream.tell(), source)
            yield block, file.tell() / size
            # Each part costs some work per column, so a wide table gets larger ones.
            row = len(block) - block.rfind("\n", 0, -1)
            characters = min(max(PART_BYTES, 1_000 * row), 6 * PART_BYTES)


def _whole_rows(text: IO[str], characters: int, source: str) -> str:
    """About so many characters, up to the end of a line that is outside quotes."""
    pieces = [text.read(characters), text.readline(MAX_LINE_CHARACTERS)]
    if len(pieces[1]) == MAX_LINE_CHARACTERS:
        raise UserError(
            f"{source} has a line of over {MAX_LINE_CHARACTERS:,} characters, which is the limit. "
            "A table has one row on each line."
        )
    quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
    room = MAX_CELL_CHARACTERS  # beyond this, the odd quote was an inch mark
    while quotes % 2 and room > 0 and (line := text.readline(MAX_LINE_CHARACTERS)):
        pieces.append(line)
        quotes, room = quotes + line.count('"'), room - len(line)
    return "".join(pieces)


def _filled_lines(block: str) -> int:
    return sum(map(bool, block.split("\n")))


class _Parser:
    """Splits blocks of lines into cells: with Arrow if they are regular, else row by row."""

    def __init__(
        self, separator: str, layout: Layout, request: Request, source: str, line: int
    ) -> None:
        self.separator, self.request, self.source, self.line = separator, request, source, line
        self.names = layout.names
        self.block_bytes = max(PART_BYTES // 4, len(self.names) << 12)  # for one thread
        # Between spaces, there is no telling which cell a short row lacks.
        self.fewest = len(self.names) if separator == " " else layout.fewest
        self.trailer: list[str] = []  # the lines from the first one that is no row
        self._flaw = ""
        self._last: list[str] = []  # row of data

    def parse(self, block: str) -> pa.Table:
        table = None if self.trailer else self._regular(block)
        if table is None or ('"' in block and _filled_lines(block) != table.num_rows):
            table = self._row_by_row(block)  # also checks the cells that span lines
        elif table.num_rows:
            self._last = [cells[-1].as_py() or "" for cells in table.columns[:2]]
        self.line += block.count("\n")
        return table

    def _regular(self, block: str) -> pa.Table | None:
        quoted = '"' in block
        if len(block) < _SMALL_BLOCK or self.separator == " ":
            return None
        if quoted and f'{self.separator} "' in block:  # Arrow would keep such quotes
            return None
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(block.encode()),
                pyarrow.csv.ReadOptions(column_names=self.names, block_size=self.block_bytes),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.names, TEXT),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _row_by_row(self, block: str) -> pa.Table:
        width, rows, previous = len(self.names), [], self.line
        for line, row in split_rows(block, self.separator, self.source, self.line):
            if line > previous + 1:
                self._check_quotes(row, previous + 1)
            previous = line
            if len(row) != width or self.trailer:
                if not "".join(row).strip():
                    continue
                if row[0].startswith(_NOT_A_ROW):
                    self.request.note("Skipped comment lines among the rows.")
                    continue
                if self.trailer or len(row) < self.fewest or "".join(row[width:]).strip():
                    self._add_to_trailer(row, line)
                    continue
                row = (row + [""] * width)[:width]
            rows.append(row)
            self._last = row
        columns = zip(*rows, strict=True) if rows else [()] * width
        arrays = [pa.array([cell or None for cell in cells], TEXT) for cells in columns]
        return pa.table(arrays, self.names)

    def _add_to_trailer(self, row: list[str], line: int) -> None:
        """A line of another length ends the table, unless it or a later one looks like data."""
        self.trailer.append(self.separator.join(row)[:60])
        self._flaw = self._flaw or (
            f"Line {line:,} of {self.source} has {len(row):,} cells where the table has "
            f"{len(self.names):,}: {self.trailer[0]!r}. Correct the line or leave it out with "
            f"--skip-rows {line}, put quotes round cells that hold the separator, or give "
            "--separator or --header-row."
        )
        ours, theirs = ([shape(cell.strip()) for cell in each[:2]] for each in (row, self._last))
        is_data = ours == theirs or not theirs or ("9" in theirs[0] and ours[0] == theirs[0])
        if is_data or len(self.trailer) > _MOST_TRAILER_LINES:
            raise UserError(self._flaw)

    def _check_quotes(self, row: list[str], line: int) -> None:
        """A quote that is never closed would swallow the rows below it."""
        between = len(self.names) - 1
        for cell in row:
            inner = [text.count(self.separator) for text in cell.split("\n")[1:]]
            whole_rows = len(inner) > 1 and all(count == between for count in inner[:-1])
            takes_one = between > 2 and inner == [between]
            if takes_one or (whole_rows and (between or cell.endswith("\n"))):
                raise UserError(
                    f'A quote (") on line {line:,} of {self.source} is not closed, so the rows '
                    "below it would be read as one cell. Close or remove it."
                )
