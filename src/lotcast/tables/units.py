"""Numbers that carry their unit in every cell, such as 19.2 s."""

import re

import pyarrow.compute as pc

from lotcast.core.errors import UserError
from lotcast.tables.arrays import Cells, as_text, spread
from lotcast.tables.conventions import Conventions
from lotcast.tables.spelling import is_number

#: Without a space, a fraction or a degree sign, 12A could be a code. The digit is that of mm2.
_WITH_UNIT = re.compile(
    r"(?P<number>[-+−]?[\d.,]*\d)(?:\s+|(?=°))(?P<unit>[^\s\d.,:+-]{1,8}[23]?)"
    r"|(?P<fraction>[-+−]?\d*[.,]\d+)(?P<close>[^\s\d.,:+-]{1,8})"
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
