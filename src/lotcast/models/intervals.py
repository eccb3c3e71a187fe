"""The errors of a regression model: how large they are for a row, and how they are distributed."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError
from lotcast.models.bins import Bins
from lotcast.storage import stored

COVERAGE = 0.9
#: In standard deviations of a normal distribution. No chance is left beyond it.
FARTHEST = 30.0
_KNOTS = 41
#: With fewer independent errors, their ranks would put the limits at the most extreme rows.
_FEWEST_RANKED = 40


@stored("scale factor")
@dataclass(frozen=True)
class Factor:
    """A multiplier of the error's size that depends on one or two columns."""

    bins: list[Bins]
    #: Logarithms, with one axis per column.
    table: Array


@stored("error scale")
@dataclass(frozen=True)
class Scale:
    """Predicts the size of a row's error: the usual size times each factor."""

    usual: float
    factors: list[Factor]
    #: Relative errors also grow as the prediction to this power, from `floor` upwards.
    power: float = 0.0
    floor: float = 1.0
    #: With a lab delay: the feature that tells how large recent errors were.
    recent: int | None = None

    def of(self, features: Matrix, predicted: Array) -> Array:
        """The expected size of each row's error."""
        logarithm = self.power * np.log(np.maximum(predicted, self.floor) / self.floor)
        for factor in self.factors:
            logarithm += factor.table[tuple(bins.find(features, predicted) for bins in factor.bins)]
        recent = 1 if self.recent is None else features[:, self.recent]
        return np.asarray(self.usual * recent * np.exp(logarithm))


@stored("noise")
@dataclass(frozen=True)
class Noise:
    """An outcome is its prediction plus the row's scale times a draw from one distribution."""

    scale: Scale
    #: Of the draws: the conformal limits, the mean and the standard deviation.
    low: float
    high: float
    mean: float
    deviation: float
    #: Rising draws, and the normal deviates that have the same share of rows below them.
    draws: Array
    deviates: Array
    #: Where a part leaves the spec, below and above. None without spec limits.
    cuts: Array | None = None
    #: The least and the greatest value that the target can take.
    limits: Array | None = None

    @classmethod
    def of(cls, draws: Array, scale: Scale, rows: int, independent: float = np.inf) -> "Noise":
        """Fit it to held-out errors divided by their scale, which stem from `rows` rows.

        Rows that err together tell only as much as `independent` ones, which widens the limits.
        """
        from scipy.special import ndtr, ndtri, stdtrit

        rows, outside = max(rows, 2), (1 - COVERAGE) / 2
        ranked = min(rows, max(independent, _FEWEST_RANKED))
        # The k-th smallest of n errors has k / (n + 1) of future errors below it.
        tail = max((outside * (ranked + 1) - 1) / (ranked - 1), 0)
        low, high = np.quantile(draws, [tail, 1 - tail])
        if independent < ranked:
            wider = stdtrit(max(independent - 1, 2), outside) / stdtrit(ranked - 1, outside)
            low, high = wider * low, wider * high
        reach = -ndtri(min(3 / rows, 0.1))
        deviates = np.linspace(-reach, reach, _KNOTS)
        knots = np.quantile(draws, ndtr(deviates)) + 1e-9 * deviates
        # Past the last errors seen, each tail goes on as its outer quarter did.
        onward = (FARTHEST - reach) / (reach / 2)
        first = knots[0] + onward * (knots[0] - knots[_KNOTS // 4])
        last = knots[-1] + onward * (knots[-1] - knots[-1 - _KNOTS // 4])
        return cls(
            scale,
            low=min(float(low), 0.0),
            high=max(float(high), 0.0),
            mean=float(draws.mean()),
            deviation=max(float(draws.std()), 1e-9),
            draws=np.r_[first, knots, last],
            deviates=np.r_[-FARTHEST, deviates, FARTHEST],
        )

    def bounds(self, features: Matrix, predicted: Array) -> tuple[Array, Array]:
        """The lower and the upper end of each row's 90% interval."""
        scale = self.scale.of(features, predicted)
        least, most = (-np.inf, np.inf) if self.limits is None else self.limits
        lower, upper = predicted + self.low * scale, predicted + self.high * scale
        return np.maximum(lower, least), np.minimum(upper, most)

    def deviate(self, value: float, predicted: Array, scale: Array) -> Array:
        """Per row, the normal deviate with as much chance below it as `value` has."""
        return np.asarray(np.interp((value - predicted) / scale, self.draws, self.deviates))

    def chance_in_spec(self, features: Matrix, predicted: Array) -> Array:
        """Per row, the probability that its outcome is within the spec limits."""
        from scipy.special import ndtr

        if self.cuts is None:
            raise UserError(
                "The model has no spec limits. Add `spec` with `lower` or `upper` to its recipe, "
                "and train again."
            )
        scale = self.scale.of(features, predicted)
        below, above = (self.deviate(cut, predicted, scale) for cut in self.cuts)
        # Mirrored below the spec, so that a tiny chance keeps its digits on either side.
        side = np.where(below > 0, -1, 1)
        return np.asarray(np.abs(ndtr(side * above) - ndtr(side * below)))

    @property
    def column_names(self) -> list[str]:
        """The names of the output columns that follow `prediction`."""
        return ["lower", "upper", *([] if self.cuts is None else ["p_in_spec"])]

    def columns(self, features: Matrix, predicted: Array) -> dict[str, Array]:
        """The output columns that follow `prediction`: the interval, and the chance in spec."""
        chance = [] if self.cuts is None else [self.chance_in_spec(features, predicted)]
        return dict(
            zip(self.column_names, [*self.bounds(features, predicted), *chance], strict=True)
        )
