"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, fromstring

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from lotcast.core.errors import UserError, listing
from lotcast.tables.arrays import cell_text, from_objects
from lotcast.tables.data_rows import only_data
from lotcast.tables.keys import match_column
from lotcast.tables.layout import HEAD_ROWS, find_layout, is_value
from lotcast.tables.limits import MAX_SHEET_CELLS, check_expansion, check_memory
from lotcast.tables.parts import Part, Request
from lotcast.tables.preamble import preamble_length

_HEAD_LINES = 2_000
#: A quoted or escaped % is only a label.
_PERCENT_FORMAT = re.compile(r'([^"\\%]|"[^"]*"|\\.)*%')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')


def read_workbook(path: Path, request: Request) -> Iterator[Part]:
    """Read the sheet that the options name, or else the only one with data."""
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, request.options.sheet, path.name)
            rows = _rows(sheet, _percentages(path, sheet.name))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path.name} cannot be opened as a workbook ({error}). If it is a zip archive, "
            "unpack it; if it has a password or is damaged, save it again from Excel."
        ) from None
    for at in request.options.skipped(0, len(rows), last=True):
        request.note(f"Skipped the rows {request.options.skip_rows}, as asked.")
        rows[at] = []
    above = preamble_length(
        ["\t".join(_texts(row[:20])) for row in rows[:_HEAD_LINES]], request.options
    )
    head = list(map(_texts, rows[above : above + HEAD_ROWS]))
    if layout := find_layout(head, above, request, path.name):
        request.note(f"Read sheet {sheet.name!r}.")
        body = list(filter(None, rows[above + layout.start :]))
        columns = zip(*body, strict=True) if body else [()] * len(layout.header)
        cells = pa.table([from_objects(column) for column in columns], layout.names)
        yield from only_data(iter([Part(cells)]), layout, request)


def _texts(row: list[Any]) -> list[str]:
    return ["" if c is None else str(c).removesuffix(".0" * isinstance(c, float)) for c in row]


def _rows(sheet: CalamineSheet, percentages: list[tuple[int, int]]) -> list[list[Any]]:
    """The rows from the first on, with the values that the sheet shows."""
    top, left = sheet.start or (0, 0)
    rows: list[list[Any]] = [*([] for _ in range(top)), *sheet.to_python(empty_as_none=True)]
    with suppress(MergedCellsNotSupported):
        for (first, column), (last, _) in sheet.merged_cell_ranges:
            if top <= first < len(rows) and 0 <= column - left < sheet.width:
                for row in rows[first + 1 : last + 1]:
                    row[column - left] = rows[first][column - left]
    for at, column in percentages:
        if at < len(rows) and 0 <= column - left < len(rows[at]):
            value = rows[at][column - left]
            if type(value) in (int, float):
                rows[at][column - left] = f"{cell_text(float(f'{100 * value:.15g}'))}%"
    return rows


def _percentages(path: Path, sheet: str) -> list[tuple[int, int]]:
    """The cells of an .xlsx sheet that show 0.12 as 12%. Calamine reads no number formats."""
    with suppress(zipfile.BadZipFile, KeyError, ParseError), zipfile.ZipFile(path) as archive:

        def find(member: str, tag: str) -> list[dict[str, str]]:
            return [e.attrib for e in fromstring(archive.read(f"xl/{member}")).iterfind(tag)]

        formats = {f["numFmtId"]: f["formatCode"] for f in find("styles.xml", "*/{*}numFmt")}
        codes = [
            {"9": "%", "10": "%", **formats}.get(style.get("numFmtId", ""), "")
            for style in find("styles.xml", "{*}cellXfs/*")
        ]
        if styles := "|".join(str(at) for at, c in enumerate(codes) if _PERCENT_FORMAT.match(c)):
            entry = {s["name"]: s for s in find("workbook.xml", "{*}sheets/*")}[sheet]
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            member = {r["Id"]: r["Target"] for r in find("_rels/workbook.xml.rels", "*")}[link]
            cells = archive.read(f"xl/{member.removeprefix('/xl/')}")
            found = re.findall(rf'<c r="([A-Z]+)(\d+)"[^>]* s="(?:{styles})"'.encode(), cells)
            return [(int(row) - 1, _cells(column, 1) - 1) for column, row in found]
    return []


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None, source: str) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        with suppress(MergedCellsNotSupported):
            return workbook.get_sheet_by_name(name, load_merged_cells=True)
        return workbook.get_sheet_by_name(name, load_merged_cells=False)

    names = workbook.sheet_names
    if wanted is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        if name := match_column(wanted, names) or by_position.get(wanted):
            return load(name)
        raise UserError(
            f"{source} has no sheet {wanted!r}. Give --sheet one of {listing(names, 30)}."
        )
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(load, visible) if sheet.height]
    filled = [sheet for sheet in filled if not _is_remarks(sheet)] or filled
    if len(filled) > 1:
        raise UserError(
            f"{source} has {len(filled)} sheets with data: "
            f"{listing((sheet.name for sheet in filled), 30)}. Choose one with --sheet."
        )
    return filled[0] if filled else load(names[0])


def _is_remarks(sheet: CalamineSheet) -> bool:
    """Whether a sheet is a few lines of words, such as a cover or a "read me"."""
    if sheet.width > 2 or sheet.height > 20:
        return False
    return not any(is_value(str(cell)) for row in sheet.to_python() for cell in row)


def _check_size(path: Path) -> None:
    """Calamine holds every cell between a sheet's corners, so one far-off cell costs gigabytes."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(path.stat().st_size, unpacked, path.name)
        check_memory(3 * unpacked, path.name)
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                stated = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if stated and _cells(stated[1], int(stated[2])) <= MAX_SHEET_CELLS:
                continue
            column, row = b"A", 1  # formatting alone stretches the stated size
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                column, row = max(column, cell[1], key=lambda c: (len(c), c)), int(cell[2])
            if _cells(column, row) > MAX_SHEET_CELLS:
                raise UserError(
                    f"A sheet of {path.name} reaches to cell {column.decode()}{row}, past the "
                    f"limit of {MAX_SHEET_CELLS:,} cells. Delete cells far from the table, or "
                    "save it as CSV."
                )


def _cells(column: bytes, rows: int) -> int:
    return rows * sum((letter - 64) * int(26**power) for power, letter in enumerate(column[::-1]))
