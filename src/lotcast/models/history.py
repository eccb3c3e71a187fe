"""A model's memory of the plant: it adds to each row what the rows before it tell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Matrix, Predictions, Rows
from lotcast.history.durations import format_duration
from lotcast.history.filters import Filters
from lotcast.history.forecaster import Forecaster
from lotcast.history.log import Log
from lotcast.history.offset import Offset
from lotcast.history.track import State, Track
from lotcast.models.log_reader import LogReader
from lotcast.models.preprocessing import DerivedColumn, Preprocessor
from lotcast.models.segments import rows_by_segment
from lotcast.storage import stored
from lotcast.tables import ReadOptions

#: By segment.
Tracks = dict[str, Track]
#: Spread over all classes, since a baseline that is ever certain has no finite loss.
_DOUBT = 0.01


@stored("delay")
@dataclass(frozen=True)
class Delay:
    """How a sensor reaches the result. Times are in seconds, or in the time column's unit."""

    sensor: str
    dead_time: float
    smoothing: float


@stored("history")
@dataclass(frozen=True)
class History:
    """Derives columns from earlier rows. Training and every way of predicting go through it."""

    reader: LogReader
    segments: list[str]
    filters: Filters
    #: With a lab delay.
    forecaster: Forecaster | None
    #: The strongest term of each sensor that has one.
    delays: list[Delay]
    #: How far back a row may arrive and still be worked in.
    reach: float
    #: The end of the training rows.
    tracks: Tracks
    #: The segments that training had.
    known: list[str]
    #: Per known segment and then for any other, how its forecast answered to the regressors.
    slopes: Array | None = None
    #: The last features of the newest training row: what earlier results told.
    latest: Array | None = None

    @cached_property
    def columns(self) -> list[DerivedColumn]:
        """The terms and, with a lab delay, the segment's number and the forecaster's outlook."""
        sources = [self.reader.signal_names[signal] for signal in self.filters.signals]
        if self.forecaster and self.reader.target:
            sources += [f"earlier {self.reader.target.name}"] * (1 + self.forecaster.width)
        return [DerivedColumn(f"{name} (history {at})", name) for at, name in enumerate(sources)]

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index([column.name for column in self.columns])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {segment: number for number, segment in enumerate(self.known)}

    @cached_property
    def _resumed(self) -> Tracks:
        return {}

    def offset(self, preprocessor: Preprocessor) -> Offset | None:
        """The forecast's place among the features that `preprocessor` makes."""
        if self.forecaster is None or self.slopes is None:
            return None
        first = len(preprocessor.sources) - len(self.columns)
        sensors = [
            preprocessor.sources.index(sensor.name) for sensor in self.reader.sensors.numbers
        ]
        places = np.r_[sensors, first + np.arange(len(self.filters.signals))].astype(np.intp)
        forecaster, regressors = self.forecaster, self.forecaster.regressors
        return Offset(
            len(preprocessor.sources) - forecaster.width,
            replace(regressors, columns=places[regressors.columns]),
            self.slopes,
            float(forecaster.centres[0]),
            float(forecaster.spreads[0]),
        )

    def describe(self, delay: Delay) -> str:
        """When a sensor acts, in words."""
        dead_time, smoothing = (
            format_duration(span, self.reader.has_dates)
            for span in (delay.dead_time, delay.smoothing)
        )
        when = f"after {dead_time}" if delay.dead_time else "at once"
        return when + (f", smoothed over {smoothing}" if delay.smoothing else "")

    def with_timing(self, source: str, direction: str) -> str:
        """A driver's direction in words, with when it acts."""
        if source not in self.reader.sensors.kinds and source in {c.source for c in self.columns}:
            return "What earlier results show beyond the sensors, such as a drift"
        delay = next((delay for delay in self.delays if delay.sensor == source), None)
        return f"{direction} ({self.describe(delay)})" if delay and direction else direction

    def baselines(self, frame: pd.DataFrame) -> list[Predictions]:
        """The last result and its moving averages as predictions, for rows that `extend` gave."""
        if self.forecaster is None:
            return []
        outlook = frame[self._names[-self.forecaster.width :]].to_numpy(float)
        averages, classes = self.forecaster.averages(outlook), self.forecaster.classes
        if not classes:
            return averages
        shares = [np.hstack([1 - part, part]) if classes == 2 else part for part in averages]
        return [(1 - _DOUBT) * part.clip(0, 1) + _DOUBT / classes for part in shares]

    def preprocessor(self, own: Preprocessor) -> Preprocessor:
        """The preprocessor with the derived columns, reading each sensor as the history does."""
        sensors = {sensor.name: sensor for sensor in self.reader.sensors.numbers}
        numbers = [sensors.get(number.name, number) for number in own.numbers]
        return replace(own, numbers=numbers, derived=self.columns)

    def extend(
        self,
        frame: pd.DataFrame,
        conventions: ReadOptions,
        wanted: Array | None = None,
        tracks: Tracks | None = None,
        on_added: Callable[[str, Log], None] = lambda segment, log: None,
    ) -> pd.DataFrame:
        """The rows with their derived columns, and with short gaps in their readings filled.

        Rows that follow the training rows carry on from them. Earlier ones start afresh.

        Args:
            frame: Rows in any order, with columns spelt as in training.
            conventions: How they write numbers and dates.
            wanted: Which rows to return. Default: all.
            tracks: Carry on from these where they have the segment, and add the rows to them.
            on_added: Is told of each segment's rows that `tracks` gained.
        """
        log, sensors = self.reader.read(frame, conventions), len(self.reader.sensors.numbers)
        wanted = np.ones(len(frame), bool) if wanted is None else wanted
        places = wanted.cumsum() - 1
        columns = np.empty((np.count_nonzero(wanted), sensors + len(self.columns)), np.float32)

        def follow(track: Track, rows: Rows, part: Log) -> Track:
            track, derived = self.extended(track, part, wanted[rows])
            columns[places[rows[wanted[rows]]]] = derived
            return track

        for segment, rows in rows_by_segment(frame, self.segments).items():
            track, times = self.track(segment, tracks or {}), log.times[rows]
            if len(later := rows[times > track.states[0].time]):
                part = log if len(later) == len(log) else log.take(later)
                track = follow(track, later, part)
                if tracks is not None:
                    on_added(segment, part)
                    tracks[segment] = track
            if wanted[earlier := np.setdiff1d(rows[~np.isnan(times)], later, True)].any():
                follow(self._blank(), earlier, log.take(earlier))
            if wanted[undated := rows[np.isnan(times)]].any():
                # With one stamp, none of them sees another.
                part = log.take(undated)
                follow(
                    self._blank(), undated, Log(np.zeros(len(part)), part.readings, part.results)
                )
            if self.forecaster:
                number = self._numbers.get(segment, len(self.known))
                columns[places[rows[wanted[rows]]], -self.forecaster.width - 1] = number

        readings = log.readings
        if len(columns) < len(frame):
            frame, readings = frame[wanted], readings[wanted]
        frame = self._filled(frame, readings, columns[:, :sensors])
        derived = pd.DataFrame(columns[:, sensors:], frame.index, self._names, copy=False)
        return pd.concat([frame, derived], axis=1)

    def track(self, segment: str, tracks: Tracks) -> Track:
        """The segment's track among `tracks`, or else as training left it."""
        if segment in tracks:
            return tracks[segment].resumed(self._advance)
        if segment not in self.tracks:
            return self._blank()
        if segment not in self._resumed:
            self._resumed[segment] = self.tracks[segment].resumed(self._advance)
        return self._resumed[segment]

    def extended(self, track: Track, new: Log, wanted: Array) -> tuple[Track, Matrix]:
        """`Track.extended` by this history's rules."""
        return track.extended(new, wanted, self._advance, self.reach)

    def _blank(self) -> Track:
        forecast = self.forecaster.start() if self.forecaster else None
        return Track([State(-np.inf, self.filters.start(), forecast)], [])

    def _filled(self, frame: pd.DataFrame, readings: Matrix, held: Matrix) -> pd.DataFrame:
        is_held = np.isnan(readings) & ~np.isnan(held)
        if not len(filled := np.flatnonzero(is_held.any(axis=0))):
            return frame
        sensors = [self.reader.sensors.numbers[at] for at in filled]
        values = np.where(is_held, held, readings)[:, filled] + [s.offset for s in sensors]
        names = [sensor.name for sensor in sensors]
        return pd.concat(
            [frame.drop(columns=names), pd.DataFrame(values, frame.index, names)], axis=1
        )

    def _advance(self, state: State, log: Log) -> tuple[State, Matrix]:
        filters, readings, terms = self.filters.advance(state.filters, log)
        columns, forecast = np.hstack([readings, terms]), None
        if self.forecaster and state.forecast:
            forecast, outlook = self.forecaster.advance(
                state.forecast, log.times, log.results[:, 0], columns
            )
            columns = np.hstack([columns, np.zeros((len(log), 1)), outlook], dtype=np.float32)
        return State(float(log.times[-1]), filters, forecast), columns
