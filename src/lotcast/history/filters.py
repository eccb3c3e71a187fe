"""Each sensor as it was a while ago, and smoothed: dead time followed by a first-order lag."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.history.log import Log
from lotcast.storage import stored


@stored("filter state")
@dataclass(frozen=True)
class FilterState:
    """The moving averages now, and as far back as the longest delay reaches."""

    averages: Array
    times: Array
    earlier: Matrix


def blank_averages(count: int) -> Array:
    """The state of `kernels.smooth` before any row."""
    return np.repeat([[0.0], [0.0], [-np.inf], [-np.inf]], max(count, 1), axis=1)


def smoothed(
    times: Array, values: Matrix, constants: Array, holds: Array, averages: Array
) -> tuple[Matrix, Matrix]:
    """`kernels.smooth` with its two outputs. `averages` moves on to the last row."""
    from lotcast.history.kernels import smooth

    own, pooled = np.empty((2, *values.shape), np.float32)
    times, values = np.require(times, float, ["C", "W"]), np.require(values, np.float32, ["C", "W"])
    smooth(times, values, constants, holds, averages, own, pooled)
    return own, pooled


@stored("filters")
@dataclass(frozen=True)
class Filters:
    """Turns a log into each sensor's current reading, and into terms: delayed, smoothed signals."""

    #: Per signal, the range that it is cut to. A spike would linger in an average.
    low: Array
    high: Array
    #: Per sensor, how long its last reading stands in for a missing one.
    holds: Array
    #: Per term: its signal, dead time, time constant, and how long its last value stands.
    signals: Array
    delays: Array
    constants: Array
    term_holds: Array

    @cached_property
    def _bank(self) -> tuple[Array, Array, Array]:
        sensors = len(self.holds)
        return (
            np.r_[np.arange(sensors), self.signals].astype(np.intp),
            np.r_[np.zeros(sensors), self.constants],
            np.r_[self.holds, self.term_holds],
        )

    def start(self) -> FilterState:
        """The state before any row."""
        earlier = np.empty((0, len(self.signals)), np.float32)
        return FilterState(blank_averages(len(self._bank[0])), np.empty(0), earlier)

    def advance(self, state: FilterState, log: Log) -> tuple[FilterState, Matrix, Matrix]:
        """The state after the log's rows, and their current readings and terms.

        A row sees its own readings and those of earlier rows, but none of its equals in time.
        """
        (signals, constants, holds), sensors = self._bank, len(self.holds)
        values, averages = log.signals.clip(self.low, self.high)[:, signals], state.averages.copy()
        own, pooled = smoothed(log.times, values, constants, holds, averages)
        times = np.concatenate([state.times, log.times])
        earlier = np.concatenate([state.earlier, pooled[:, sensors:]])
        last_earlier = np.searchsorted(times, log.times) - 1
        found = np.searchsorted(times, log.times - self.delays[:, None], "right") - 1
        found = np.minimum(found, last_earlier).T
        is_sensor = self.signals < sensors
        # Where the log does not reach back far enough, a sensor's present is the best guess.
        present = np.where(is_sensor, own[:, sensors:], np.nan)
        is_present = (found < 0) | (is_sensor & (self.delays == 0))
        terms = np.where(is_present, present, earlier[found, np.arange(len(self.signals))])
        reach = np.searchsorted(times, times[-1] - self.delays.max(initial=0), "right") - 1
        kept = slice(max(reach, 0), None)
        after = FilterState(averages, times[kept].copy(), earlier[kept].copy())
        return after, own[:, :sensors], terms
