"""What training keeps of a source of traces once it is summarised."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.tables import Source
from lotcast.traces.store import Store
from lotcast.traces.summarizer import DURATION, LABEL, Summarizer

_PLAIN = ("mean", DURATION)
_POINTS, _MOST_VALUES, _MOST_TRACES = 120, 20_000_000, 2_000


@dataclass(frozen=True)
class Sketches:
    """Some results' traces in a few points each, for the report to draw."""

    #: Their positions in the table.
    rows: Rows
    channels: list[str]
    #: Rows by channels by evenly spaced times.
    curves: Array
    durations: Array


@dataclass(frozen=True)
class Joined:
    """A source of traces, and how it was summarised."""

    summarizer: Summarizer
    source: Source
    sketches: Sketches

    @property
    def measured(self) -> list[str]:
        """The summaries that are statistics, and not a trace's start or a label."""
        return [s.name for s in self.summarizer.summaries if s.is_statistic]

    @property
    def details(self) -> list[str]:
        """The summaries beyond those that an engineer would try first."""
        # A channel's only summary is plain, such as the first step that a trace takes.
        several = (own for own in self.summarizer.by_channel.values() if len(own) > 1)
        return [
            s.name for own in several for s in own if s.is_statistic and s.statistic not in _PLAIN
        ]


def sketch(store: Store, summarizer: Summarizer) -> Sketches:
    """Of as many results as are quick to draw. Which of them matter is known only later."""
    channels = [c for c, own in summarizer.by_channel.items() if c and own[0].statistic != LABEL]
    rows = store.sample(min(_MOST_VALUES // (_POINTS * len(channels) + 1), _MOST_TRACES))
    readings = store.fetch(rows)
    curves = readings.resampled(channels, _POINTS).astype(np.float32)
    return Sketches(rows, channels, curves, np.ptp(readings.ends, axis=0))
