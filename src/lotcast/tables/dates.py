"""Reading a column as dates."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from lotcast.core.errors import UserError
from lotcast.tables.arrays import (
    TIME,
    Cells,
    as_floats,
    as_mask,
    as_text,
    is_text,
    try_cast,
    without,
)
from lotcast.tables.conventions import Conventions
from lotcast.tables.date_spelling import NO_TIME, YEARS, Fields, Times, may_be_dates
from lotcast.tables.tally import Tally


@dataclass
class Dates(Tally):
    """Parses one column as dates, part by part, and counts the cells that are not."""

    shown: dict[bool, str] = field(default_factory=dict)  # the proof of each order so far

    def parse(self, cells: Cells, conventions: Conventions, *, serials: bool = True) -> Times:
        """Parse the column's next cells. With `serials`, a number may be a date too."""
        if cells.type == TIME:
            times = np.asarray(cells.to_numpy(zero_copy_only=False))
        elif is_text(cells) and not conventions.missing and (iso := _from_iso(cells)) is not None:
            times = iso
        else:
            cells = conventions.words(cells, among_values=True)
            cells = conventions.without_strays(self.name, cells)
            spellings = pc.unique(cells).drop_null()
            read = self._parse_text(spellings, conventions)
            if serials and np.isnat(read).any():
                read = np.where(np.isnat(read), _from_serials(spellings), read)
            which = pc.index_in(cells, spellings).fill_null(len(spellings))
            times = np.append(read, NO_TIME)[which.to_numpy(zero_copy_only=False)]
        absent = np.isnat(times)
        self.count(cells, int((~absent).sum()), absent & as_mask(cells.is_valid()))
        return times

    def _parse_text(self, text: Cells, conventions: Conventions) -> Times:
        if (iso := _from_iso(text)) is not None:
            return iso
        fields = Fields(text, year_first=conventions.year_first)
        readings = {order: fields.times(day_first=order) for order in (True, False)}
        either = ~(np.isnat(readings[True]) & np.isnat(readings[False]))
        if not (fields.open & either).any() or 4 * either.sum() < len(either) - 20:
            return np.where(fields.open, NO_TIME, readings[True])
        is_known = (conventions.day_first, conventions.fallback.day_first) != (None, None)
        if not is_known and fields.open[either].all() and (fields.c[either] < 100).all():
            self._check_year(text.filter(either), [times[either] for times in readings.values()])
        times = readings[self._day_first(fields, conventions)]
        self._check_conversion(fields, times)
        return times

    def _check_year(self, text: Cells, readings: list[Times]) -> None:
        """24/01/02 and 24/01/03 are more likely two days running than a year apart."""
        times = Fields(text, year_first=True).times(day_first=True)
        is_past = (times < np.datetime64("today") + np.timedelta64(366, "D")).all()
        if is_past and not any(_travel(other) <= 2 * _travel(times) for other in readings):
            raise UserError(
                f"In column {self.name!r}, {text[0].as_py()!r} could start or end with the year. "
                "Add --year-first, --day-first or --month-first."
            )

    def _check_conversion(self, fields: Fields, times: Times) -> None:
        """A spreadsheet that expects the other order swaps what it can, and leaves the rest."""
        converted = fields.year_first & ~np.isnan(fields.c)
        swapped = converted & (fields.b != fields.c)
        left = fields.showing(day_first=True) | fields.showing(day_first=False)
        if not swapped.any() or (fields.c[converted] > 12).any() or (left != fields.open).any():
            return
        fields.b, fields.c = np.where(swapped, [fields.c, fields.b], [fields.b, fields.c])
        undone, read = np.where(swapped, fields.times(day_first=True), times), ~np.isnat(times)
        if _travel(undone[read]) < 2 * _travel(times[read]):
            date, text = (fields.text[int(rows.argmax())].as_py() for rows in (swapped, left))
            raise UserError(
                f"In column {self.name!r}, a spreadsheet seems to have swapped day and month in "
                f"dates such as {date[:10]!r}, and left those it could not, such as {text!r}. "
                "Give the original export, or import it again with the right order of dates."
            )

    def _day_first(self, fields: Fields, conventions: Conventions) -> bool:
        shown = self.shown = _orders_shown(fields) | self.shown
        chosen = conventions.options.day_first
        if len(shown) == 2 or (chosen is not None and (not chosen) in shown):
            cells = " and ".join(repr(cell) for cell in shown.values())
            raise UserError(
                f"The dates in column {self.name!r} do not all have day and month in "
                f"{'one order' if len(shown) == 2 else 'the order given'}: see {cells}. "
                "Write them as 2024-01-31, or check --day-first and --month-first."
            )
        if shown:
            conventions.day_first = next(iter(shown))
            return conventions.day_first
        doubtful = fields.open & (fields.a != fields.b) & (fields.a <= 12) & (fields.b <= 12)
        if not doubtful.any():
            return True
        if conventions.day_first is None:
            conventions.day_first = _order_elsewhere(conventions)
        if conventions.day_first is None and fields.dotted[fields.open].all():
            conventions.day_first = True  # the countries that use dots put the day first
        if conventions.day_first is None:
            raise UserError(
                f"In column {self.name!r}, {fields.text[int(doubtful.argmax())].as_py()!r} could "
                "have the day or the month first, and no other date tells which. "
                "Add --day-first or --month-first."
            )
        return conventions.day_first

    @property
    def fits(self) -> bool:
        """Whether this is a column of dates, perhaps with a few unreadable cells."""
        return self.read > self.unread and self.unread <= max(1, self.read // 10)

    def require(self) -> None:
        """Refuse a column that has to be dates and mostly is not."""
        if self.unread > self.read:
            raise UserError(
                f"Column {self.strays('date')}. It must hold dates, such as 2024-01-31 14:05: "
                "correct the cells, or list them under --missing if they stand for no value."
            )


def _travel(times: Times) -> float:
    """The days covered in going from each time to the next. NaN if one is no date."""
    return float(np.abs(np.diff(times) / np.timedelta64(1, "D")).sum())


def _from_iso(text: Cells) -> Times | None:
    if (times := try_cast(text, TIME)) is None:
        return None
    first, last = (np.datetime64(str(year), "us") for year in YEARS)
    return np.where((times >= first) & (times < last), times, NO_TIME)


def _orders_shown(fields: Fields) -> dict[bool, str]:
    """A cell that proves it, for day first (True) and for month first (False)."""
    proofs = {order: fields.text.filter(fields.showing(day_first=order)) for order in (True, False)}
    return {order: cells[0].as_py() for order, cells in proofs.items() if len(cells)}


def _order_elsewhere(conventions: Conventions) -> bool | None:
    for cells in conventions.other_columns():
        if is_text(cells) and may_be_dates(cells):
            fields = Fields(pc.unique(as_text(cells)))
            fields.open &= ~fields.dotted | (fields.c > 100)  # 18.05.30 may be a time
            if len(shown := _orders_shown(fields)) == 1:
                return next(iter(shown))
    return conventions.fallback.day_first


def _from_serials(text: Cells) -> Times:
    """Dates written as numbers: Excel's day count, 20240131, or Unix seconds or milliseconds."""
    other = pc.invert(pc.match_substring_regex(text, r"^[0-9]+([.,][0-9]+)?$"))
    number = as_floats(pc.replace_substring(without(text, other), ",", "."))
    ranges = [(number >= low) & (number < 8 * low) for low in (1e4, 5e8, 5e11)]
    from_days = np.rint((number - 25_569) * 86_400) * 1e3
    milliseconds = np.select(ranges, [from_days, number * 1e3, number])
    counted = np.rint(milliseconds * 1e3).astype("int64").view("M8[us]")
    digits = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ ]?(\d\d)(\d\d)(\d\d))?$"
    packed = pc.replace_substring_regex(text, digits, r"\1-\2-\3 \4:\5:\6")
    spelt = Fields(pc.replace_substring(packed, " ::", ""))
    unpacked = np.where(spelt.year_first, spelt.times(day_first=True), NO_TIME)
    return np.where(np.any(ranges, axis=0), counted, unpacked)
