"""Three ways to tell which step of the process each reading belongs to."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array
from lotcast.storage import stored
from lotcast.tables import text_key
from lotcast.traces.alignment import POINTS, Template
from lotcast.traces.readings import Readings


def step_key(label: object) -> str:
    """The identity of a step's label: 2, 2.0 and "02" are the same step."""
    return str(text_key(label)).lstrip("0")


@stored("labelled steps")
@dataclass(frozen=True)
class LabelledSteps:
    """A channel names the step, which lasts until it names another."""

    names: list[str]
    channel: str
    is_text: bool
    #: Each label's position in `names`, by its `step_key`.
    positions: dict[str, int]

    def of(self, readings: Readings) -> Array:
        """Each row's position in `names`, or -1."""
        rows, codes, labels = readings.labels(self.channel, self.is_text)
        known = np.array([self.positions.get(step_key(label), -1) for label in labels], np.intp)
        if len(rows) == len(readings.times) or not len(rows):
            return known[codes] if len(rows) else np.full(len(readings.times), -1)
        # A historian's rows of one instant come in any order, and all belong to its step.
        is_new = (np.diff(readings.times, prepend=np.nan) != 0) | (
            np.diff(readings.traces, prepend=-1) != 0
        )
        instants = np.cumsum(is_new)
        latest = np.searchsorted(instants[rows], instants, side="right") - 1
        is_own = (latest >= 0) & (readings.traces[rows[latest]] == readings.traces)
        return np.where(is_own, known[codes[latest]], -1)


@stored("found steps")
@dataclass(frozen=True)
class FoundSteps:
    """Each trace is aligned with the course that some channels take in every trace."""

    channels: list[str]
    template: Template

    @property
    def names(self) -> list[str]:
        """What the steps are called."""
        return [f"step {number}" for number in range(1, len(self.template.centres) + 1)]

    def of(self, readings: Readings) -> Array:
        """Each row's position in `names`."""
        cuts = self.template.cuts(readings.resampled(self.channels, POINTS))
        return _between(readings, (cuts - 0.5) / (POINTS - 1))


@stored("thirds")
@dataclass(frozen=True)
class Thirds:
    """Traces without steps, such as windows of a continuous process, are cut by time alone."""

    @property
    def names(self) -> list[str]:
        """What the parts are called."""
        return [f"the {which} third" for which in ("first", "middle", "last")]

    def of(self, readings: Readings) -> Array:
        """Each row's position in `names`."""
        return _between(readings, np.tile([1 / 3, 2 / 3], (len(readings), 1)))


Steps = LabelledSteps | FoundSteps | Thirds


def _between(readings: Readings, cuts: Array) -> Array:
    """How many of its trace's `cuts`, which are shares of its duration, each row lies past."""
    first, last = readings.ends
    steps = np.zeros(len(readings.times), np.intp)
    for shares in cuts.T:
        steps += readings.times > (first + shares * (last - first))[readings.traces]
    return steps
