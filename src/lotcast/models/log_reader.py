"""Turn a table's rows into the log that a history follows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.history.log import Log
from lotcast.models.column_lists import named_column
from lotcast.models.preprocessing import NumberColumn, Preprocessor
from lotcast.models.target import Target
from lotcast.storage import stored
from lotcast.tables import Kind, ReadOptions, to_numbers
from lotcast.traces.layout import as_times


def column_times(
    frame: pd.DataFrame, name: str, has_dates: bool, conventions: ReadOptions
) -> Array:
    """Seconds since 1970, or the column's own numbers. NaN where a row has no time."""
    if (values := named_column(frame, name)) is None:
        raise UserError(f"The rows lack {name!r}, which gives their time. Add the column.")
    return as_times(values, has_dates, conventions)


@stored("log reader")
@dataclass(frozen=True)
class LogReader:
    """Which columns hold the time, the readings and the results."""

    time: str
    #: Whether the time column holds dates, or else plain numbers.
    has_dates: bool
    #: Of number columns alone.
    sensors: Preprocessor
    #: None if no result is used.
    target: Target | None
    late: list[NumberColumn]

    @property
    def signal_names(self) -> list[str]:
        """The sensors, and then the late measurements, which act only from earlier rows."""
        sensors = [column.name for column in self.sensors.numbers]
        return sensors + [f"earlier {column.name}" for column in self.late]

    @property
    def results(self) -> dict[str, Kind]:
        """The columns that arrive late, and that a table may therefore lack."""
        if self.target is None:
            return {}
        late: dict[str, Kind] = {column.name: "number" for column in self.late}
        return late | {self.target.name: "text" if self.target.classes else "number"}

    def read(self, frame: pd.DataFrame, conventions: ReadOptions) -> Log:
        """The frame's rows, in the frame's order."""
        times = column_times(frame, self.time, self.has_dates, conventions)
        results = np.full((len(frame), 1 + len(self.late)), np.nan)
        if self.target and (labels := named_column(frame, self.target.name)) is not None:
            results[:, 0] = self.target.encode(labels, conventions)
        for position, column in enumerate(self.late, 1):
            if (values := named_column(frame, column.name)) is not None:
                results[:, position] = to_numbers(values, conventions) - column.offset
        return Log(times, self.sensors.transform(frame, conventions), results)
