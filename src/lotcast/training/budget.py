"""The wall-time ceiling of one command."""

import time
from dataclasses import dataclass

#: Saving, registering, the gate and shutting down.
_CLOSING_SECONDS = 1.6
_CLOSING_SHARE = 0.01
#: Intervals and the monitoring reference look at every column.
_CLOSING_SECONDS_PER_COLUMN = 4e-4


def default_seconds(rows: int, features: int) -> float:
    cells = rows * features
    return 30 if cells <= 1e5 else 60 if cells <= 1e6 else 120 if cells <= 2e7 else 300


@dataclass(frozen=True)
class Budget:
    seconds: float
    #: When the command began, on the clock of `time.monotonic`.
    started: float
    columns: int = 0

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    @property
    def left_for_fits(self) -> float:
        closing = _CLOSING_SECONDS + _CLOSING_SECONDS_PER_COLUMN * self.columns
        return self.left - closing - _CLOSING_SHARE * self.seconds
