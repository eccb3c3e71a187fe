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
    #: A hash of all that is known at once about a row, to recognise it when it is sent again.
    keys: Array
    readings: Matrix
    #: The target, as a value or a class's position, and then the late measurements.
    results: Array

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Rows | slice) -> "Log":
        """The rows at these positions."""
        return Log(self.times[rows], self.keys[rows], self.readings[rows], self.results[rows])

    @staticmethod
    def join(logs: "list[Log]") -> "Log":
        """One log after the other."""
        if len(logs) == 1:
            return logs[0]
        parts = ((log.times, log.keys, log.readings, log.results) for log in logs)
        return Log(*map(np.concatenate, zip(*parts, strict=True)))


def row_hashes(values: Array) -> Array:
    """A hash per row of a float32 matrix."""
    bits = np.where(np.isnan(values), np.float32(np.inf), values + np.float32(0)).view(np.uint32)
    factors: Array = np.cumprod(np.full(values.shape[1], _MIXER))
    return np.asarray(np.einsum("ij,j->i", bits, factors))


def merge(logs: list[Log], new: Log) -> tuple[Log, Rows]:
    """All rows in time order, and where each new row went.

    A row that is sent again replaces the earlier copy, and keeps its results unless it has its own.
    A row of results alone joins the row of readings with its stamp, if there is just one.
    """
    rows = Log.join([*logs, new])
    is_new = np.arange(len(rows)) >= len(rows) - len(new)
    if (np.diff(rows.times) > 0).all():
        return rows, np.flatnonzero(is_new)
    is_bare = np.asarray(np.isnan(rows.readings).all(axis=1)) & bool(rows.readings.shape[1])
    # Ties go by content, so that the order of arrival changes not even the rounding.
    order = np.lexsort((*rows.results.T, is_new, rows.keys, is_bare, rows.times))
    times, keys, is_new, is_bare = (
        part[order] for part in (rows.times, rows.keys, is_new, is_bare)
    )
    results, home = rows.results[order], np.arange(len(rows))

    new_instant = np.r_[True, times[1:] != times[:-1]]
    new_content = new_instant | np.r_[True, keys[1:] != keys[:-1]]
    last_copy = np.flatnonzero(np.r_[new_content[1:], True])[new_content.cumsum() - 1]
    replaced = np.flatnonzero(~is_new & is_new[last_copy])
    home[replaced] = heirs = last_copy[replaced]
    results[heirs] = np.where(np.isnan(results[heirs]), results[replaced], results[heirs])

    instant, stays = new_instant.cumsum() - 1, home == np.arange(len(rows))
    hosts = np.flatnonzero(stays & ~is_bare)
    is_alone = np.bincount(instant[hosts], minlength=len(rows)) == 1
    guests = np.flatnonzero(stays & is_bare & is_alone[instant])
    home[guests] = heirs = hosts[np.searchsorted(instant[hosts], instant[guests])]
    results[heirs] = np.where(np.isnan(results[guests]), results[heirs], results[guests])

    stays = home == np.arange(len(rows))
    places = np.empty(len(rows), np.intp)
    places[order] = (stays.cumsum() - 1)[home]
    merged = Log(times[stays], keys[stays], rows.readings[order[stays]], results[stays])
    return merged, places[len(rows) - len(new) :]
