"""Learn where a regression model's errors are larger: a few factors, each on one or two columns."""

import itertools
from dataclasses import replace
from functools import reduce

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.uncertainty import design_effect
from lotcast.models.bins import PREDICTION, Bins, column_values
from lotcast.models.intervals import Factor, Scale
from lotcast.training.intervals.residuals import Residuals

_FINE_BINS = 32
_COARSE_BINS = 7
_MOST_COLUMNS = 8
_MOST_PAIRED_COLUMNS = 3
_SWEEPS = 4
_PARTS = 5
#: The prior variances to choose a factor's logarithms from.
_STRENGTHS = np.geomspace(0.003, 10, 16)[:, None]
#: No single error counts for more than this many times its expected size.
_LARGEST_RATIO = 8.0


class _FactorCandidate:
    """A possible factor, with a Gaussian prior under which neighbouring bins are alike."""

    def __init__(self, residuals: Residuals, bins: list[Bins]) -> None:
        features, predicted = residuals.features, residuals.predicted[:, 0]
        self.bins = bins
        self.shape = tuple(bins.count for bins in self.bins)
        found = [bins.find(features, predicted) for bins in self.bins]
        self.cells = np.ravel_multi_index(found, self.shape)
        self._is_category = [bool(residuals.levels(bins.column)) for bins in self.bins]

    def prior(self) -> Array:
        return reduce(np.kron, map(_likeness, self.shape, self._is_category))

    def promise(self, rows: Rows, sizes: Array) -> float:
        """How much more the sizes differ between cells than by chance, in standard errors."""
        counts = np.bincount(self.cells[rows])
        sums = np.bincount(self.cells[rows], sizes - sizes.mean())
        freedom = np.count_nonzero(counts) - 1
        explained = (sums**2 / np.maximum(counts, 1)).sum() / (sizes.var() or 1)
        return float((explained - freedom) / np.sqrt(2 * freedom)) if freedom else -np.inf


def _likeness(count: int, is_category: bool) -> Array:
    likeness = np.eye(count)
    if not is_category:
        places = np.linspace(0, 1, count - 1)
        apart = np.abs(places[:, None] - places)
        # A smooth trend, and a rough part that allows steps. The missing values stand alone.
        likeness[:-1, :-1] = 0.6 * np.exp(-3 * apart**2) + 0.4 * np.exp(-apart)
    return likeness


def _change_point(values: Array, sizes: Array) -> float:
    order = np.argsort(values, kind="stable")
    below, counts = sizes[order].cumsum(), np.arange(1, len(order) + 1)
    above, rest = (below[-1] - below).clip(min=1e-9), counts[::-1] - 1
    losses = counts * np.log(below / counts) + rest * np.log(above / rest.clip(min=1))
    return float(values[order[losses.argmin()]])


class _Term:
    """A candidate being fitted to some of the rows."""

    def __init__(self, candidate: _FactorCandidate, rows: Rows, repeats: float) -> None:
        self.candidate, self.cells = candidate, candidate.cells[rows]
        prior = candidate.prior()
        self.table = np.zeros(len(prior))
        self._counts = np.bincount(self.cells, minlength=len(prior))
        self._weights = np.sqrt(self._counts / repeats)
        variances, self._axes = np.linalg.eigh(self._weights[:, None] * prior * self._weights)
        self._variances = variances.clip(min=0)
        self._to_table = (prior * self._weights) @ self._axes

    def update(self, ratios: Array, least_evidence: float) -> Array:
        """Refit to the errors over their present scale, and return each row's change."""
        sums = np.bincount(self.cells, ratios, len(self.table))
        observed = self.table + np.log((sums + 0.5) / (self._counts + 0.5))
        observed -= self._counts @ observed / len(ratios)
        projected = (self._weights * observed) @ self._axes
        noise = max(float(ratios.var()), 0.3)
        signal = _STRENGTHS * self._variances / noise
        evidence = (projected**2 / noise * signal / (1 + signal) - np.log1p(signal)).sum(axis=1) / 2
        best, before = evidence.argmax(), self.table
        strength = _STRENGTHS[best] * (evidence[best] > least_evidence)
        self.table = self._to_table @ (strength / noise * projected / (1 + signal[best]))
        return np.asarray((self.table - before)[self.cells])


class _ScaleFitter:
    def __init__(self, residuals: Residuals, sizes: Array) -> None:
        self._residuals, self._sizes, self._repeats = residuals, sizes, residuals.repeats
        self._columns = range(PREDICTION, residuals.features.shape[1])
        self._candidates: dict[tuple[tuple[int, ...], int], _FactorCandidate] = {}

    def _candidate(self, columns: tuple[int, ...], most: int) -> _FactorCandidate:
        if (columns, most) not in self._candidates:
            sharpen = most == _FINE_BINS or len(columns) > 1
            bins = [self._bins(column, most, sharpen) for column in columns]
            self._candidates[columns, most] = _FactorCandidate(self._residuals, bins)
        return self._candidates[columns, most]

    def _bins(self, column: int, most: int, sharpen: bool) -> Bins:
        """To `sharpen` moves one edge to where the errors change most, in case that is a step."""
        residuals = self._residuals
        features, predicted = residuals.features, residuals.predicted[:, 0]
        bins = Bins.of(column, features, predicted, residuals.levels(column), most)
        values = column_values(column, features, predicted)
        known = ~np.isnan(values)
        if sharpen and not residuals.levels(column) and known.any():
            step = _change_point(values[known], self._sizes[known])
            bins.edges[np.abs(bins.edges - step).argmin()] = step
        return bins

    def fit(self, rows: Rows) -> list[_Term]:
        sizes = self._sizes[rows]
        roots = np.sqrt(sizes)
        promise = {
            c: self._candidate((c,), _COARSE_BINS).promise(rows, roots) for c in self._columns
        }
        best = sorted(promise, key=lambda column: -promise[column])[:_MOST_COLUMNS]
        pairs = itertools.combinations(sorted(best[:_MOST_PAIRED_COLUMNS]), 2)
        candidates = [self._candidate((column,), _FINE_BINS) for column in best]
        candidates += [self._candidate(pair, _COARSE_BINS) for pair in pairs]
        terms = [_Term(candidate, rows, self._repeats) for candidate in candidates]
        # Among more columns, one looks convincing by chance more often.
        least_evidence = 1.5 + 0.7 * np.log(len(self._columns))
        ratios = sizes / sizes.mean()
        for _ in range(_SWEEPS):
            for term in terms:
                clipped = np.minimum(ratios, _LARGEST_RATIO)
                ratios = ratios * np.exp(-term.update(clipped / clipped.mean(), least_evidence))
                ratios /= ratios.mean()
        return [term for term in terms if term.table.any()]


def _logarithms(terms: list[_Term], rows: Rows) -> Array:
    return sum((term.table[term.candidate.cells[rows]] for term in terms), np.zeros(len(rows)))


def _best_power(sizes: Array, logarithms: Array, units: Array) -> float:
    """How far to believe the factors, judged on rows that they were not fitted to."""
    powers = np.linspace(0, 1.3, 14)
    centred = logarithms - logarithms.mean()
    losses = np.array([np.log(np.mean(sizes * np.exp(-power * centred))) for power in powers])
    # A slow column and a slow error go together by chance, however many rows there are.
    rows = len(sizes) / design_effect((sizes - sizes.mean()) * centred, units)
    return float(powers[losses.argmin()]) if (losses[0] - losses.min()) * rows > 1 else 0.0


def fit_scale(residuals: Residuals, errors: Array, units: Array) -> tuple[Scale, Array]:
    """The scale, and each residual's own from a fit that left its unit out."""
    predicted = residuals.predicted[:, 0]
    if not (residuals.are_relative and (floor := float(np.quantile(predicted, 0.02))) > 0):
        return _fit_factors(residuals, errors, units)
    # Unlike a factor's last bin, a power goes on growing with the rare large predictions.
    growth = np.log(np.maximum(predicted, floor) / floor)
    power = min(_best_power(np.abs(errors) + 1e-12, growth, units), 1)
    scale, scales = _fit_factors(residuals, errors / np.exp(power * growth), units)
    return replace(scale, power=power, floor=floor), scales * np.exp(power * growth)


def _fit_factors(residuals: Residuals, errors: Array, units: Array) -> tuple[Scale, Array]:
    usual = float(np.abs(errors).mean()) or 1e-12
    sizes = np.maximum(np.abs(errors) / usual, 1e-3)
    fitter, everything = _ScaleFitter(residuals, sizes), np.arange(len(errors))
    _, unit = np.unique(units, return_inverse=True)
    terms = fitter.fit(everything) if unit.any() else []
    unseen = np.zeros(len(errors))
    if terms:
        part = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % _PARTS
        for number in np.unique(part):
            others, own = everything[part != number], everything[part == number]
            fitted = fitter.fit(others)
            unseen[own] = _logarithms(fitted, own) - _logarithms(fitted, others).mean()
    power = _best_power(sizes, unseen, units)
    factors = [
        Factor(
            t.candidate.bins, power * (t.table - t.table[t.cells].mean()).reshape(t.candidate.shape)
        )
        for t in terms
        if power
    ]
    return Scale(usual, factors), usual * np.exp(power * unseen)
