"""Numbers that carry their unit in every cell, such as 19.2 s, and durations such as 2:05:35."""

import re

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.core.errors import UserError
from lotcast.tables.arrays import Cells, as_floats, as_mask, as_text, extract, spread
from lotcast.tables.conventions import Conventions
from lotcast.tables.date_spelling import hours_of_day
from lotcast.tables.spelling import is_number

#: The unit of a column of durations, however they are written.
DURATION = "h:mm:ss"
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_D, _H, _M, _S = (rf"(?P<{part}>\d+(?:[.,]\d+)?)" for part in _SECONDS)
# These serve Python's and Arrow's regular expressions alike.
_DURATIONS = (
    r"^(?:(?P<d>-?\d{1,5})(?: days?,? \+?|\.|d? ))?-?(?P<h>\d{1,6}):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?(?: ?(?P<half>[AaPp])[Mm])?$",
    r"^(?P<m>\d+):(?P<s>[0-5]\d[.,]\d+)$",
    rf"^P(?:{_D}D)?T(?:{_H}H)?(?:{_M}M)?(?:{_S}S)?$",
    rf"^(?:{_D} ?d(?:ays?)?,? ?)?(?:{_H} ?h(?:ours?|rs?)? ?)?(?:{_M} ?m(?:in(?:ute)?s?)? ?)?"
    rf"(?:{_S} ?s(?:ec(?:ond)?s?)?)?$",
)
#: Without a space, a fraction or a degree sign, 12A could be a code. The digit is that of mm2.
_WITH_UNIT = re.compile(
    r"(?P<number>[-+−<>]?[\d.,]*\d)(?:\s+|(?=°))(?P<unit>[^\s\d.,:+-]{1,8}[23]?)"
    r"|(?P<fraction>[-+−<>]?\d*[.,]\d+)(?P<close>[^\s\d.,:+-]{1,8})"
)


def unit_of(cell: str) -> str | None:
    """The unit in a cell such as "19.2 s", or None."""
    found = _WITH_UNIT.fullmatch(cell)
    if not found or is_number(cell) or not is_number(found["number"] or found["fraction"]):
        return None
    return found["unit"] or found["close"]


def shared_unit(text: Cells) -> str | None:
    """The unit of most of a column's different cells, if none has another."""
    if not any(unit_of(cell.strip()) for cell in spread(text, 12).to_pylist()):
        return None
    cells = as_text(pc.unique(spread(text, 400))).drop_null().to_pylist()
    units = list(filter(None, map(unit_of, cells)))
    if len(set(units)) != 1:
        return None
    return units[0] if 2 * sum(cell.endswith(units[0]) for cell in cells) > len(cells) else None


def is_duration(cell: str) -> bool:
    """Whether a cell is spelt like a duration or a time of day."""
    return cell not in ("", "PT") and any(re.match(form, cell) for form in _DURATIONS)


def are_durations(text: Cells) -> bool:
    """Whether most different cells are durations, and not all in one plain unit, as 5m may be."""
    cells = {cell.strip() for cell in spread(text, 30).to_pylist()}
    forms = [re.sub(r"[\d.,]", "", cell).strip() for cell in cells if is_duration(cell)]
    plain = len(set(forms)) == 1 and re.fullmatch(r"[dhms]|[a-z]{3,}|hr", forms[0])
    return 2 * len(forms) > len(cells) and not plain


def read_durations(text: Cells) -> NDArray[np.float64]:
    """Each cell's seconds, or NaN if it is no duration."""
    clock = pc.strptime(text, "%H:%M:%S", "s", error_is_null=True)  # the usual form, read quickly
    seconds = as_floats(clock.cast("int64")) % _SECONDS["d"]
    for form in _DURATIONS:
        rows = np.flatnonzero(np.isnan(seconds) & as_mask(text.is_valid()))
        rest = text.take(rows)
        parts = extract(rest, form)
        given = [name for name in parts if name in _SECONDS]
        numbers = {name: as_floats(pc.replace_substring(parts[name], ",", ".")) for name in given}
        if "half" in parts:
            numbers["h"] = hours_of_day(numbers["h"], parts["half"])
        terms = np.array([_SECONDS[name] * numbers[name] for name in given])
        sign = np.where(as_mask(pc.starts_with(rest, "-")) & np.isnan(terms[0]), -1, 1)
        seconds[rows] = np.where(np.isnan(terms).all(0), np.nan, sign * np.nansum(terms, 0))
    return seconds


def without_unit(name: str, text: Cells, conventions: Conventions) -> Cells:
    """Strip the column's unit from its cells. A change of unit since training is refused."""
    known, found = conventions.units.get(name), shared_unit(text)
    if known and found and found != known:
        raise UserError(
            f"Column {name!r} is in {found} here, and was in {known} before. Convert it to {known}."
        )
    if not (unit := known or found):
        return text
    conventions.units[name] = unit
    literal = "".join(rf"\x{{{ord(character):x}}}" for character in unit)
    return pc.replace_substring_regex(text, rf"(\d)[\s\pZ]*{literal}$", r"\1")
