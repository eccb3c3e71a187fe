"""What random forests and extra trees share."""

from typing import Any

import numpy as np

from lotcast.core.arrays import Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control, Deferred, Trees


def grow_trees(
    kind: Any, train: Dataset, params: dict[str, Any], control: Control, bootstrap: bool
) -> Deferred:
    """Average scikit-learn trees of class `kind`, added one by one so that time can stop them."""
    import sklearn

    from lotcast.trees.from_sklearn import convert, leaf_values

    settings = dict(params)
    most = settings.pop("trees")
    # Bounds the size of the saved model, which otherwise grows with the rows.
    settings["min_samples_leaf"] = max(settings["min_samples_leaf"], len(train) // 8_000)
    random = np.random.default_rng(control.seed)
    # The input check is the slow part of a small fit, but only it finds missing values.
    has_missing = bool(np.isnan(train.features).any())
    evenly = np.full(len(train), 1 / len(train))
    trees: list[Any] = []
    total: Any = 0.0

    def predict_valid() -> Predictions:
        return np.asarray(total / len(trees))

    with sklearn.config_context(skip_parameter_validation=True):
        for _ in control.each_round(predict_valid, most, patience=most):
            tree = kind(random_state=int(random.integers(2**31)), **settings)
            weights = random.multinomial(len(train), evenly) if bootstrap else None
            trees.append(tree.fit(train.features, train.target, weights, check_input=has_missing))
            if control.valid is not None:
                total = total + leaf_values(tree, control.valid.features)
    # More trees never harm, so an early stage that looks better does so by chance.
    control.stages = dict(list(control.stages.items())[-1:])
    return lambda: Trees(convert(trees))
