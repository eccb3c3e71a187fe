"""Text files: CSV, TSV and columns set apart by spaces, plain or gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, cast

import pyarrow as pa
import pyarrow.csv

from lotcast.core.errors import UserError
from lotcast.tables.arrays import TEXT
from lotcast.tables.data_rows import only_data
from lotcast.tables.dialect import (
    SEPARATORS,
    announced_separator,
    find_encoding,
    find_separator,
    split_rows,
)
from lotcast.tables.layout import HEAD_ROWS, Layout, find_layout
from lotcast.tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_expansion
from lotcast.tables.parts import PART_BYTES, Part, Request

_HEAD_CHARACTERS = 1 << 20
_SMALL_BLOCK = 2_000
_NOT_A_ROW = ("#", "```", "\x1a")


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


def _read_table(
    blocks: Iterator[tuple[str, float]], request: Request, source: str
) -> Iterator[Part]:
    first, progress = next(blocks, ("", 1.0))
    first, separator, line = announced_separator(first.lstrip("\ufeff"))
    head = first[: first.find("\n", _HEAD_CHARACTERS) + 1 or None]
    separator = request.options.separator or separator or find_separator(head, source)
    if separator in SEPARATORS and separator != ",":
        request.note(f"Cells are separated by {SEPARATORS[separator]}.")
    rows = list(islice(split_rows(head, separator, source), HEAD_ROWS))
    layout = find_layout([row for _, row in rows], request, source)
    if layout is None:
        if first.strip(f'\n\t "{separator}'):
            raise UserError(f"{source} starts with over {HEAD_ROWS} empty rows. Remove them.")
        return
    skipped = rows[layout.start - 1][0] if layout.start else 0
    parser = _Parser(separator, layout, request, source, line + skipped)
    body = chain([("".join(first.split("\n", skipped)[skipped:]), progress)], blocks)
    parts = (Part(parser.parse(block), share, separator=separator) for block, share in body)
    yield from only_data(parts, layout, request)


def _blocks(file: IO[bytes], request: Request, source: str) -> Iterator[tuple[str, float]]:
    """Runs of whole rows as text, each with the share of the file read so far."""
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
        named = [at for at, cell in enumerate(layout.header, 1) if cell]
        self.fewest = max(named, default=len(self.names))

    def parse(self, block: str) -> pa.Table:
        table = self._regular(block)
        if table is None or ('"' in block and _filled_lines(block) != table.num_rows):
            table = self._row_by_row(block)  # also checks the cells that span lines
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
            if len(row) != width:
                if not "".join(row).strip():
                    continue
                if row[0].startswith(_NOT_A_ROW):
                    self.request.note("Skipped comment lines among the rows.")
                    continue
                if len(row) < self.fewest or "".join(row[width:]).strip():
                    raise UserError(
                        f"Line {line:,} of {self.source} has {len(row):,} cells where the table "
                        f"has {width:,}: {self.separator.join(row)[:60]!r}. Correct or remove "
                        "the line, put quotes round cells that hold the separator, or give "
                        "--separator."
                    )
                row = (row + [""] * width)[:width]
            rows.append(row)
        columns = zip(*rows, strict=True) if rows else [()] * width
        return pa.table(
            [pa.array([cell or None for cell in cells], TEXT) for cells in columns], self.names
        )

    def _check_quotes(self, row: list[str], line: int) -> None:
        """A quote that is never closed would swallow the rows below it."""
        between = len(self.names) - 1
        for cell in row:
            inner = [text.count(self.separator) for text in cell.split("\n")[1:]]
            whole_rows = len(inner) > 1 and all(count == between for count in inner[:-1])
            if (whole_rows and (between or cell.endswith("\n"))) or (
                between > 2 and inner == [between]
            ):
                raise UserError(
                    f'A quote (") on line {line:,} of {self.source} is not closed, so the rows '
                    "below it would be read as one cell. Close or remove it."
                )
