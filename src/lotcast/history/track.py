"""A segment's recent rows with the states between them, so that a late row can be worked in."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.history.filters import FilterState
from lotcast.history.forecaster import ForecastState
from lotcast.history.log import Log, merge
from lotcast.storage import stored

_BLOCK_ROWS = 16_384
#: A track reaches back from its row this far from the end, so that stray dates cannot empty it.
_STRAY_ROWS = 50


@stored("history state")
@dataclass(frozen=True)
class State:
    """All that the rows up to some time leave behind."""

    time: float
    filters: FilterState
    forecast: ForecastState | None


#: Takes a state over some rows, and gives the next state and the rows' derived columns.
Advance = Callable[[State, Log], tuple[State, Matrix]]


@stored("track")
@dataclass(frozen=True)
class Track:
    """Stretches of rows, each with the state before it. The last state may be left out."""

    states: list[State]
    logs: list[Log]

    def compact(self) -> "Track":
        """The same track with one state, which is small to store."""
        return Track(self.states[:1], [Log.join(self.logs)] if self.logs else [])

    def resumed(self, advance: Advance) -> "Track":
        """The same track with its last state."""
        if len(self.states) > len(self.logs):
            return self
        return Track([*self.states, advance(self.states[-1], self.logs[-1])[0]], self.logs)

    def extended(
        self, new: Log, wanted: Array, advance: Advance, reach: float
    ) -> tuple["Track", Matrix]:
        """The track with new rows, all later than its first state, and the wanted ones' columns.

        It goes back to the last state before the earliest new row, and works forward from there.
        Afterwards it covers the last `reach` of time, or a little more.
        """
        earliest = new.times.min()
        back = max(at for at, state in enumerate(self.states) if state.time < earliest)
        rows = Log.join([*self.logs[back:], new])
        is_new = np.arange(len(rows)) >= len(rows) - len(new)
        log, places = merge(rows, is_new)
        states, logs, places = self.states[: back + 1], self.logs[:back], places[is_new][wanted]
        ends = np.concatenate([part.times[-_STRAY_ROWS:] for part in [*logs, log]])
        oldest = ends[-_STRAY_ROWS:][0] - reach
        # Rows with one stamp stay together. A cut at the new rows spares the next late one.
        stamps = [earliest, oldest, *log.times[::_BLOCK_ROWS]]
        cuts = np.unique([*np.searchsorted(log.times, stamps), len(log)])
        order, parts = np.argsort(places), []
        for start, end in pairwise(cuts):
            logs.append(log.take(slice(start, end)))
            state, columns = advance(states[-1], logs[-1])
            states.append(state)
            first, last = np.searchsorted(places, [start, end], sorter=order)
            parts.append(columns[places[order[first:last]] - start])
        while states[1].time < oldest:
            del states[0], logs[0]
        # Older stretches are longer, so that there are few states, and recent ones lie close.
        for at in range(len(logs) - 1, 1, -1):
            if len(logs[at - 1]) <= len(logs[at]):
                logs[at - 1 : at + 1] = [Log.join(logs[at - 1 : at + 1])]
                del states[at]
        columns = np.empty((len(places), parts[0].shape[1]), np.float32)
        columns[order] = np.concatenate(parts)
        return Track(states, logs), columns
