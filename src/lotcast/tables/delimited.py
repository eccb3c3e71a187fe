"""Text files: CSV, TSV and columns set apart by spaces, plain or gzipped."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, cast

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from lotcast.errors import UserError
from lotcast.tables.arrays import TEXT
from lotcast.tables.layout import HEAD_ROWS, Layout, find_layout, is_value, only_data
from lotcast.tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, check_expansion
from lotcast.tables.parts import PART_BYTES, Part, Request
from lotcast.tables.spelling import is_number

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "gb18030", "cp932"]
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ONE_COLUMN = "\x1f"
_HEAD_CHARACTERS = 1 << 20
_NOT_A_ROW = ("#", "```", "\x1a")


def read_text(file: IO[bytes], request: Request, source: str) -> Iterator[Part]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if packed else file
    encoding = request.options.encoding
    try:
        encoding = encoding or _encoding(stream, source)
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or gbk.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _damaged(source, error) from None

    def blocks(characters: int) -> Iterator[tuple[str, float]]:
        while block := _whole_rows(text, characters, source):
            check_expansion(file.tell(), stream.tell(), source)
            yield block, file.tell() / size

    try:
        first, progress = next(blocks(PART_BYTES), ("", 1.0))
        first, separator, line = _announced_separator(first.lstrip("\ufeff"))
        head = first[: first.find("\n", _HEAD_CHARACTERS) + 1 or None]
        separator = request.options.separator or separator or _separator(head, source)
        rows = list(islice(_rows(head, separator, source), HEAD_ROWS))
        layout = find_layout([row for _, row in rows], request, source)
        if layout is None:
            if first.strip(f"\n\t {separator}"):
                raise UserError(f"{source} starts with over {HEAD_ROWS} empty rows. Remove them.")
            return
        style = f"separated by {_SEPARATORS.get(separator, repr(separator))}"
        style = "in one column" if separator == _ONE_COLUMN else style
        request.note(f"Read as {encoding.replace('_', '-').upper()} text, {style}.")
        skipped = rows[layout.start - 1][0] if layout.start else 0
        parser = _Parser(separator, layout, request, source, line + skipped)

        def parts() -> Iterator[Part]:
            body = "".join(first.split("\n", skipped)[skipped:])
            yield Part(parser.parse(body), progress, separator=separator)
            for block, share in blocks(max(PART_BYTES, len(layout.header) << 13)):
                yield Part(parser.parse(block), share, separator=separator)

        yield from only_data(parts(), layout, request)
    except UnicodeError:
        raise UserError(
            f"{source} is not {encoding} text throughout. Give its encoding, such as "
            "--encoding cp1252, or save it as UTF-8."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _damaged(source, error) from None


def _damaged(source: str, error: Exception) -> UserError:
    return UserError(f"{source} is a damaged or unfinished gzip file ({error}). Copy it again.")


def _encoding(stream: IO[bytes], source: str) -> str:
    sample = stream.read(PART_BYTES)
    stream.seek(0)
    if len(sample) == PART_BYTES:  # end on a whole character: a line's end at an even offset
        ends = range(PART_BYTES - 2, PART_BYTES - _HEAD_CHARACTERS, -2)
        sample = sample[: next((at for at in ends if sample[at] in b"\r\n"), None)]
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UserError(
            f"{source} is not CSV, Parquet or Excel, or its text encoding is unusual. "
            "If it is text, give --encoding or save it as UTF-8."
        )
    return match.encoding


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


def _announced_separator(text: str) -> tuple[str, str | None, int]:
    """Take off Excel's `sep=;` line: the rest, the separator, and the lines taken."""
    if announced := re.match(r'"?sep=([ -~\t])"?[,;\t]*\n', text):
        return text[announced.end() :], announced[1], 1
    return text, None, 0


def _rows(text: str, separator: str, source: str, line: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of the line on which it ends."""
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield line + reader.line_num, row
    except csv.Error:
        raise UserError(
            f"A cell near line {line + reader.line_num:,} of {source} has over "
            f'{MAX_CELL_CHARACTERS:,} characters, which is the limit. Look for a quote (") '
            "that is never closed, or shorten the cell."
        ) from None


def _separator(head: str, source: str) -> str:
    """The separator that gives the most rows the same number of cells."""
    if re.match(r'\s*(\{\s*"|\[\s*[\[{]|<[?!a-zA-Z][^\n]*>\s*[<\n]|%PDF)', head):
        raise UserError(f"{source} is JSON, HTML or the like. Save it as CSV, Parquet or .xlsx.")
    agreement, split = {}, {}
    for separator in filter(head.__contains__, _SEPARATORS):
        try:
            rows = [row for _, row in islice(_rows(head, separator, source), HEAD_ROWS)]
        except UserError:
            continue
        rows = [row for row in rows if "".join(row).strip()]
        lengths = Counter(len(row) for row in rows[len(rows) // 2 :])
        width = max(lengths, key=lambda length: (lengths[length], length), default=0)
        if width > 1 and not _is_one_column(rows, separator, width):
            agreement[separator] = sum(len(row) == width for row in rows) / len(rows)
            split[separator] = rows
    if " " in agreement and len(agreement) > 1:
        all_values = all(is_value(cell) for row in split[" "][-3:] for cell in row[:50])
        if not all_values or ("\t" in agreement and agreement["\t"] >= agreement[" "]):
            del agreement[" "]
        elif "," in agreement:
            del agreement[","]  # those are decimal commas
    return max(agreement, key=agreement.__getitem__, default=_ONE_COLUMN)


def _is_one_column(rows: list[list[str]], separator: str, width: int) -> bool:
    """Whether the commas or spaces lie within cells, as in 1,5 or "very good"."""
    if separator not in ", ":
        return False
    ragged = any(len(row) != width for row in rows)
    body = rows[len(rows) // 2 :]
    if separator == ",":
        return (
            ragged
            and len(rows[0]) <= 2
            and all(is_number(",".join(row)) for row in body)
            and (len(rows[0]) == 1 or is_number(",".join(rows[0])))
            and not any(len(r) > 1 and not is_number(",".join(r)) for r in rows)
        )
    if not any(is_number(cell) for row in body for cell in row):
        return True
    return width == 2 and len(rows[0]) == 1 and not all(is_number(row[0]) for row in body)


class _Parser:
    """Splits blocks of lines into cells: with Arrow if they are regular, else row by row."""

    def __init__(
        self, separator: str, layout: Layout, request: Request, source: str, line: int
    ) -> None:
        self.separator, self.request, self.source, self.line = separator, request, source, line
        self.names = layout.names
        named = [at for at, cell in enumerate(layout.header, 1) if cell]
        self.fewest = max(named, default=len(self.names))

    def parse(self, block: str) -> pa.Table:
        table = self._regular(block)
        lines = None if table is None or '"' not in block else block.strip("\n").count("\n") + 1
        if table is None or lines not in (None, table.num_rows):
            table = self._row_by_row(block)  # also checks the cells that span lines
        self.line += block.count("\n")
        return table

    def _regular(self, block: str) -> pa.Table | None:
        if self.separator == " " or ('"' in block and f'{self.separator} "' in block):
            return None
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(block.encode()),
                pyarrow.csv.ReadOptions(
                    column_names=self.names, block_size=2 * len(block) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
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
        for line, row in _rows(block, self.separator, self.source, self.line):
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
        return pa.table([pa.array(cells, TEXT) for cells in columns], self.names)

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
