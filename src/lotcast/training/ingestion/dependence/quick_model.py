"""An additive ridge regression: quick to cross-validate, and too stiff to recognise a lot."""

from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Array
from lotcast.training.ingestion.dependence import correlation
from lotcast.training.ingestion.dependence.sample import Sample, as_groups, group_means, matrix

#: A column with fewer values than this is a setting or a category, unless more speaks for lots.
MANY_LEVELS = 20
_MOST_NUMBERS, _MOST_CURVED, _MOST_INDICATORS = 40, 8, 60
_KNOTS = np.linspace(0, 1, 12)[1:-1]
_PENALTIES = (1e-4, 1e-2, 0.1, 1.0)
_FOLDS = 5


@dataclass(frozen=True)
class Errors:
    """A model's errors on rows that it did not learn from."""

    #: Per row and column of the target, scaled so that a row's squares add up to 1 on average.
    scaled: Array
    rmse: float

    @classmethod
    def of(cls, errors: Array) -> "Errors":
        """Centre and scale the errors, and draw in the largest."""
        rmse = float(np.sqrt(np.square(errors).sum(axis=1).mean()))
        scaled = ((errors - errors.mean(axis=0)) / (rmse or 1)).clip(-4, 4)
        scaled -= scaled.mean(axis=0)
        return cls(scaled / (np.sqrt(np.square(scaled).sum(axis=1).mean()) or 1), rmse)


class QuickModel:
    """Piecewise linear in the strongest numbers, with an offset per level of each category."""

    def __init__(self, sample: Sample, recurring: list[str]) -> None:
        """`recurring` names the columns whose levels new rows are known to have too."""
        self.sample = sample
        self._target = sample.target - sample.target.mean(axis=0)
        numbers = matrix(list(sample.numbers.values()), len(sample))
        indicators = matrix(
            [
                codes == level
                for name, codes in sample.codes.items()
                if name not in sample.numbers and codes.max() < MANY_LEVELS
                for level in range(codes.max() + 1)
            ][: 10 * _MOST_INDICATORS],
            len(sample),
        )
        indicators = self._strongest(_scaled(indicators), _MOST_INDICATORS)
        #: What a model could recognise a row by.
        self.inputs = np.hstack([numbers, indicators])
        numbers = self._strongest(numbers, _MOST_NUMBERS)
        curved = numbers[:, :_MOST_CURVED]
        hinges = [np.maximum(curved, knot) for knot in np.quantile(curved, _KNOTS, axis=0)]
        ones = np.ones((len(sample), 1), np.float32)
        self._design = np.hstack([ones, _scaled(np.hstack([numbers, indicators, *hinges]))])
        self._categories = [
            as_groups(sample.codes[name])
            for name in recurring
            if sample.codes[name].max() >= MANY_LEVELS
        ]

    def _strongest(self, columns: Array, most: int) -> Array:
        powers = (np.square(_scaled(columns**k).T @ self._target).sum(axis=1) for k in (1, 2))
        return np.asarray(columns[:, np.argsort(-sum(powers), kind="stable")[:most]])

    def errors(self, groups: Array) -> Errors:
        """Cross-validate with whole groups."""
        fold = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _FOLDS
        parts = [(self._design[fold == k], self._target[fold == k]) for k in range(_FOLDS)]
        grams, moments = zip(*((x.T @ x, x.T @ y) for x, y in parts), strict=True)
        ridge = len(fold) * np.diag([1e-6, *np.ones(self._design.shape[1] - 1)])
        predicted = np.empty((len(_PENALTIES), *self._target.shape))
        for k, (held_out, _) in enumerate(parts):
            gram, moment = sum(grams) - grams[k], sum(moments) - moments[k]
            for at, penalty in enumerate(_PENALTIES):
                weights = np.linalg.solve(gram + penalty * ridge, moment)
                predicted[at, fold == k] = held_out @ weights.astype(np.float32)
        errors = self._target - predicted.clip(self._target.min(axis=0), self._target.max(axis=0))
        best = errors[np.square(errors).sum(axis=(1, 2)).argmin()]
        for levels in self._categories:
            sizes = np.bincount(levels)[:, None]
            best -= (group_means(best, levels) * (sizes - 1) / sizes)[levels]
        return Errors.of(best)

    def is_learnable(self, errors: Errors, groups: Array, share: float) -> bool:
        """Whether similar groups err alike, so that a better model would not make these errors."""
        alike = correlation.alike_within(self.inputs, groups)
        return correlation.with_lookalikes(errors.scaled, alike, groups) > share / 2


def _scaled(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / np.maximum(centred.std(axis=0), 1e-3), np.float32)
