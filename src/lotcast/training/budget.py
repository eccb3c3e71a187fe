"""The wall-time ceiling of one command."""

import time
from collections.abc import Callable
from dataclasses import dataclass

#: Saving, registering, the gate and shutting down.
_CLOSING_SECONDS = 1.6
_CLOSING_SHARE = 0.01
#: Intervals and the monitoring reference look at every column.
_CLOSING_SECONDS_PER_COLUMN = 4e-4


def default_seconds(rows: int, features: int) -> float:
    """The budget for a table of this size, if the user gives none."""
    cells = rows * features
    return 30 if cells <= 1e5 else 60 if cells <= 1e6 else 120 if cells <= 2e7 else 300


class Clock:
    """The seconds since a command began. A test can drive it through `now`."""

    def __init__(
        self, started: float | None = None, now: Callable[[], float] = time.monotonic
    ) -> None:
        self._now, self._started = now, now() if started is None else started

    @property
    def elapsed(self) -> float:
        return self._now() - self._started

    def leave_out(self, seconds: float) -> None:
        """Do not count these seconds, which were spent waiting for another run."""
        self._started += seconds


@dataclass(frozen=True)
class Budget:
    """A ceiling in seconds, and how much of it is left."""

    seconds: float
    clock: Clock
    columns: int = 0

    @property
    def left(self) -> float:
        return self.seconds - self.clock.elapsed

    @property
    def left_for_fits(self) -> float:
        """What is left once the time to save and register the model is set aside."""
        closing = _CLOSING_SECONDS + _CLOSING_SECONDS_PER_COLUMN * self.columns
        return self.left - closing - _CLOSING_SHARE * self.seconds
