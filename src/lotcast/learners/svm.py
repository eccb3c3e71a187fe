"""A support vector machine with a Gaussian kernel: one per class, or one for regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Matrix, Predictions, Rows
from lotcast.core.dataset import Dataset
from lotcast.core.distances import distances
from lotcast.learners import linear
from lotcast.learners.base import Control
from lotcast.learners.linear import Linear
from lotcast.storage import stored

_PARTS = 3
_MOST_ROWS = 4_000
_MOST_CELLS = 400_000
_BLOCK_ROWS = 256
_STEPS_PER_ROW = 30


def _gram(features: Matrix, anchors: Array, gamma: float) -> Array:
    exponents = np.square(distances(features, anchors), dtype=np.float64)
    exponents *= -gamma
    return np.asarray(np.exp(exponents, out=exponents))


@stored("support vectors")
@dataclass(frozen=True)
class SupportVectors:
    """A fitted support vector machine with a Gaussian kernel."""

    #: Features by support vectors.
    anchors: Array
    gamma: float
    weights: Array
    bias: Array
    #: From margins to probabilities.
    link: Linear | None

    def predict(self, features: Matrix) -> Predictions:
        blocks = np.array_split(features, len(features) // _BLOCK_ROWS + 1)
        sums = [_gram(block, self.anchors, self.gamma) @ self.weights for block in blocks]
        margins = np.concatenate(sums) + self.bias
        return margins if self.link is None else self.link.predict(margins)


def _solve(gram: Array, train: Dataset, rows: Rows, params: dict[str, Any]) -> tuple[Array, Array]:
    """Learn from `rows`. Returns weights, for every row and output, and the biases."""
    from sklearn.svm import SVC, SVR

    settings = {"kernel": "precomputed", "C": params["cost"]}
    settings["max_iter"] = _STEPS_PER_ROW * len(train)
    among = gram if len(rows) == len(gram) else gram[np.ix_(rows, rows)]
    weights, bias = np.zeros((len(train), train.outputs)), np.zeros(train.outputs)
    for output, wanted in enumerate(train.target_matrix[rows].T):
        if len(np.unique(wanted)) > 1:
            machine = (SVC if train.classes else SVR)(**settings).fit(among, wanted)
            weights[rows[machine.support_], output] = machine.dual_coef_[0]
            bias[output] = machine.intercept_[0]
        elif train.classes:
            bias[output] = 1 if wanted.any() else -1
    return weights, bias


def _affordable(train: Dataset) -> Dataset:
    """A sample with every class in it: the work grows with the square of the rows."""
    most = min(_MOST_ROWS, _MOST_CELLS // train.width)
    rows = np.random.default_rng(0).permutation(len(train))[:most]
    firsts = np.unique(train.target, return_index=True)[1][: train.classes]
    return train.take(np.union1d(rows, firsts))


def fit(train: Dataset, params: dict[str, Any], control: Control) -> SupportVectors:
    """Fit on a sample, one class against the rest, with cross-fitted Platt scaling."""
    train = _affordable(train)
    gamma = params["gamma"] / max(float(train.features.var(axis=0).sum()), 1e-6)
    gram = _gram(train.features, train.features.T, gamma)
    link = None
    if train.classes:
        # A machine's margins on its own rows would make the probabilities too sure.
        part = train.random_parts(_PARTS, control.seed)
        margins = np.empty((len(train), train.outputs))
        for number in np.unique(part):
            weights, bias = _solve(gram, train, np.flatnonzero(part != number), params)
            margins[part == number] = gram[part == number] @ weights + bias
        link = linear.fit(train.with_features(margins), {"penalty": 0.1}, control)
    weights, bias = _solve(gram, train, np.arange(len(train)), params)
    support = weights.any(axis=1)
    anchors = np.ascontiguousarray(train.features[support].T)
    return SupportVectors(anchors, gamma, weights[support], bias, link)
