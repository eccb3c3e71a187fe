"""How strongly the errors of one lot's parts go together."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.models.bins import Bins
from lotcast.storage import stored

#: Squared lengths of three Gaussian kernels, where the training rows have variance 1 in all.
REACHES = (0.02, 0.1, 0.5)
STRONGEST = 0.97


@stored("settings map")
@dataclass(frozen=True)
class SettingsMap:
    """Maps rows to points, so that rows which the model treats alike lie close together."""

    bins: list[Bins]
    #: Per column, axes by bins: what a row in that bin adds to its place.
    steps: list[Array]
    #: The column of the predictions that counts as the prediction.
    output: int
    #: Of the training rows along each axis. Their mean is zero.
    variances: Array

    def places(self, features: Matrix, predicted: Predictions) -> Array:
        """Each row's point, as an array of axes by rows."""
        places = np.zeros((len(self.variances), len(features)))
        for bins, steps in zip(self.bins, self.steps, strict=True):
            places += steps.take(bins.find(features, predicted[:, self.output]), axis=1)
        return places

    def terms(self, features: Matrix, predicted: Predictions) -> dict[str, Array]:
        """The values per part that are summed over a lot for `closeness`."""
        places = self.places(features, predicted)
        return {"parts": np.ones(len(features)), "places": places, "squared places": places**2}

    def near_training(self, centres: Array, spreads: Array, reach: float) -> Array:
        """The mean kernel between the training rows and each of some normal clouds of rows."""
        return _mean_kernel(centres, spreads + self.variances[:, None], reach)

    def within_training(self, reach: float) -> float:
        """The mean kernel between two training rows."""
        variances = self.variances[:, None]
        return float(self.near_training(0 * variances, variances, reach)[0])

    def closeness(self, sums: dict[str, Array]) -> list[Array]:
        """Per reach and lot, how alike its parts are: about 1 if equal, 0 if drawn at random."""
        parts = sums["parts"]
        centres = sums["places"] / parts
        squares = (sums["squared places"] - parts * centres**2).clip(min=0)
        spreads = squares / np.maximum(parts - 1, 1)
        return [
            _mean_kernel(0 * centres, 2 * spreads, reach)
            - 2 * self.near_training(centres, spreads, reach)
            + self.within_training(reach)
            for reach in REACHES
        ]


def _mean_kernel(apart: Array, variances: Array, reach: float) -> Array:
    """Over differences that are normal along each axis, with these means and variances."""
    exponents = np.log1p(variances / reach) + apart**2 / (reach + variances)
    return np.exp(-sum(exponents, np.zeros(exponents.shape[1])) / 2)


@stored("shared error")
@dataclass(frozen=True)
class SharedError:
    """Three sources of correlation between two parts' errors, which add up."""

    settings: SettingsMap
    #: Per reach: the model is wrong in the same way for similar settings.
    by_settings: Array
    #: Per outcome: a lot has something in common that no column shows.
    by_lot: Array
    #: Per outcome: the model's overall level is known only so well.
    overall: Array

    def correlation(self, sums: dict[str, Array], same_lot: Array | float = 1.0) -> Array:
        """The error correlation per outcome and lot. `same_lot` is from `Overlap.same_lot`."""
        closeness = self.settings.closeness(sums)
        similar = sum(share * near for share, near in zip(self.by_settings, closeness, strict=True))
        total = similar + self.by_lot[:, None] * same_lot + self.overall[:, None]
        return np.asarray(total.clip(0, STRONGEST))
