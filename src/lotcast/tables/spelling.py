"""How people write one number, or the lack of one."""

import math
import re
import unicodedata
from collections.abc import Iterable

# Missing in every column.
MISSING = frozenset(
    {"", "?", "n/a", "nan", "null", "<na>", "\\n", "#n/a", "#nv", "#div/0!", "#value!", "#wert!"}
    | {"#ref!", "#name?", "#num!", "#null!", "#n/d", "#valeur!", "#zahl!", "#bezug!"}
)
# Missing among numbers and dates. Among words they may well be a category.
MISSING_VALUE = MISSING | {"na", "n.a.", "none", "nil", "nat", "missing", "-", "--", "---", "."}
MISSING_VALUE |= {"–", "—", "-nan", "inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞"}
TRUTH = {"true": 1.0, "false": 0.0}

_SIGNED = re.compile(
    r"([<>≤≥]=?)? ?[$€£¥]? ?(?P<sign>[-+(]?) ?[$€£¥]? ?(?P<body>[\d.,].*?)(?P<end>[-)]?)"
    r" ?[%$€£¥]?"
)
#: Below a limit of detection or quantification that the cell only names.
_UNDETECTED = re.compile(r"< ?(l?lo[dqr]|[a-z]?[dqr]l|l[dq]|nwg|[bn]g|.*限.?)\b.*|bdl|blo?q")
_PLAIN = re.compile(r"(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[.,' ’])(\d{2,3}(?P=mark))*\d{3})"
    r"(?P<rest>(?!(?P=mark))[.,]\d*)?",
    re.ASCII,
)
_NUMBER = re.compile(f"{_PLAIN.pattern}|{_GROUPED.pattern}", re.ASCII)
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_LONGEST = 64


def _split(cell: str) -> tuple[float, str]:
    """A factor, and the bare digits and marks. A value below a limit counts as half of it."""
    if cell.replace(".", "", 1).isdigit() and cell.isascii():
        return 1.0, cell
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    cell = cell.strip().lower() if len(cell) <= _LONGEST else ""
    parts = _SIGNED.fullmatch(cell)
    signs = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
    if parts is None or (sign := parts["sign"] + parts["end"]) not in signs:
        return 1.0, "0" if _UNDETECTED.fullmatch(cell) else ""
    return 0.5 if cell[0] in "<≤" and signs[sign] > 0 else signs[sign], parts["body"]


def read_number(cell: str, decimal: str) -> float | None:
    """The number in a cell, or None. `decimal` matters only where the cell leaves it open."""
    sign, body = _split(cell)
    grouped = _GROUPED.fullmatch(body)
    if grouped and (grouped["mark"] != decimal or grouped["rest"]):
        body = grouped["whole"].replace(grouped["mark"], "") + (grouped["rest"] or "")
    if not _PLAIN.fullmatch(body):
        return None
    number = sign * float(body.replace(",", "."))
    return number if math.isfinite(number) else None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_PLAIN.fullmatch(cell) or _NUMBER.fullmatch(_split(cell)[1]))


def is_ambiguous(cell: str) -> bool:
    """Whether the value depends on the decimal mark, as that of 1,234 does."""
    return _EITHER.fullmatch(_split(cell)[1]) is not None


def evident_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of these cells show, if any shows one."""
    shown = {".": 0, ",": 0}
    for cell in cells:
        body = _split(cell)[1]
        if _EITHER.fullmatch(body):
            continue
        if grouped := _GROUPED.fullmatch(body):
            if grouped["rest"]:
                shown[grouped["rest"][0]] += 1
        elif _PLAIN.fullmatch(body):
            for mark in shown:
                shown[mark] += mark in body
    return None if shown["."] == shown[","] else max(shown, key=shown.__getitem__)
