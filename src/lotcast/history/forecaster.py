"""A forecast that learns from each result as it becomes known: recursive regressions, blended."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.history.regressors import Regressors
from lotcast.storage import stored

#: The time constants of the results' moving averages, in usual gaps between results.
AVERAGES = (0.0, 3.0, 12.0, 50.0, 300.0)
#: How many results before the last are regressors too.
EARLIER = 2
#: Where the half-width of recent errors is in the outlook, and so among a model's features.
SPREAD = -2
#: Of normal errors, 90% lie within this many mean absolute ones.
_FIRST_QUANTILE = 2.06


class _Expert(NamedTuple):
    """One recursive regression. Variances are multiples of the noise's."""

    blocks: tuple[str, ...]
    #: Of each coefficient at the start.
    prior: float
    #: Added per result: to the intercept, and to the other coefficients in all.
    level_drift: float
    slope_drift: float


#: The first is a bias update on the regression of the first rows, and leads until others earn it.
#: Saved states follow this list, so a change to it needs a new model format.
_EXPERTS = (
    _Expert(("terms",), 1e-3, 1e-2, 0),
    _Expert(("terms",), 10, 1, 1e-2),
    _Expert(("results",), 100, 1e-5, 1e-5),
    _Expert(("terms", "terms then", "results"), 100, 1e-5, 1e-5),
    _Expert(("terms", "readings", "results"), 1, 1e-5, 1e-5),
    _Expert(("terms", "readings", "products"), 0.1, 1e-3, 1e-4),
    _Expert(("terms", "products"), 1, 3e-2, 1e-3),
)


@stored("forecast state")
@dataclass(frozen=True)
class ForecastState:
    """What has been learnt so far, and the rows whose results are given but not yet known."""

    #: The arrays that `kernels.forecast` calls `state` and `rows`.
    learnt: list[Array]
    waiting: list[Array]


@stored("forecaster")
@dataclass(frozen=True)
class Forecaster:
    """Runs the experts over a segment's rows."""

    #: The terms come first, and then current readings.
    regressors: Regressors
    #: Terms by outputs: the regression of the first rows, which every segment starts from.
    coefficients: Array
    #: Its mean absolute error, in standard deviations.
    first_error: float
    #: Per output.
    centres: Array
    spreads: Array
    classes: int
    #: How long a result takes to be known, and the usual gap between two.
    delay: float
    step: float
    #: Ages of the last result, and what each adds to the square of the interval's half-width.
    ageing: Array

    @cached_property
    def _experts(self) -> tuple[Array, Array, Array, int]:
        """The experts' regressors in a row, where each one's begin, their drifts, and the width."""
        terms, outputs = self.coefficients.shape
        sizes = {
            "terms": terms,
            "readings": len(self.regressors.columns) - terms,
            "products": self.regressors.pairs.shape[1],
            "terms then": terms,
            "results": (len(AVERAGES) + EARLIER) * outputs,
        }
        ends = 1 + np.cumsum(list(sizes.values()))
        blocks = {
            name: range(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)
        }
        members = [[0, *(c for name in e.blocks for c in blocks[name])] for e in _EXPERTS]
        drifts = [
            expert.slope_drift / len(own) if column else expert.level_drift
            for expert, own in zip(_EXPERTS, members, strict=True)
            for column in own
        ]
        starts = np.cumsum([0, *map(len, members)])
        return np.concatenate(members), starts, np.array(drifts), int(ends[-1])

    def start(self) -> ForecastState:
        """The state before any row."""
        (members, starts, _, width), (terms, outputs) = self._experts, self.coefficients.shape
        weights = np.zeros((width, outputs))
        weights[1 : 1 + terms] = self.coefficients
        covariances = [
            np.diag(np.r_[1.0, np.full(size - 1, expert.prior)]).ravel()
            for expert, size in zip(_EXPERTS, np.diff(starts), strict=True)
        ]
        losses = np.r_[1.0, np.full(len(_EXPERTS) - 1, 2.0)] * outputs * self.first_error**2
        learnt = [
            weights[members],
            np.concatenate(covariances),
            losses,
            np.zeros((len(AVERAGES) + EARLIER, outputs)),
            np.zeros(len(AVERAGES) + terms),
            np.array([0, -np.inf, self.first_error, _FIRST_QUANTILE, 0, 0]),
        ]
        shapes = [(), (outputs,), (width,), (len(_EXPERTS), outputs), (outputs + 2,)]
        return ForecastState(learnt, [np.empty((0, *shape)) for shape in shapes])

    def advance(
        self, state: ForecastState, times: Array, truth: Array, columns: Matrix
    ) -> tuple[ForecastState, Array]:
        """The state after these rows, and their outlook. `regressors` picks from `columns`.

        The outlook is in standard deviations. Its columns are the forecast, how far the results'
        averages and the experts depart from it, the half-width that would have held 90% of recent
        results, and the logarithm of the last result's age.
        """
        from lotcast.history.kernels import forecast

        first, (terms, outputs) = len(state.waiting[0]), self.coefficients.shape
        rows = [
            np.concatenate([part, np.empty((len(times), *part.shape[1:]))])
            for part in state.waiting
        ]
        rows[0][first:], rows[1][first:] = times, self.standardised(truth)
        rows[2][first:, 0] = 1
        rows[2][first:, 1 : 1 + len(self.regressors)] = self.regressors.of(columns)
        learnt, known = [part.copy() for part in state.learnt], np.zeros(1, np.intp)
        # A hair less, so that rounding cannot hide a result at the instant it becomes known.
        settings = (self.delay - 1e-6 * self.step, float(self.step), terms, not self.classes)
        forecast(
            tuple(rows),
            first,
            (*self._experts[:3], np.array(AVERAGES)),
            settings,
            tuple(learnt),
            known,
        )
        waits = known[0] + np.flatnonzero(~np.isnan(rows[1][known[0] :, 0]))
        recent = rows[2][first:, -learnt[3].size :].reshape(len(times), -1, outputs)
        told = rows[4][first:]
        others = [recent[:, : len(AVERAGES)], *([] if self.classes else [rows[3][first:]])]
        departures = (np.hstack(others) - told[:, None, :outputs]).reshape(len(times), -1)
        added = np.interp(told[:, -1], *self.ageing)
        spread, age = np.sqrt(told[:, -2] ** 2 + added), np.log(told[:, -1] / self.step).clip(-9, 9)
        outlook = np.column_stack([told[:, :outputs], departures, spread, age])
        return ForecastState(learnt, [part[waits] for part in rows]), outlook

    @property
    def width(self) -> int:
        """How many columns the outlook has."""
        others = len(AVERAGES) + (0 if self.classes else len(_EXPERTS))
        return (1 + others) * len(self.centres) + 2

    def averages(self, outlook: Array) -> list[Array]:
        """The last result and its moving averages, as values or as the shares of the classes."""
        outputs = len(self.centres)
        parts = outlook[:, : (1 + len(AVERAGES)) * outputs].reshape(len(outlook), -1, outputs)
        return list((parts[:, 1:] + parts[:, :1]).swapaxes(0, 1) * self.spreads + self.centres)

    def standardised(self, truth: Array) -> Array:
        """Values or class positions as the experts see them, with a column per output."""
        return np.asarray((target_columns(truth, self.classes) - self.centres) / self.spreads)

    def slopes(self, state: ForecastState) -> Array:
        """Regressors by outputs: how the forecast answers to each just now."""
        from lotcast.history.kernels import share_out

        (members, starts, _, width), (weights, _, losses, *_) = self._experts, state.learnt
        slopes = np.zeros((width, weights.shape[1]))
        share_out(losses, shares := np.empty(len(losses)))
        np.add.at(slopes, members, weights * np.repeat(shares, np.diff(starts))[:, None])
        return slopes[1 : 1 + len(self.regressors)]


def target_columns(truth: Array, classes: int) -> Array:
    """The values in a column, or an indicator per class. Of two classes, the second is enough."""
    if not classes:
        return truth[:, None]
    indicators = truth[:, None] == np.arange(classes == 2, classes)
    return np.where(np.isnan(truth)[:, None], np.nan, indicators)
