"""How people and programs write a date and a time of day."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lotcast.tables.arrays import TEXT, Cells, as_floats, as_mask, extract, spread

Times = NDArray[np.datetime64]
YEARS = (1800, 2300)  # outside lie codes, and placeholders such as 9999-12-31
NO_TIME = np.datetime64("NaT", "us")

# By their first letters, in English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = [
    "jan|jän|ene|gen", "feb|fév|fev", "mar|mär|mrz|maa|mrt", "apr|avr|abr", "may|mai|mag|mei",
    "jun|juin|giu", "jul|juil|lug", "aug|aoû|ago", "sep|set", "oct|okt|ott|out", "nov",
    "dec|dez|déc|dic",
]  # fmt: skip
_WORD = "(?:" + "|".join(_MONTHS) + ")[a-zä-û]{0,7}"
# Lower case. The same pattern serves Python's and Arrow's regular expressions.
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?:mo|di|mi|do|fr|sa|so)[a-z]*\.?, )?"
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
    r"日 ?(\d\d?)[时時](\d\d)分(\d\d)秒": r"日 \1:\2:\3",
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
    if not _ONE_DATE.match(cell) and re.search(r"\d[:.时時]\d|\d[a-z]{3}\d|\d\D\d{6}|  ", cell):
        for spelling, usual in _RESPELLINGS.items():
            cell = re.sub(spelling, usual, cell)
    return _ONE_DATE.match(cell) is not None


def may_be_dates(text: Cells) -> bool:
    """Whether most of a sample of the cells are spelt like dates."""
    cells = spread(text, 50).to_pylist()
    return 2 * sum(map(is_date, cells)) > len(cells)


def hours_of_day(hours: NDArray[np.float64], half: Cells) -> NDArray[np.float64]:
    """The hours from 0 to 24. `half` starts with a for AM or p for PM, or is null."""
    afternoon = 12 * as_mask(pc.starts_with(half, "p", ignore_case=True))
    return np.where(as_mask(half.is_valid()), hours % 12 + afternoon, hours)


def _month_or_number(part: Cells) -> NDArray[np.float64]:
    def number(cell: str) -> int:
        months = (month for month, start in enumerate(_MONTHS, 1) if re.match(start, cell))
        return int(cell) if cell.isdigit() else next(months)

    spellings = pc.unique(part).drop_null()
    numbers = pa.array([number(cell) for cell in spellings.to_pylist()], pa.float64())
    return as_floats(numbers.take(pc.index_in(part, spellings)))


class Fields:
    """The parts of each cell that is spelt like a date: `a`, `b` and `c`, as they are written."""

    def __init__(self, text: Cells, *, year_first: bool = False) -> None:
        self.text, lower = text, pc.utf8_lower(text)
        others = lower.filter(is_other := ~as_mask(pc.match_substring_regex(lower, _DATE)))
        for spelling, usual in _RESPELLINGS.items() if len(others) else ():
            others = pc.replace_substring_regex(others, spelling, usual)
        self._parts = extract(pc.replace_with_mask(lower, is_other, others), _DATE)
        a, b, c, mark = (self._parts[name] for name in ("a", "b", "c", "mark"))
        self.a, self.b, self.c = _month_or_number(a), _month_or_number(b), as_floats(c)
        named_first, named_second = (~as_mask(pc.utf8_is_digit(part)) for part in (a, b))
        a_digits, b_digits, c_digits = (as_floats(pc.binary_length(part)) for part in (a, b, c))
        self.year_first = ((a_digits == 4) | (year_first & (self.c < 100))) & ~named_first
        self.year_first |= as_mask(pc.equal(mark, "年"))
        self.named_first, self.dotted = named_first, as_mask(pc.starts_with(mark, "."))
        #: Cells whose spelling does not say whether the day or the month comes first.
        self.open = ~(self.year_first | named_first | named_second)
        # 1.2.10 is a version, 1-2-3 a position and 10 11 12 a list.
        padded = (a_digits == 2) & (b_digits == 2)
        short = (c_digits == 2) & (padded | ~self.open | as_mask(pc.equal(mark, "/")))
        self.spelt = np.where(self.year_first, c_digits <= 2, (c_digits == 4) | short)
        self.spelt &= ~(self.open & as_mask(pc.equal(mark, " ")))
        self.open &= self.spelt

    def _number(self, name: str) -> NDArray[np.float64]:
        part = pc.replace_substring(pc.replace_substring(self._parts[name], ":", "."), ",", ".")
        return np.nan_to_num(as_floats(part))

    def showing(self, *, day_first: bool) -> NDArray[np.bool_]:
        """The cells that are dates in this order only."""
        day, month = (self.a, self.b) if day_first else (self.b, self.a)
        shows = np.asarray(self.open & (day > 12) & (day <= 31) & (month >= 1) & (month <= 12))
        return shows if day_first else shows & ~(self.dotted & (self.c < 100))  # 10.15.30: a time

    def times(self, *, day_first: bool) -> Times:
        """The cells as times, with NaT for those that are no date in this order."""
        month_first = self.named_first | (self.open & (not day_first))
        year = np.where(self.year_first, self.a, self.c)
        year = year + np.select([year < 69, year < 100], [2000, 1900])
        month = np.where(month_first, self.a, self.b)
        day = np.select([self.year_first, month_first], [self.c, self.b], self.a)
        valid = self.spelt & (month >= 1) & (month <= 12) & (year >= YEARS[0]) & (year < YEARS[1])
        months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype("int64").view("M8[M]")
        days = months + np.where(valid, day - 1, 0).astype("int64").view("m8[D]")
        return np.where(valid & (days.astype("M8[M]") == months), days + self._clock, NO_TIME)

    @cached_property
    def _clock(self) -> NDArray[np.timedelta64]:
        """The time of day in UTC, or NaT if there is no such time."""
        hour, minute, second = (self._number(name) for name in ("hour", "minute", "second"))
        valid = (hour <= 24) & (minute < 60) & (second < 61)
        hour = hours_of_day(hour, self._parts["half"])
        which = pc.index_in(self._parts["zone_name"], pa.array(_ZONES.keys(), TEXT))
        named = np.nan_to_num(as_floats(pa.array(_ZONES.values()).take(which)))
        zone = np.where(as_mask(self._parts["zone"].is_valid()), self._number("zone"), named)
        minute = minute - 60 * zone - np.copysign(self._number("zone_minute"), zone)
        seconds = np.where(valid, 3600 * hour + 60 * minute + second, np.nan)
        return np.asarray(np.rint(seconds * 1e6), "m8[us]")
