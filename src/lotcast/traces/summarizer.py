"""Turn one source of traces into columns of the results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError, counted, listing
from lotcast.storage import stored
from lotcast.tables import Kind, ReadOptions, Source, describe_source, is_url
from lotcast.tables.locations import is_pattern
from lotcast.traces.join import Cells, Join
from lotcast.traces.layout import Layout
from lotcast.traces.readings import Readings
from lotcast.traces.statistics import STATISTICS, measure
from lotcast.traces.steps import LabelledSteps, Steps
from lotcast.traces.store import Store

#: What a trace has apart from its channels, and the first value of a channel of text.
START, DURATION, LABEL = "start", "duration", "label"
_PLACES = {name: place for place, name in enumerate(STATISTICS)}

#: Calls a function with a fixed argument and each item, and gives the results in order.
Mapper = Callable[[Callable[[Any, Any], Any], Any, Iterable[Any]], Iterable[Any]]


def map_here(
    function: Callable[[Any, Any], Any], fixed: Any, items: Iterable[Any]
) -> Iterator[Any]:
    """The `Mapper` that works in this process."""
    return (function(fixed, item) for item in items)


@stored("trace summary")
@dataclass(frozen=True)
class Summary:
    """One column that traces add to the results."""

    name: str
    #: One of `STATISTICS` or `LABEL` with a channel, and `START` or `DURATION` without.
    statistic: str
    channel: str | None = None
    #: 0 for the whole trace, or else the step's number.
    scope: int = 0

    @property
    def is_statistic(self) -> bool:
        """Whether it is neither the start nor a channel that stands under its own name."""
        return self.statistic not in (START, LABEL) and self.name != self.channel


@stored("trace summarizer")
@dataclass(frozen=True)
class Summarizer:
    """How one source of traces is read, joined, cut into steps and summarised."""

    #: Tells it from the model's other sources. Empty if there are none.
    name: str
    layout: Layout
    join: Join
    steps: Steps
    summaries: list[Summary]

    @cached_property
    def names(self) -> list[str]:
        """The columns that it adds."""
        return [summary.name for summary in self.summaries]

    @property
    def joining_kinds(self) -> dict[str, Kind]:
        """The columns that join a result to its traces."""
        time: Kind = "date" if self.layout.has_dates else "number"
        keys: dict[str, Kind] = dict.fromkeys(self.layout.keys, "text")
        return keys | dict.fromkeys(filter(None, [self.join.start, self.join.end]), time)

    @cached_property
    def by_channel(self) -> dict[str | None, list[Summary]]:
        """The summaries of each channel."""
        grouped: dict[str | None, list[Summary]] = {}
        for summary in self.summaries:
            grouped.setdefault(summary.channel, []).append(summary)
        return grouped

    def summarize(self, readings: Readings) -> dict[str, Array]:
        """Each summary's values for these traces. They are missing for a result without one."""
        steps, count, columns = self.steps.of(readings), len(self.steps.names), {}
        for channel, summaries in self.by_channel.items():
            if channel is None:
                durations = _durations(readings, steps, count)
                for summary in summaries:
                    is_start = summary.statistic == START
                    columns[summary.name] = (
                        readings.ends[0] if is_start else durations[summary.scope]
                    )
            elif summaries[0].statistic == LABEL:
                columns[summaries[0].name] = _first_labels(readings, channel)
            else:
                rows, values = readings.channel(channel)
                starts = np.searchsorted(rows, readings.starts)
                measured = measure(readings.times[rows], values, steps[rows], starts, count)
                for summary in summaries:
                    columns[summary.name] = measured[:, summary.scope, _PLACES[summary.statistic]]
        return columns

    def table(self, store: Store, mapper: Mapper = map_here) -> pd.DataFrame:
        """The summaries of every result that the store was filled for."""
        count, partitions = len(store.cells.low), list(store.partitions())
        columns = {
            s.name: np.empty(count, object if s.statistic == LABEL else float)
            for s in self.summaries
        }
        parts = mapper(Summarizer.summarize, self, map(store.fetch, partitions))
        for part, results in zip(parts, partitions, strict=True):
            for name, values in part.items():
                columns[name][results] = values
        for summary in self.summaries:
            if summary.statistic == START and self.layout.has_dates:
                columns[summary.name] = np.round(columns[summary.name] * 1e6).astype("M8[us]")
        return pd.DataFrame(columns, copy=False)

    def apply(
        self,
        results: pd.DataFrame,
        conventions: ReadOptions,
        source: Source,
        options: ReadOptions,
        mapper: Mapper = map_here,
    ) -> tuple[pd.DataFrame, list[str]]:
        """The summaries for new results, and notes on whatever did not match."""
        cells = Cells(results, self.layout, self.join, conventions)
        with filled_store(self.layout, cells, source, options) as store:
            self._check_channels(store, describe_source(source))
            is_complete = store.sizes.all() and not cells.strangers
            notes = store.notes if is_complete else [*store.notes, describe_matches(store, source)]
            return self.table(store, mapper).set_axis(results.index), notes

    def _check_channels(self, store: Store, source: str) -> None:
        # A channel that the recipe lists as late or ignored keeps its own name.
        used = {s.channel for s in self.summaries if s.name != s.channel}
        if isinstance(self.steps, LabelledSteps):
            used.add(self.steps.channel)
        own = (*self.layout.numbers, *self.layout.texts)
        if absent := [name for name in own if name in used and name not in store.seen]:
            raise UserError(
                f"The traces in {source} lack {listing(absent)}, which the model needs. "
                "Add or rename the columns."
            )


@contextmanager
def filled_store(
    layout: Layout, cells: Cells, source: Source, options: ReadOptions
) -> Iterator[Store]:
    """The source's readings for those cells, until the block ends."""
    with closing(Store(layout, cells)) as store:
        store.read(source, options)
        yield store


def describe_matches(store: Store, source: Source) -> str:
    """How many results found a trace, and how many traces a result."""
    sizes, cells = store.sizes, store.cells
    found = f"{np.count_nonzero(sizes):,} of {counted(len(sizes), 'result')} found a trace"
    if cells.is_by_time:
        reverse = f"{store.rows_kept:,} of its {counted(store.rows_read, 'row')} found a result"
    else:
        matched, left = len(np.unique(cells.low[sizes > 0])), list(cells.strangers.values())
        reverse = f"{matched:,} of its {counted(matched + len(left), 'trace')} found a result"
        reverse += f" (not {listing(left, 3)})" if left else ""
    return f"{found} in {describe_source(source)}, and {reverse}."


def _durations(readings: Readings, steps: Array, count: int) -> Array:
    """Of the whole trace and of each step, by traces. A step lasts until the next one starts."""
    counts = (np.diff(readings.traces) == 0) & (steps[:-1] >= 0)
    places = (steps * len(readings) + readings.traces)[:-1][counts]
    sums = np.bincount(places, np.diff(readings.times)[counts], count * len(readings))
    whole = np.ptp(readings.ends, axis=0)
    return np.vstack([whole, np.where(np.isnan(whole), np.nan, sums.reshape(count, -1))])


def _first_labels(readings: Readings, channel: str) -> Array:
    rows, codes = readings.channel(channel, is_text=True)
    traces, first = np.unique(readings.traces[rows], return_index=True)
    labels = np.full(len(readings), None)
    labels[traces] = [readings.words[int(code)] for code in codes[first]]
    return labels


def source_name(source: Source) -> str:
    """The name of a file or folder without its endings, or nothing for any other source."""
    is_path = not (isinstance(source, pd.DataFrame) or is_url(source) or is_pattern(Path(source)))
    return Path(str(source)).name.split(".")[0] if is_path else ""
