"""Draw likely values for a row's empty features from its other ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from lotcast.core.arrays import Array, Matrix, Rows
from lotcast.models.imputation.conditionals import (
    DRAWS,
    MOST_CATEGORIES,
    CategoryConditional,
    NumberConditional,
    category_indicators,
    forward_selection,
)

#: The quantiles at which a number's term starts to rise.
_KNOTS = (0, 0.2, 0.5, 0.8)
_MOST_REGRESSIONS = 4_096
_ORDERS, _ORDERS_TRIED = 64, 300


@dataclass(frozen=True)
class _Terms:
    """Standardised functions of one feature each: a number's ramps, a category's indicators."""

    features: Array
    #: A ramp rises from `low` to `high`. An indicator has its code in both.
    low: Array
    high: Array
    means: Array
    spreads: Array

    @classmethod
    def of(cls, sample: Matrix, cardinalities: Array) -> "_Terms":
        found: list[tuple[int, float, float]] = []
        for feature, values in enumerate(sample.T):
            values = np.sort(values[~np.isnan(values)])
            if cardinalities[feature]:
                codes = np.unique(values)[:MOST_CATEGORIES]
                found += [(feature, code, code) for code in codes]
            elif len(values):
                knots = {values[int(share * len(values))] for share in _KNOTS} - {values[-1]}
                found += [(feature, knot, values[-1]) for knot in sorted(knots)]
        features, low, high = np.array(found, np.float64).reshape(-1, 3).T
        raw = cls(features.astype(np.intp), low, high, np.zeros(len(low)), np.ones(len(low)))
        is_empty = np.isnan(sample[:, raw.features])
        made = np.ma.masked_array(raw.values(sample, slice(None)), is_empty)
        spreads = made.std(axis=0).filled(0)
        return cls(raw.features, low, high, made.mean(axis=0).filled(0), spreads + (spreads == 0))

    def values(self, features: Matrix, which: Array | slice) -> Array:
        """Rows by terms. An empty feature gives the mean, 0."""
        low, high, cells = self.low[which], self.high[which], features[..., self.features[which]]
        made = np.where(low == high, cells == low, cells.clip(low, high))
        return np.where(np.isnan(cells), 0, (made - self.means[which]) / self.spreads[which])


@dataclass(frozen=True)
class _Regression:
    terms: Array
    conditional: NumberConditional | CategoryConditional


@cache
def _slice_orders() -> Array:
    """Orders of the slices that are nearly uncorrelated, the first few most of all."""
    random, centred = np.random.default_rng(0), np.arange(DRAWS) - (DRAWS - 1) / 2
    orders = [np.arange(DRAWS)]
    while len(orders) < _ORDERS:
        tried = random.random((_ORDERS_TRIED, DRAWS)).argsort(axis=1)
        alike = np.square(centred[tried] @ centred[np.array(orders)].T)
        orders.append(tried[(alike / np.arange(1, len(orders) + 1)).sum(axis=1).argmin()])
    return np.array(orders)


@dataclass(frozen=True)
class Imputer:
    """Sequential regression imputation (Raghunathan et al. 2001), with stratified draws.

    Each empty feature is regressed on the row's known features and on those drawn before it. The
    regressions are fitted when first needed. Nothing is random, and no row affects another.
    """

    #: Rows like the training rows.
    sample: Matrix
    cardinalities: Array
    #: All features, in the order in which they are drawn: those that matter most first.
    order: Array
    #: Per feature, how many rows of the sample tell as much as one independent row.
    design_effects: Array
    _regressions: dict[tuple[int, bytes], _Regression] = field(default_factory=dict)

    @cached_property
    def _terms(self) -> _Terms:
        return _Terms.of(self.sample, self.cardinalities)

    @cached_property
    def _design(self) -> Array:
        return self._terms.values(self.sample, slice(None))

    def draw(self, features: Matrix, dead: Array) -> Matrix:
        """Rows by `DRAWS` by features: copies of each row with its `dead` features filled in."""
        drawn = np.repeat(features[:, None], DRAWS, axis=1)
        filled = np.zeros(len(features), np.intp)
        for feature in self.order[np.flatnonzero(dead.any(axis=0).take(self.order))]:
            rows = np.flatnonzero(dead[:, feature])
            for part, regression in self._choose(feature, rows, np.isnan(drawn[:, 0])):
                terms = self._terms.values(
                    drawn[part].reshape(len(part) * DRAWS, -1), regression.terms
                )
                slices = _slice_orders()[filled[part] % _ORDERS]
                values = regression.conditional.draw(terms, slices.ravel())
                drawn[part, :, feature] = values.reshape(slices.shape)
            filled[rows] += 1
        return drawn

    def _choose(
        self, feature: int, rows: Rows, empty: Array, without: Array | None = None, tries: int = 0
    ) -> Iterator[tuple[Rows, _Regression]]:
        """Divide the rows by a regression that uses none of their empty features.

        Rows share a few regressions if each leaves out only what stood in the way of the last.
        """
        without = np.zeros(empty.shape[1], bool) if without is None else without
        regression = self._regression(feature, without)
        used = np.isin(np.arange(empty.shape[1]), self._terms.features[regression.terms])
        is_blocked = empty[np.ix_(rows, used)].any(axis=1)
        if not is_blocked.all():
            yield rows[~is_blocked], regression
        rows = rows[is_blocked]
        in_the_way = without | (empty[rows] & (used | (tries >= 2)))
        for pattern in {pattern.tobytes(): pattern for pattern in in_the_way}.values():
            alike = rows[(in_the_way == pattern).all(axis=1)]
            yield from self._choose(feature, alike, empty, pattern, tries + 1)

    def _regression(self, feature: int, without: Array) -> _Regression:
        key = (feature, np.packbits(without).tobytes())
        if (regression := self._regressions.get(key)) is None:
            if len(self._regressions) >= _MOST_REGRESSIONS:
                self._regressions.clear()
            regression = self._regressions[key] = self._fit(feature, without)
        return regression

    def _fit(self, feature: int, without: Array) -> _Regression:
        known = np.flatnonzero(~np.isnan(self.sample[:, feature]))
        sources = self._terms.features
        allowed = np.flatnonzero(~without[sources] & (sources != feature))
        values = self.sample[known, feature].astype(np.float64)
        terms, rows = self._design[known][:, allowed], len(known) / self.design_effects[feature]
        if self.cardinalities[feature]:
            chosen = forward_selection(terms, category_indicators(values), rows)
            fitted = CategoryConditional.of(terms[:, chosen], values, rows)
            return _Regression(allowed[chosen], fitted)
        chosen = forward_selection(terms, values[:, None], rows)
        return _Regression(allowed[chosen], NumberConditional.of(terms[:, chosen], values, rows))
