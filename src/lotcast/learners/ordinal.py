"""Proportional odds for grades: LightGBM boosts one hidden score, which cuts divide into grades."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import MAX_ROUNDS, Control, Deferred
from lotcast.learners.lightgbm import raw_forest, start_booster
from lotcast.storage import stored
from lotcast.trees import Forest


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))


def _probabilities(hidden: Array, cuts: Array) -> Predictions:
    return np.diff(_sigmoid(cuts - hidden.reshape(-1, 1)), axis=1)


@stored("ordinal")
@dataclass(frozen=True)
class Ordinal:
    """A cumulative logit model whose latent score is a sum of trees."""

    forest: Forest
    #: Rising. Grade `g` lies between cuts `g` and `g + 1`, and the outer two are infinite.
    cuts: Array

    def predict(self, features: Matrix) -> Predictions:
        return _probabilities(self.forest.predict(features), self.cuts)


def _step_cuts(cuts: Array, grades: Array, below: Array, above: Array) -> None:
    """Half a Newton step. `below` and `above` are each row's chances up to its two cuts."""
    widths, counts = np.diff(cuts), np.bincount(grades)
    push = 1 / np.expm1(widths)
    stiffness = counts * push * (1 + push)
    gradient = (np.bincount(grades, below) + counts * push)[1:]
    gradient -= (np.bincount(grades, 1 - above) + counts * push)[:-1]
    curvature = (np.bincount(grades, below * (1 - below)) + stiffness)[1:]
    curvature += (np.bincount(grades, above * (1 - above)) + stiffness)[:-1]
    # A third of the way to a neighbour at most, which keeps the cuts in order.
    cuts[1:-1] += (-0.5 * gradient / (curvature + 1)).clip(-widths[:-1] / 3, widths[1:] / 3)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost the latent score, and move the cuts a little in each round."""
    settings: dict[str, Any] = params | {"objective": "none", "num_class": 1}
    most, patience = settings.pop("max_rounds", MAX_ROUNDS), settings.pop("patience", 25)
    booster = start_booster(train, settings, Control(control.seed, control.threads))
    shares = np.bincount(train.target).cumsum()[:-1] / len(train)
    cuts = np.concatenate([[-np.inf], np.log(shares / (1 - shares)), [np.inf]])
    hidden: Any = 0.0
    scored = 0

    def objective(predicted: Array, _: object) -> tuple[Array, Array]:
        below, above = (_sigmoid(cuts[train.target + side] - predicted) for side in (0, 1))
        _step_cuts(cuts, train.target, below, above)
        return 1 - below - above, below * (1 - below) + above * (1 - above)

    def predict_valid() -> Predictions:
        nonlocal hidden, scored
        assert control.valid is not None
        hidden = hidden + booster.predict(
            control.valid.features, scored, raw_score=True, num_threads=control.threads
        )
        scored = booster.current_iteration()
        return _probabilities(hidden, cuts)

    for _ in control.each_round(predict_valid, most, patience):
        booster.update(fobj=objective)
    return lambda: Ordinal(raw_forest(booster, train), cuts)
