"""The metrics that users see. Each takes row weights, so that one bootstrap serves all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Predictions, Rows
from lotcast.core.errors import UserError
from lotcast.core.extensions import ExtensionRegistry
from lotcast.metrics.losses import row_losses
from lotcast.storage import stored


@stored("predictions", predicted="scores")
@dataclass(frozen=True)
class LabelledPredictions:
    """Predictions beside the truth."""

    truth: Array
    predicted: Predictions
    #: The class chosen for each row, or the value.
    chosen: Array
    #: The class that precision, recall and F1 refer to. None averages over the classes.
    positive: int | None = None

    def take(self, rows: Rows) -> "LabelledPredictions":
        """Only these rows."""
        return LabelledPredictions(
            self.truth[rows], self.predicted[rows], self.chosen[rows], self.positive
        )

    @classmethod
    def join(cls, parts: "list[LabelledPredictions]") -> "LabelledPredictions":
        """The parts, one after the other."""
        sides = zip(*((part.truth, part.predicted, part.chosen) for part in parts), strict=True)
        truth, predicted, chosen = map(np.concatenate, sides)
        return cls(truth, predicted, chosen, parts[0].positive)

    def confusion(self, weights: Array | None = None) -> Array:
        """True classes down, chosen classes across."""
        classes = self.predicted.shape[1]
        cells = np.bincount(self.truth * classes + self.chosen, weights, classes**2)
        return cells.reshape(classes, classes)


Weighted = Callable[[Array], float]


@dataclass(frozen=True)
class Metric:
    """A way to score predictions. Calling it gives the score with all rows weighted alike."""

    name: str
    classification: bool
    higher_is_better: bool
    #: Does the work that no weight changes, and returns the score as a function of weights.
    prepare: Callable[[LabelledPredictions], Weighted]
    #: The lowest and the highest score that is possible.
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def perfect(self) -> float:
        """The best score that is possible."""
        return self.bounds[self.higher_is_better]

    def __call__(self, predictions: LabelledPredictions) -> float:
        return self.prepare(predictions)(np.ones(len(predictions.truth)))


def _mean(values: Array) -> Weighted:
    return lambda weights: float(weights @ values / weights.sum())


def _rmse(p: LabelledPredictions) -> Weighted:
    squared = _mean(row_losses(p.truth, p.predicted))
    return lambda weights: float(np.sqrt(squared(weights)))


def _r2(p: LabelledPredictions) -> Weighted:
    centred = p.truth - p.truth.mean()
    error, mean, square = _mean(row_losses(p.truth, p.predicted)), _mean(centred), _mean(centred**2)
    return lambda weights: 1 - error(weights) / max(square(weights) - mean(weights) ** 2, 1e-300)


def _per_class(truth_share: float) -> Callable[[LabelledPredictions], Weighted]:
    """Hits over a mix of true and chosen counts: recall at 1, precision at 0, F1 between."""

    def prepare(p: LabelledPredictions) -> Weighted:
        def score(weights: Array) -> float:
            cells = p.confusion(weights)
            true, chosen = cells.sum(axis=1), cells.sum(axis=0)
            size = truth_share * true + (1 - truth_share) * chosen
            values = cells.diagonal() / np.maximum(size, 1e-12)
            return float(
                values[true + chosen > 0].mean() if p.positive is None else values[p.positive]
            )

        return score

    return prepare


def _roc_auc(p: LabelledPredictions) -> Weighted:
    classes = range(p.predicted.shape[1]) if p.positive is None else [p.positive]
    ranked = [(p.truth == c, np.unique(p.predicted[:, c], return_inverse=True)[1]) for c in classes]

    def score(weights: Array) -> float:
        areas = []
        for is_class, rank in ranked:
            hits, rest = (
                np.bincount(rank, weights * is_class),
                np.bincount(rank, weights * ~is_class),
            )
            if pairs := hits.sum() * rest.sum():
                areas.append(hits @ (rest.cumsum() - rest / 2) / pairs)
        return float(np.mean(areas)) if areas else 0.5

    return score


def _kappa(p: LabelledPredictions) -> Weighted:
    grades = np.arange(p.predicted.shape[1])
    penalty = np.subtract.outer(grades, grades) ** 2

    def score(weights: Array) -> float:
        cells = p.confusion(weights)
        by_chance = (penalty * np.outer(cells.sum(axis=1), cells.sum(axis=0))).sum() / cells.sum()
        return float(1 - (penalty * cells).sum() / by_chance) if by_chance else 0.0

    return score


def _adopt(name: str, found: Any) -> Metric:
    if not isinstance(found, Metric):
        raise UserError(f"The entry point of the metric {name!r} must name a {__name__}.Metric.")
    return replace(found, name=name)


_LOSS, _SHARE, _UP_TO_ONE = (0.0, np.inf), (0.0, 1.0), (-np.inf, 1.0)
_BUILT_IN = (
    Metric("log_loss", True, False, lambda p: _mean(row_losses(p.truth, p.predicted)), _LOSS),
    Metric("accuracy", True, True, lambda p: _mean(p.truth == p.chosen), _SHARE),
    Metric("f1", True, True, _per_class(0.5), _SHARE),
    Metric("precision", True, True, _per_class(0), _SHARE),
    Metric("recall", True, True, _per_class(1), _SHARE),
    Metric("roc_auc", True, True, _roc_auc, _SHARE),
    Metric("quadratic_kappa", True, True, _kappa, _UP_TO_ONE),
    Metric("rmse", False, False, _rmse, _LOSS),
    Metric("mae", False, False, lambda p: _mean(np.abs(p.chosen - p.truth)), _LOSS),
    Metric("r2", False, True, _r2, _UP_TO_ONE),
)
METRICS = ExtensionRegistry[Metric]("metric", {m.name: m for m in _BUILT_IN}, _adopt)


def all_scores(predictions: LabelledPredictions, ordered: bool = False) -> dict[str, float]:
    """Every built-in metric that suits the task. `ordered` says that the classes are grades."""
    classification = predictions.predicted.shape[1] > 1
    return {
        m.name: m(predictions)
        for m in _BUILT_IN
        if m.classification == classification and (ordered or m.name != "quadratic_kappa")
    }
