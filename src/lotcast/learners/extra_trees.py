"""Extra trees: deep trees with random thresholds. Strong where rows nearly repeat."""

from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners.bagging import grow_trees
from lotcast.learners.base import Control, Deferred


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Average extremely randomised trees, each grown on all rows."""
    from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

    kind = ExtraTreeClassifier if train.classes else ExtraTreeRegressor
    return grow_trees(kind, train, params, control, bootstrap=False)
