"""Reading a column as dates."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.core.errors import UserError
from lotcast.tables.arrays import (
    TEXT,
    TIME,
    Cells,
    as_floats,
    as_mask,
    as_text,
    is_text,
    spread,
    without,
)
from lotcast.tables.conventions import Conventions
from lotcast.tables.tally import Tally

Times = NDArray[np.datetime64]
_YEARS = (1800, 2300)  # outside lie codes, and placeholders such as 9999-12-31
_NO_TIME = np.datetime64("NaT", "us")

# By their first letters, in English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = [
    "jan|jän|ene|gen", "feb|fév|fev", "mar|mär|mrz|maa|mrt", "apr|avr|abr", "may|mai|mag|mei",
    "jun|juin|giu", "jul|juil|lug", "aug|aoû|ago", "sep|set", "oct|okt|ott|out", "nov",
    "dec|dez|déc|dic",
]  # fmt: skip
_WORD = "(?:" + "|".join(_MONTHS) + ")[a-zä-û]{0,7}"
# Lower case. The same pattern serves Python's and Arrow's regular expressions.
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_WORD})(?:st|nd|rd|th)?(?P<mark>[-/. 年]|\. )"
    rf"(?P<b>\d\d?|{_WORD})(?:st|nd|rd|th)?(?:[-/. 月]|[.,] )(?P<c>\d{{4}}|\d\d?)[日.]?"
    r"(?:(?:,? +|[-t_:]| - | at )(?P<hour>\d\d?)[:.h](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,:]\d+)?))? ?(?P<half>[ap]\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d?):?(?P<zone_minute>\d\d)?)?"
    r"(?:[ (\[]+(?P<zone_name>[a-z][a-z_/. ]+)[)\]]?)?)?$"
)
_ONE_DATE = re.compile(_DATE)
#: Other orders and packings, rewritten as one that `_DATE` knows.
_RESPELLINGS = {
    r"^l?dt#|( ) +": r"\1",
    r"^([a-z]{3} [a-z]{3} \d\d?) (\d\d:.*) (\d{4})$": r"\1 \3 \2",  # Wed Mar 13 06:00 CET 2024
    r"^(\d\d?)([a-z]{3})(\d\d)": r"\1-\2-\3",  # 13Mar2024
    r"^(\d{8})[t_ ](\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{4})(\d\d)(\d\d)[-t_ ](\d\d?:)": r"\1-\2-\3 \4",
    r"^(\d\d?:[\d:.]+(?: ?[ap]m)?),? (.+)$": r"\2 \1",
    r" ?(?:上午|午前|오전) ?(.+)": r" \1 am",
    r" ?(?:下午|午後|오후) ?(.+)": r" \1 pm",
}
#: Hours ahead of UTC. A time in any other named zone stays as it is written.
_ZONES = {
    "bst": 1, "west": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "msk": 3,
    "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
    "edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
}  # fmt: skip


def is_date(cell: str) -> bool:
    """Whether a cell is spelt like a date."""
    cell = cell.strip().lower()
    if not _ONE_DATE.match(cell) and re.search(r"\d[:.]\d|\d[a-z]{3}\d|\d\D\d{6}|  ", cell):
        for spelling, usual in _RESPELLINGS.items():
            cell = re.sub(spelling, usual, cell)
    return _ONE_DATE.match(cell) is not None


def may_be_dates(text: Cells) -> bool:
    """Whether most of a sample of the cells are spelt like dates."""
    cells = spread(text, 50).to_pylist()
    return 2 * sum(map(is_date, cells)) > len(cells)


class _Fields:
    """The parts of each cell that is spelt like a date."""

    def __init__(self, text: Cells, *, year_first: bool = False) -> None:
        self.text, lower = text, pc.utf8_lower(text)
        self._parts = pc.extract_regex(lower, _DATE)
        if len(others := lower.filter(unmatched := self._parts.is_null())):
            for spelling, usual in _RESPELLINGS.items():
                others = pc.replace_substring_regex(others, spelling, usual)
            both = pa.concat_arrays([self._parts, pc.extract_regex(others, _DATE)])
            rows, moved = np.arange(len(text)), as_mask(unmatched)
            self._parts = both.take(np.where(moved, len(text) - 1 + moved.cumsum(), rows))
        a, b, c = (self._part(name) for name in "abc")
        self.a, self.b, self.c = self._month_or_number(a), self._month_or_number(b), as_floats(c)
        named_first, named_second = (~as_mask(pc.utf8_is_digit(part)) for part in (a, b))
        mark = self._part("mark")
        self.year_first = (as_floats(pc.binary_length(a)) == 4) & ~named_first
        self.year_first |= as_mask(pc.equal(mark, "年"))
        self.year_first |= year_first & ~named_first & (self.c < 100)
        self.named_first, self.dotted = named_first, as_mask(pc.starts_with(mark, "."))
        self.open = ~(self.year_first | named_first | named_second)
        # 1.2.10 is a version, 1-2-3 a position and 10 11 12 a list.
        year_digits = as_floats(pc.binary_length(c))
        padded = (as_floats(pc.binary_length(a)) == 2) & (as_floats(pc.binary_length(b)) == 2)
        short = (year_digits == 2) & (padded | ~self.open | as_mask(pc.equal(mark, "/")))
        self.spelt = np.where(self.year_first, year_digits <= 2, (year_digits == 4) | short)
        self.spelt &= ~(self.open & as_mask(pc.equal(mark, " ")))
        self.open &= self.spelt

    def _part(self, name: str) -> Cells:
        part = pc.struct_field(self._parts, name)
        return without(part, pc.equal(part, ""))

    def _number(self, name: str) -> NDArray[np.float64]:
        part = pc.replace_substring(pc.replace_substring(self._part(name), ":", "."), ",", ".")
        return np.nan_to_num(as_floats(part))

    @staticmethod
    def _month_or_number(part: Cells) -> NDArray[np.float64]:
        def number(cell: str) -> int:
            months = (month for month, start in enumerate(_MONTHS, 1) if re.match(start, cell))
            return int(cell) if cell.isdigit() else next(months)

        spellings = pc.unique(part).drop_null()
        numbers = pa.array([number(cell) for cell in spellings.to_pylist()], pa.float64())
        return as_floats(numbers.take(pc.index_in(part, spellings)))

    def showing(self, *, day_first: bool) -> NDArray[np.bool_]:
        """The cells that are dates in this order only."""
        day, month = (self.a, self.b) if day_first else (self.b, self.a)
        shows: NDArray[np.bool_] = (
            self.open & (day > 12) & (day <= 31) & (month >= 1) & (month <= 12)
        )
        return shows if day_first else shows & ~(self.dotted & (self.c < 100))  # 10.15.30: a time

    def times(self, *, day_first: bool) -> Times:
        month_first = self.named_first | (self.open & (not day_first))
        year = np.where(self.year_first, self.a, self.c)
        year = year + np.select([year < 69, year < 100], [2000, 1900])
        month = np.where(month_first, self.a, self.b)
        day = np.select([self.year_first, month_first], [self.c, self.b], self.a)
        valid = self.spelt & (month >= 1) & (month <= 12) & (year >= _YEARS[0]) & (year < _YEARS[1])
        months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype("int64").view("M8[M]")
        days = months + np.where(valid, day - 1, 0).astype("int64").view("m8[D]")
        return np.where(valid & (days.astype("M8[M]") == months), days + self._clock, _NO_TIME)

    @cached_property
    def _clock(self) -> NDArray[np.timedelta64]:
        """The time of day in UTC, or NaT if there is no such time."""
        hour, minute, second = (self._number(name) for name in ("hour", "minute", "second"))
        valid = (hour <= 24) & (minute < 60) & (second < 61)
        half = self._part("half")
        afternoon = 12 * as_mask(pc.starts_with(half, "p"))
        hour = np.where(as_mask(half.is_valid()), hour % 12 + afternoon, hour)
        named = pa.array(_ZONES.values()).take(
            pc.index_in(self._part("zone_name"), pa.array(_ZONES.keys(), TEXT))
        )
        has_offset = as_mask(self._part("zone").is_valid())
        zone = np.where(has_offset, self._number("zone"), np.nan_to_num(as_floats(named)))
        minute = minute - 60 * zone - np.copysign(self._number("zone_minute"), zone)
        seconds = np.where(valid, 3600 * hour + 60 * minute + second, np.nan)
        return np.asarray(np.rint(seconds * 1e6), "m8[us]")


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
            times = np.append(read, _NO_TIME)[which.to_numpy(zero_copy_only=False)]
        absent = np.isnat(times)
        self.count(cells, int((~absent).sum()), absent & as_mask(cells.is_valid()))
        return times

    def _parse_text(self, text: Cells, conventions: Conventions) -> Times:
        if (iso := _from_iso(text)) is not None:
            return iso
        fields = _Fields(text, year_first=conventions.year_first)
        readings = {order: fields.times(day_first=order) for order in (True, False)}
        either = ~(np.isnat(readings[True]) & np.isnat(readings[False]))
        if not (fields.open & either).any() or 4 * either.sum() < len(either) - 20:
            return np.where(fields.open, _NO_TIME, readings[True])
        is_known = (conventions.day_first, conventions.fallback.day_first) != (None, None)
        if not is_known and fields.open[either].all() and (fields.c[either] < 100).all():
            self._check_year(text.filter(either), [times[either] for times in readings.values()])
        times = readings[self._day_first(fields, conventions)]
        self._check_conversion(fields, times)
        return times

    def _check_year(self, text: Cells, readings: list[Times]) -> None:
        """24/01/02 and 24/01/03 are more likely two days running than a year apart."""
        times = _Fields(text, year_first=True).times(day_first=True)
        is_past = (times < np.datetime64("today") + np.timedelta64(366, "D")).all()
        if is_past and not any(_travel(other) <= 2 * _travel(times) for other in readings):
            raise UserError(
                f"In column {self.name!r}, {text[0].as_py()!r} could start or end with the year. "
                "Add --year-first, --day-first or --month-first."
            )

    def _check_conversion(self, fields: _Fields, times: Times) -> None:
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

    def _day_first(self, fields: _Fields, conventions: Conventions) -> bool:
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
    try:
        text[:32].cast(TIME)  # failing is slow, so fail early where possible
        times = text.cast(TIME).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    first, last = (np.datetime64(str(year), "us") for year in _YEARS)
    return np.where((times >= first) & (times < last), times, _NO_TIME)


def _orders_shown(fields: _Fields) -> dict[bool, str]:
    """A cell that proves it, for day first (True) and for month first (False)."""
    proofs = {order: fields.showing(day_first=order) for order in (True, False)}
    return {
        order: fields.text[int(rows.argmax())].as_py()
        for order, rows in proofs.items()
        if rows.any()
    }


def _order_elsewhere(conventions: Conventions) -> bool | None:
    for cells in conventions.other_columns():
        if is_text(cells) and may_be_dates(cells):
            fields = _Fields(pc.unique(as_text(cells)))
            fields.open &= ~fields.dotted | (fields.c > 100)  # 18.05.30 may be a time
            if len(shown := _orders_shown(fields)) == 1:
                return next(iter(shown))
    return conventions.fallback.day_first


def _from_serials(text: Cells) -> Times:
    """Dates written as numbers: Excel's day count, 20240131, or Unix seconds or milliseconds."""
    other = pc.invert(pc.match_substring_regex(text, r"^[0-9]+([.,][0-9]+)?$"))
    number = as_floats(pc.replace_substring(without(text, other), ",", "."))
    ranges = [(number >= low) & (number < 8 * low) for low in (1e4, 5e8, 5e11)]
    milliseconds = np.select(
        ranges, [np.rint((number - 25_569) * 86_400) * 1e3, number * 1e3, number]
    )
    counted = np.rint(milliseconds * 1e3).astype("int64").view("M8[us]")
    packed = pc.replace_substring_regex(
        text, r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ ]?(\d\d)(\d\d)(\d\d))?$", r"\1-\2-\3 \4:\5:\6"
    )
    spelt = _Fields(pc.replace_substring(packed, " ::", ""))
    unpacked = np.where(spelt.year_first, spelt.times(day_first=True), _NO_TIME)
    return np.where(np.any(ranges, axis=0), counted, unpacked)
