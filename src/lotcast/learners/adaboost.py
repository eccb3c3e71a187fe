"""AdaBoost: SAMME for classes, and for regression AdaBoost.R2 with a weighted mean."""

from typing import Any

import numpy as np

from lotcast.core.arrays import Array, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control, Deferred, Trees
from lotcast.metrics.losses import from_margins


def _misses(predicted: Array, train: Dataset) -> Array:
    """Per row, between 0 for a hit and 1 for the worst miss."""
    if train.classes:
        return np.asarray(1 - predicted[np.arange(len(train)), train.target])
    errors = np.abs(predicted[:, 0] - train.target)
    return np.asarray(errors / max(errors.max(), 1e-12))


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost trees, each on rows reweighted by the errors of the one before."""
    import sklearn
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    from lotcast.trees.from_sklearn import convert, leaf_values

    settings = dict(params)
    most, rate = settings.pop("max_rounds"), settings.pop("learning_rate")
    kind = DecisionTreeClassifier if train.classes else DecisionTreeRegressor
    random = np.random.default_rng(control.seed)
    weights = np.full(len(train), 1 / len(train))
    trees: list[Any] = []
    says: list[float] = []
    total: Any = 0.0

    def divisor() -> float:
        # Summed votes are log odds, while regression trees are averaged.
        return 1.0 if train.classes else float(sum(says))

    def predict_valid() -> Predictions:
        return from_margins(total / divisor(), train.classes)

    with sklearn.config_context(skip_parameter_validation=True):
        for _ in control.each_round(predict_valid, most):
            tree = kind(random_state=int(random.integers(2**31)), **settings)
            nodes = tree.fit(train.features, train.target, weights).tree_
            if train.classes:
                nodes.value[:] = np.eye(train.classes)[nodes.value.argmax(axis=2)]
            misses = _misses(leaf_values(tree, train.features), train)
            error = np.clip(weights @ misses, 0.5 / len(train), 1 - 1e-6)
            say = rate * max(np.log((1 - error) / error * max(train.classes - 1, 1)), 1e-6)
            weights = weights * np.exp(say * misses)
            weights /= weights.sum()
            trees.append(tree)
            says.append(say)
            if (valid := control.valid) is not None:
                total = total + say * leaf_values(tree, valid.features)
    return lambda: Trees(convert(trees, [say / divisor() for say in says]), train.classes)
