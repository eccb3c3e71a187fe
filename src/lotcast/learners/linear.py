"""Logistic regression for classes, ridge regression for numbers."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.metrics.losses import from_margins
from lotcast.storage import stored

_PENALTIES = np.geomspace(1e-7, 100, 19)
_MOST_JUDGED_ROWS = 4_000


@stored("linear")
@dataclass(frozen=True)
class Linear:
    """A linear model, with a softmax link for classes."""

    weights: Array
    bias: Array
    classes: int

    def predict(self, features: Matrix) -> Predictions:
        return from_margins(features.astype(np.float64) @ self.weights + self.bias, self.classes)


def best_penalty(features: Array, outputs: Array) -> float:
    """The ridge penalty under which each row is predicted best from all the others."""
    from sklearn.linear_model import RidgeCV

    every = len(features) // _MOST_JUDGED_ROWS + 1
    ridge = RidgeCV(_PENALTIES * features.shape[1])
    return float(ridge.fit(features[::every].astype(np.float64), outputs[::every]).alpha_)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Linear:
    """Fit with an L2 penalty. `penalty: auto` chooses it by leave-one-out."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    features: Array = train.features
    if params["penalty"] == "auto":
        # A faint penalty needs double precision.
        features = features.astype(np.float64)
        penalty = best_penalty(features, train.target_matrix)
    else:
        # Per feature, so that one setting suits narrow and wide tables.
        penalty = params["penalty"] * train.width
    model = LogisticRegression(C=1 / penalty, max_iter=150) if train.classes else Ridge(penalty)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(features, train.target)
    weights = np.atleast_2d(model.coef_).T.astype(np.float64)
    return Linear(weights, np.atleast_1d(model.intercept_), train.classes)
