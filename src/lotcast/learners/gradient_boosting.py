"""scikit-learn's gradient boosting."""

from dataclasses import replace
from typing import Any

import numpy as np

from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control, Deferred, Trees
from lotcast.metrics.losses import from_margins


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost with scikit-learn, stopping early on the validation rows if there are any."""
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    from lotcast.trees.from_sklearn import convert, leaf_values
    from lotcast.trees.packing import narrow

    settings = dict(params)
    most = settings.pop("max_rounds")
    kind = GradientBoostingClassifier if train.classes else GradientBoostingRegressor
    model = kind(n_estimators=control.rounds or most, random_state=control.seed % 2**32, **settings)
    # The library starts from the mean, or the classes' log odds, and keeps that outside its trees.
    initial = train.target_matrix.mean(axis=0, dtype=np.float64)
    if train.classes:
        initial = np.log(initial / (1 - initial) if train.classes == 2 else initial)
    margins = initial
    rounds = control.each_round(lambda: from_margins(margins, train.classes), most)

    def should_stop(index: int, *_: object) -> bool:
        nonlocal margins
        if (valid := control.valid) is not None:
            steps = [leaf_values(tree, valid.features) for tree in model.estimators_[index]]
            margins = margins + model.learning_rate * np.column_stack(steps)
        return next(rounds, None) is None

    def build() -> Trees:
        trees = model.estimators_.ravel()
        forest = convert(trees, [model.learning_rate] * len(trees))
        outputs = narrow(np.arange(len(trees)) % train.outputs)
        bias = initial + forest.bias / train.outputs
        return Trees(replace(forest, tree_outputs=outputs, bias=bias), train.classes)

    next(rounds)
    model.fit(train.features, train.target, monitor=should_stop)
    return build
