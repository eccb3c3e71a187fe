"""Random forest: deep trees on resampled rows."""

from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners.bagging import grow_trees
from lotcast.learners.base import Control, Deferred


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Average trees, each grown on a bootstrap sample."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeClassifier if train.classes else DecisionTreeRegressor
    return grow_trees(kind, train, params, control, bootstrap=True)
