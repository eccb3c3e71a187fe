"""How a text file is written: its encoding and its separator."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from statistics import fmean
from typing import IO

import charset_normalizer

from lotcast.core.errors import UserError
from lotcast.tables.layout import HEAD_ROWS, is_value, usual_width
from lotcast.tables.limits import MAX_CELL_CHARACTERS
from lotcast.tables.parts import PART_BYTES
from lotcast.tables.spelling import is_number

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
ONE_COLUMN = "\x1f"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_MARKUP = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!a-zA-Z][^\n]*>\s*[<\n]|%PDF)')
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "cp932"]


def find_encoding(stream: IO[bytes], source: str) -> str:
    """Detect the text encoding from the start of the stream, preferring UTF-8."""
    sample = stream.read(PART_BYTES)
    stream.seek(0)
    if len(sample) == PART_BYTES:  # end on a whole character: a line's end at an even offset
        ends = range(PART_BYTES - 2, PART_BYTES // 2, -2)
        sample = sample[: next((at for at in ends if sample[at] in b"\r\n"), None)]
    # Tables are not prose: the library's limit on "mess" and its first choice both turn down
    # good UTF-8 with a few accents or symbols.
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    if not matches:
        raise not_a_table(source)
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding


def not_a_table(source: str) -> UserError:
    """The error for a file in no format that Lotcast reads."""
    return UserError(
        f"{source} is not CSV, Parquet or Excel, or its text encoding is unusual. Save it in one "
        "of those formats, or give its encoding, such as --encoding utf-16-le."
    )


def split_rows(
    text: str, separator: str, source: str, line: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's last line number and its cells. `line` lines came before `text`."""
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


def find_separator(head: str, source: str) -> str:
    """The separator that gives the most rows the same number of cells."""
    start = head[:2_000]
    if 10 * len(_CONTROL.findall(start)) > len(start) or _CONTROL.match(start):
        raise not_a_table(source)
    if _MARKUP.match(start):
        raise UserError(f"{source} is JSON, HTML or the like. Save it as CSV, Parquet or .xlsx.")
    agreement, last, widths = {}, {}, {}
    for separator in filter(head.__contains__, SEPARATORS):
        try:
            rows = [row for _, row in islice(split_rows(head, separator, source), HEAD_ROWS)]
        except UserError:  # under a wrong separator, a long line is one overlong cell
            continue
        rows = [row for row in rows if "".join(row).strip()]
        width = usual_width(rows)
        if width > 1 and not _is_one_column(rows, separator, width):
            agreement[separator] = sum(len(row) == width for row in rows) / len(rows)
            last[separator] = [cell.strip() for row in rows[-5:] for cell in row[:20]]
            widths[separator] = width * (separator != ",")  # commas may be decimal marks
    # Spaces are in all kinds of cells, so they count only if they also set more values apart.
    spaces = agreement.pop(" ", None)
    best = max(agreement, key=lambda s: (agreement[s], widths[s]), default=ONE_COLUMN)
    if spaces is None or best == ONE_COLUMN:
        return best if spaces is None else " "
    if spaces < agreement[best]:
        return best
    spaced, other = (fmean(is_value(c) and c[-1] != "," for c in last[s]) for s in (" ", best))
    return " " if spaced > max(other, 0.5) else best


def _is_one_column(rows: list[list[str]], separator: str, width: int) -> bool:
    """Whether the commas or spaces lie within cells, as in 1,5 or "very good"."""
    if separator == ",":
        split = [",".join(row) for row in rows if len(row) > 1]
        return len(split) < len(rows) and all(map(is_number, split))
    if separator != " ":
        return False
    body = rows[len(rows) // 2 :][-10:]
    if not any(is_number(cell) for row in body for cell in row):
        return True
    return width == 2 and len(rows[0]) == 1 and not all(is_number(row[0]) for row in body)
