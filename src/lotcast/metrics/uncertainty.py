"""How far a score, or a difference between two, could move on other rows like these."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array
from lotcast.metrics.scores import LabelledPredictions, Metric, Weighted
from lotcast.metrics.tails import heavy_tail_rmse

#: Rows in time order are resampled in this many stretches.
TIME_STRETCHES = 40
#: Neighbouring stretches count as one from this correlation of their errors, down to so few.
_LINKED, _FEWEST_STRETCHES = 0.15, 10
_MOST_UNITS = 2_000
_DRAWS = 300


@dataclass(frozen=True)
class Estimate:
    """A statistic with its standard error, and bounds by Student's t."""

    value: float
    standard_error: float
    #: How many independent units (rows, lots or stretches of time) it rests on.
    units: int

    def bound(self, level: float) -> float:
        """The value that the truth lies below with this probability."""
        from scipy.special import stdtrit

        return self.value + float(stdtrit(max(self.units - 1, 1), level)) * self.standard_error

    def interval(self, coverage: float = 0.95) -> tuple[float, float]:
        """The two-sided interval."""
        return self.bound((1 - coverage) / 2), self.bound((1 + coverage) / 2)


def independent_stretches(errors: Array, stretches: Array) -> Array:
    """Join neighbouring stretches of time, for as long as they err alike.

    `errors` has a row for each entry of `stretches`, which numbers them in order.
    """
    stretches, centred = np.unique(stretches, return_inverse=True)[1], errors - errors.mean(axis=0)
    while stretches.max() + 1 >= 2 * _FEWEST_STRETCHES:
        sums = np.array([np.bincount(stretches, column) for column in centred.T])
        if (sums[:, 1:] * sums[:, :-1]).sum() <= _LINKED * np.square(sums).sum():
            break
        stretches = stretches // 2
    return stretches


def design_effect(values: Array, units: Array) -> float:
    """How many rows tell as much about the mean of `values` as one independent row would."""
    centred = values - values.mean()
    sums = np.bincount(np.unique(units, return_inverse=True)[1], centred)
    return max(float(sums @ sums / (centred @ centred or 1)), 1)


def bootstrap(statistic: Weighted, units: Array) -> Estimate:
    """Bayesian cluster bootstrap: rows with the same value in `units` share a weight."""
    random = np.random.default_rng(0)
    distinct, unit = np.unique(units, return_inverse=True)
    count = min(len(distinct), _MOST_UNITS)
    # Pooling independent units at random leaves the error as it is.
    unit = (random.permutation(len(distinct)) % count)[unit]
    # Smooth weights, unlike counts, never leave a rare class out of a draw.
    draws = [statistic(random.exponential(size=count)[unit]) for _ in range(_DRAWS)]
    error = float(np.std(draws) * np.sqrt((count + 1) / max(count - 1, 1)))
    return Estimate(statistic(np.ones(len(units))), error, count)


def score_interval(
    metric: Metric, predictions: LabelledPredictions, units: Array
) -> tuple[float, float]:
    """The 95% interval, within the values that the metric can take."""
    from scipy.special import chdtri

    estimate = bootstrap(metric.prepare(predictions), units)
    lower, upper = estimate.interval()
    if not metric.classification and metric.perfect == 0 and estimate.standard_error > 0:
        # A sample that lacks large errors also understates their scatter. So the upper end is
        # that of a standard deviation, with Satterthwaite's degrees of freedom.
        freedom = max((estimate.value / estimate.standard_error) ** 2 / 2, 2)
        upper = max(upper, estimate.value * float(np.sqrt(freedom / chdtri(freedom, 0.975))))
    if metric.name == "rmse":
        upper = max(upper, heavy_tail_rmse(predictions) or 0)
    return max(lower, metric.bounds[0]), min(upper, metric.bounds[1])


def rate_interval(happened: Array, units: Array) -> tuple[float, float]:
    """The 95% Clopper-Pearson interval of a rate, which also holds if nothing has happened yet.

    Rows that share a unit count for less, by how far they go together (Korn and Graubard).
    """
    from scipy.special import betaincinv

    rate, rows = float(happened.mean()), float(len(happened))
    by_unit = np.bincount(np.unique(units, return_inverse=True)[1], happened - rate)
    if variance := float(by_unit @ by_unit) / rows**2:
        rows = min(rate * (1 - rate) / variance, rows)
    hits, rest = rate * rows, (1 - rate) * rows
    lower = betaincinv(hits, rest + 1, 0.025) if hits else 0
    return float(lower), float(betaincinv(hits + 1, rest, 0.975) if rest else 1)


def relative_advantage(
    metric: Metric, ours: LabelledPredictions, theirs: LabelledPredictions, units: Array
) -> Estimate:
    """How much better `ours` is on the same rows, as a share of the larger score."""
    first, second = metric.prepare(ours), metric.prepare(theirs)
    sign = 1 if metric.higher_is_better else -1

    def share(weights: Array) -> float:
        mine, other = first(weights), second(weights)
        return sign * (mine - other) / (max(abs(mine), abs(other)) or 1)

    return bootstrap(share, units)
