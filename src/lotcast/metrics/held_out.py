"""A version's honest predictions, kept so that versions can be compared on the same rows."""

from dataclasses import dataclass

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.scores import LabelledPredictions
from lotcast.storage import stored


@stored("held out")
@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows that had no part in fitting, tuning, selection or calibration."""

    keys: Array
    #: What an interval resamples: rows that share a value err together.
    units: Array
    predictions: LabelledPredictions
    #: What ignoring every feature would have predicted.
    baseline: LabelledPredictions

    def take(self, rows: Rows) -> "HeldOut":
        """Only these rows."""
        return HeldOut(
            self.keys[rows], self.units[rows], self.predictions.take(rows), self.baseline.take(rows)
        )
