"""Two versions' predictions for the same rows, and how far apart they are."""

from dataclasses import dataclass, field, replace

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.held_out import HeldOut
from lotcast.metrics.scores import LabelledPredictions, Metric
from lotcast.metrics.uncertainty import Estimate, relative_advantage
from lotcast.storage import stored

FEWEST_ROWS = 20
FEWEST_UNITS = 5
#: Rows outside the commonest class: without them, never predicting a failure looks best.
FEWEST_RARE_ROWS = 5
#: Versions that agree on every row at hand may still differ on about this many.
_UNSEEN_DIFFERENCES = 2


@stored("pair")
@dataclass(frozen=True)
class Pair:
    """The challenger's, the champion's and the naive baseline's predictions for the same rows."""

    challenger: LabelledPredictions
    champion: LabelledPredictions
    baseline: LabelledPredictions
    #: What the test resamples: lots, stretches of time or rows.
    units: Array
    _gains: dict[str, Estimate] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.units)

    @classmethod
    def none_of(cls, held_out: HeldOut) -> "Pair":
        """A pair without rows."""
        nothing = held_out.take(np.empty(0, np.intp))
        return cls(nothing.predictions, nothing.predictions, nothing.baseline, nothing.units)

    def take(self, rows: Rows) -> "Pair":
        """Only these rows."""
        sides = (self.challenger, self.champion, self.baseline)
        challenger, champion, baseline = (side.take(rows) for side in sides)
        return Pair(challenger, champion, baseline, self.units[rows])

    def joined(self, other: "Pair") -> "Pair":
        """These rows and then the other's."""
        return Pair(
            LabelledPredictions.join([self.challenger, other.challenger]),
            LabelledPredictions.join([self.champion, other.champion]),
            LabelledPredictions.join([self.baseline, other.baseline]),
            np.concatenate([self.units, other.units]),
        )

    @property
    def is_enough(self) -> bool:
        """Whether there are enough rows, lots and rare outcomes for any test."""
        if len(self) < FEWEST_ROWS or len(np.unique(self.units)) < FEWEST_UNITS:
            return False
        if self.challenger.predicted.shape[1] == 1:
            return True
        return bool(len(self) - np.bincount(self.challenger.truth).max() >= FEWEST_RARE_ROWS)

    def gain(self, metric: Metric) -> Estimate:
        """The share by which the challenger is better than the champion."""
        if metric.name not in self._gains:
            gain = relative_advantage(metric, self.challenger, self.champion, self.units)
            error = float(np.hypot(gain.standard_error, _UNSEEN_DIFFERENCES / len(self)))
            self._gains[metric.name] = replace(gain, standard_error=error)
        return self._gains[metric.name]

    def skill(self, metric: Metric) -> Estimate:
        """The share by which the challenger is better than the naive baseline."""
        return relative_advantage(metric, self.challenger, self.baseline, self.units)


@stored("comparison")
@dataclass(frozen=True)
class Comparison:
    """Everything that a challenger and a champion can be scored on without having seen it."""

    #: Rows that both held out.
    shared: Pair
    #: Rows that the challenger held out, and that came after the champion.
    fresh: Pair
    #: Whether the challenger learnt from rows or corrected labels that the champion lacks.
    newer: bool = False
    #: Why rows were left out, or why none can be compared.
    caveat: str | None = None
    #: What is wrong with the new rows. Only rows that show whether it did harm are compared.
    data_problem: str | None = None

    @classmethod
    def impossible(cls, held_out: HeldOut, why: str) -> "Comparison":
        """No rows can be compared, for this reason."""
        return cls(Pair.none_of(held_out), Pair.none_of(held_out), caveat=why)

    @property
    def pooled(self) -> Pair:
        """The shared and the fresh rows together."""
        return self.shared.joined(self.fresh)
