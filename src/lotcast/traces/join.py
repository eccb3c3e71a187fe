"""Which readings belong to which result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.storage import stored
from lotcast.tables import ReadOptions, match_column
from lotcast.tables.ids import id_keys, shown_id
from lotcast.traces.layout import Layout, as_times

_EXAMPLES = 3


@stored("trace join")
@dataclass(frozen=True)
class Join:
    """A result gets the readings that share its keys and, given an `end`, lie in its span."""

    #: How far the keys' letter case and leading zeros are ignored: see `id_keys`.
    leniency: int
    #: Columns of the results. A span includes both.
    start: str | None = None
    end: str | None = None
    #: Without a `start`: how far the span reaches back from its end, that instant excluded.
    window: float = 0.0


class Cells:
    """Sorts readings into numbered cells, so that each result's are those from `low` to `high`.

    A cell is one key or, in a join by time, the stretch between two ends of that key's spans.
    So a reading is stored once, however many spans overlap on it.
    """

    def __init__(
        self, results: pd.DataFrame, layout: Layout, join: Join, conventions: ReadOptions
    ) -> None:
        self._columns, self._leniency = layout.keys, join.leniency
        named = {name: _column(results, name) for name in layout.keys}
        codes, keys = id_keys(pd.DataFrame(named, results.index), layout.keys, join.leniency)
        groups, self._keys = pd.factorize(keys)
        groups = groups[codes]
        #: The readings' keys that no result has. The first few also as they are written.
        self.strangers: dict[str, str] = {}
        self._instants: Array | None = None
        self.is_by_time = join.end is not None
        if join.end is None:
            self.count, self.low, self.high = len(self._keys), groups.clip(0), groups + 1
            return
        ends = as_times(_column(results, join.end), layout.has_dates, conventions)
        starts = np.nextafter(ends - join.window, np.inf)
        if join.start is not None:
            starts = as_times(_column(results, join.start), layout.has_dates, conventions)
        has_span = (groups >= 0) & (starts <= ends)
        limits = np.stack([starts, np.nextafter(ends, np.inf)])[:, has_span]
        self._instants = np.unique(limits)
        places = self._places(groups[has_span], limits)
        self._borders = np.unique(places)
        self.count = len(self._borders)
        self.low, self.high = np.zeros((2, len(results)), np.intp)
        self.low[has_span], self.high[has_span] = np.searchsorted(self._borders, places)
        opened, closed = (np.bincount(c, minlength=self.count + 1) for c in (self.low, self.high))
        self._is_wanted = np.cumsum(opened - closed) > 0

    def _places(self, groups: Array, times: Array) -> Array:
        """Whole numbers that order by key, and then by time."""
        assert self._instants is not None
        ranks = np.searchsorted(self._instants, times, side="right")
        return np.asarray(groups * (len(self._instants) + 1) + ranks)

    def of(self, readings: pd.DataFrame, times: Array) -> Array:
        """Each reading's cell, or -1 if no result wants it."""
        codes, keys = id_keys(readings, self._columns, self._leniency)
        groups = self._keys.get_indexer(keys)
        for code in np.flatnonzero((groups < 0) & keys.notna()).tolist():
            is_shown = len(self.strangers) < _EXAMPLES
            shown = (
                shown_id(readings, self._columns, int((codes == code).argmax())) if is_shown else ""
            )
            self.strangers.setdefault(keys[code], shown)
        cells = np.where(np.isnan(times), -1, groups[codes])
        if self._instants is None:
            return cells
        cells = np.searchsorted(self._borders, self._places(cells, times), side="right") - 1
        return np.where(self._is_wanted[cells], cells, -1)


def _column(results: pd.DataFrame, name: str) -> pd.Series:
    if (found := match_column(name, [c for c in results.columns if isinstance(c, str)])) is None:
        raise UserError(f"The rows lack {name!r}, which joins them to their traces. Add it.")
    return results[found]
