"""The distribution of one feature, given a few terms made from the others."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array

#: How many values stand for each empty cell.
DRAWS = 32
#: Of a category column, only the commonest are told apart.
MOST_CATEGORIES = 24
_MOST_TERMS = 16
_MOST_BANDS, _ROWS_PER_BAND = 8, 150
#: A number column with no more different values than this was run at levels, and keeps to them.
MOST_LEVELS = 12


def forward_selection(terms: Array, response: Array, rows: float) -> Array:
    """The positions of the standardised terms that predict `response` beyond chance.

    Terms are added one at a time under the risk inflation criterion (Foster and George 1994).
    `rows` is how many independent rows the data is worth.
    """
    left = response - response.mean(axis=0)
    lengths, least = np.square(terms).sum(axis=0), 1e-9 * np.square(left).sum()
    needed = -np.expm1(-(2 * np.log(terms.shape[1] + 1) + 2) / rows)
    chosen: list[int] = []
    basis = np.empty((len(terms), 0))
    while len(chosen) < min(_MOST_TERMS, rows / 4):
        gains = np.square(left.T @ terms).sum(axis=0) / lengths.clip(min=1e-6 * len(terms))
        if gains.max(initial=0) <= max(needed * np.square(left).sum(), least):
            break
        chosen.append(int(gains.argmax()))
        direction = terms[:, chosen[-1]] - basis @ (terms[:, chosen[-1]] @ basis)
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        left = left - np.outer(direction, direction @ left)
        lengths = lengths - np.square(direction @ terms)
    return np.array(chosen, np.intp)


def _linear(terms: Array, weights: Array) -> Array:
    # Not a matrix product, whose rounding would depend on the number of rows.
    start = np.zeros((len(terms), weights.shape[1])) + weights[0]
    pairs = zip(terms.T, weights[1:], strict=True)
    return np.asarray(sum((term[:, None] * weight for term, weight in pairs), start))


def _with_intercept(terms: Array) -> Array:
    return np.column_stack([np.ones(len(terms)), terms])


@dataclass(frozen=True)
class NumberConditional:
    """A linear prediction, plus the errors that it made on rows with a similar prediction."""

    weights: Array
    #: Between bands of the prediction.
    edges: Array
    #: Bands by draws: the mean error in each of `DRAWS` equally likely slices.
    errors: Array
    #: The different values seen, ascending.
    seen: Array

    @classmethod
    def of(cls, terms: Array, values: Array, rows: float) -> "NumberConditional":
        """Fit it to data that is worth `rows` independent rows."""
        design = _with_intercept(terms)
        weights = np.linalg.lstsq(design, values[:, None])[0]
        fitted, count = _linear(terms, weights)[:, 0], design.shape[1]
        # New rows err more than those that were fitted.
        errors = (values - fitted) * np.sqrt((rows + count) / max(rows - count, 1))
        bands = int(np.clip(rows // _ROWS_PER_BAND, 1, _MOST_BANDS))
        cuts = np.quantile(fitted, np.arange(1, bands) / bands, method="lower")
        edges = np.unique(cuts[cuts < fitted.max()])
        band = np.searchsorted(edges, fitted)
        slices = [
            np.sort(errors[band == at]).repeat(DRAWS).reshape(DRAWS, -1).mean(axis=1)
            for at in range(len(edges) + 1)
        ]
        return cls(weights, edges, np.array(slices), np.unique(values))

    def draw(self, terms: Array, slices: Array) -> Array:
        """Per row, a value from the given one of its `DRAWS` equally likely slices."""
        fitted, seen = _linear(terms, self.weights)[:, 0], self.seen
        values = fitted + self.errors[np.searchsorted(self.edges, fitted), slices]
        if len(seen) <= MOST_LEVELS:
            return np.asarray(seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, values)])
        return np.asarray(values.clip(seen[0], seen[-1]))


def category_indicators(codes: Array) -> Array:
    """Rows by categories. Those past `MOST_CATEGORIES` count as one."""
    capped = codes.clip(max=MOST_CATEGORIES)
    return np.asarray(capped[:, None] == np.unique(capped), np.float64)


@dataclass(frozen=True)
class CategoryConditional:
    """A multinomial logistic regression."""

    weights: Array
    #: The codes seen, ascending, and how many of them each of `category_indicators` covers.
    codes: Array
    counts: Array

    @classmethod
    def of(cls, terms: Array, codes: Array, rows: float) -> "CategoryConditional":
        """Fit it to data that is worth `rows` independent rows."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        design, indicators = _with_intercept(terms), category_indicators(codes)
        start = np.zeros((design.shape[1], indicators.shape[1]))
        start[0] = np.log(indicators.mean(axis=0))

        def loss(flat: Array) -> tuple[float, Array]:
            weights = flat.reshape(start.shape)
            logs, moved = log_softmax(design @ weights, axis=1), weights - start
            value = np.square(moved).sum() / (2 * rows) - (logs * indicators).sum() / len(codes)
            gradient = moved / rows + design.T @ (np.exp(logs) - indicators) / len(codes)
            return value, gradient.ravel()

        best = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 50})
        return cls(best.x.reshape(start.shape), np.sort(codes), indicators.sum(axis=0))

    def draw(self, terms: Array, slices: Array) -> Array:
        """Per row, the code in the middle of the given one of its `DRAWS` equally likely slices."""
        margins = _linear(terms, self.weights).clip(-300, 300)
        chances = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
        before = chances.cumsum(axis=1) - chances
        passed = (((slices[:, None] + 0.5) / DRAWS - before) / chances).clip(0, 1)
        place = (passed * self.counts).sum(axis=1).astype(np.intp)
        return np.asarray(self.codes[place.clip(max=len(self.codes) - 1)])
