"""One decision tree."""

from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners.base import Constant, Control, Trees


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Trees:
    """Grow one CART tree with smoothed leaves."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    from lotcast.trees.from_sklearn import convert

    kind = DecisionTreeClassifier if train.classes else DecisionTreeRegressor
    model = kind(random_state=control.seed % 2**32, **params).fit(train.features, train.target)
    # Each leaf gets one more row of the overall mean, so that no class is ever ruled out.
    values, counts = model.tree_.value, model.tree_.n_node_samples[:, None, None]
    values[:] = (values * counts + Constant.of(train).predicted) / (counts + 1)
    return Trees(convert([model]))
