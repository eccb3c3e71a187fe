"""One segment's rows in time order, and how newly arrived rows join them."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.storage import stored

#: Odd, so that multiplying by it loses nothing.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@stored("log")
@dataclass(frozen=True)
class Log:
    """Rows as a plant records them. NaN is a value that is missing, or not known yet."""

    times: Array
    readings: Matrix
    #: The target, as a value or a class's position, and then the late measurements.
    results: Array

    def __len__(self) -> int:
        return len(self.times)

    @property
    def is_result_alone(self) -> Array:
        """Per row, whether it has none of the readings that other rows may have."""
        return np.asarray(np.isnan(self.readings).all(axis=1)) & bool(self.readings.shape[1])

    @property
    def signals(self) -> Matrix:
        """The readings, and then the late measurements."""
        if self.results.shape[1] == 1:
            return self.readings
        return np.hstack([self.readings, self.results[:, 1:]], dtype=np.float32)

    def take(self, rows: Rows | slice) -> "Log":
        """The rows at these positions."""
        return Log(self.times[rows], self.readings[rows], self.results[rows])

    @staticmethod
    def join(logs: "list[Log]") -> "Log":
        """One log after the other."""
        if len(logs) == 1:
            return logs[0]
        parts = ((log.times, log.readings, log.results) for log in logs)
        return Log(*map(np.concatenate, zip(*parts, strict=True)))


def _hashes(values: Matrix) -> Array:
    bits = np.where(np.isnan(values), np.float32(np.inf), values + np.float32(0)).view(np.uint32)
    factors: Array = np.cumprod(np.full(values.shape[1], _MIXER))
    return np.asarray(np.einsum("ij,j->i", bits, factors))


def merge(rows: Log, arrivals: Array | None = None) -> tuple[Log, Rows]:
    """The rows in time order, and where each went. `arrivals` numbers the batches they came in.

    A row that is sent again replaces the earlier copy, and keeps its results unless it has its own.
    A row of results alone joins the row of readings with its stamp, if there is just one.
    """
    places = np.arange(len(rows))
    if (np.diff(rows.times) > 0).all():
        return rows, places
    keys, is_bare = _hashes(rows.readings), rows.is_result_alone
    arrivals = np.zeros(len(rows)) if arrivals is None else arrivals
    # Ties go by content, so that the order of the rows changes not even the rounding.
    order = np.lexsort((*rows.results.T, arrivals, keys, is_bare, rows.times))
    times, keys, arrivals, is_bare = rows.times[order], keys[order], arrivals[order], is_bare[order]
    results, home = rows.results[order], places.copy()

    new_instant = np.r_[True, times[1:] != times[:-1]]
    new_content = new_instant | np.r_[True, keys[1:] != keys[:-1]]
    last_copy = np.flatnonzero(np.r_[new_content[1:], True])[new_content.cumsum() - 1]
    is_replaced = arrivals < arrivals[last_copy]
    home[is_replaced] = last_copy[is_replaced]

    instant = new_instant.cumsum() - 1
    hosts = np.flatnonzero(~is_replaced & ~is_bare)
    is_guest = is_bare & (np.bincount(instant[hosts], minlength=len(rows)) == 1)[instant]
    home[is_guest] = hosts[np.searchsorted(instant[hosts], instant[is_guest])]

    stays, by_arrival = home == places, np.argsort(arrivals, kind="stable")
    for column in results.T:
        known = by_arrival[~np.isnan(column[by_arrival])]
        column[home[known]] = column[known]
    places[order] = (stays.cumsum() - 1)[home]
    return Log(times[stays], rows.readings[order[stays]], results[stays]), places
