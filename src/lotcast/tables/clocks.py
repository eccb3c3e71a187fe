"""Joining a column of dates with the column that holds their time of day."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lotcast.core.arrays import Array
from lotcast.core.column_names import name_words
from lotcast.tables.arrays import as_floats, as_text, from_series, is_text
from lotcast.tables.cells import to_dates
from lotcast.tables.keys import match_column
from lotcast.tables.options import ReadOptions
from lotcast.tables.units import DURATION, read_durations

_TIME = re.compile(r"time(stamp| of day)?|(uhr)?zeit|heure|h?ora|tijd|时间|時[刻間]")
_DAY, _JUDGED_ROWS = 86_400, 1_000


def _seconds(values: pd.Series) -> Array:
    if not is_text(cells := from_series(values)):
        return as_floats(cells)
    dotted = r"^(\d\d?)\.(\d\d)\.(\d\d)$"
    return read_durations(pc.replace_substring_regex(as_text(cells), dotted, r"\1:\2:\3"))


def find_clocks(
    frame: pd.DataFrame, units: Mapping[str, str], target: str | None
) -> dict[str, str]:
    """Per column of whole days, the column of its times of day.

    That is one with a name like its own (Start date, Start time), or a neighbour that puts the
    rows of each day in order. A cycle time beside a date is neither.
    """
    found, names = {}, list(frame.columns)
    head = frame.head(_JUDGED_ROWS)
    for at in np.flatnonzero([dtype.kind == "M" for dtype in frame.dtypes]).tolist():
        date, days = names[at], head[names[at]]
        if (days > days.dt.normalize()).any():
            continue
        beside = [*names[at + 1 : at + 3], *names[:at][-1:]]
        for name in [*beside, *(name for name in names if units.get(name) == DURATION)]:
            if name == target or not (units.get(name) == DURATION or frame[name].dtype == "str"):
                continue
            seconds = pd.Series(_seconds(head[name])).dropna()
            if 2 * len(seconds) <= len(head) or not seconds.between(0, _DAY).all():
                continue
            rest, has_time = _TIME.subn("", name_words(re.sub(r"[(\[].*", "", name)))
            is_named = has_time and all(word in name_words(date) for word in rest.split())
            steps = np.sign(seconds.diff()[days.diff()[seconds.index].dt.days == 0])
            if is_named or (name in beside and abs(steps.sum()) >= max(10, 0.9 * len(steps))):
                found[date] = name
                break
    return found


def add_clocks(frame: pd.DataFrame, clocks: Mapping[str, str]) -> pd.DataFrame:
    """The frame with each date that is still at midnight moved to its time of day."""
    for date, clock in clocks.items():
        name = match_column(clock, frame.columns)
        if name and date in frame and frame[date].dtype.kind == "M":
            times = to_dates(frame[date], ReadOptions())
            seconds = np.nan_to_num(_seconds(frame[name])) * (times.view(int) % (_DAY * 10**6) == 0)
            frame = frame.assign(**{date: times + np.rint(seconds * 1e6).astype("m8[us]")})
    return frame
