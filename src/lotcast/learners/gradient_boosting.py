"""scikit-learn's gradient boosting."""

from dataclasses import replace
from typing import Any

import numpy as np

from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control, Deferred, Trees
from lotcast.metrics.losses import from_margins
from lotcast.trees.agreement import check_agreement


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost with scikit-learn, stopping early on the validation rows if there are any."""
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    from lotcast.trees.from_sklearn import convert, leaf_values
    from lotcast.trees.packing import narrow

    settings = dict(params)
    most = settings.pop("max_rounds")
    kind = GradientBoostingClassifier if train.classes else GradientBoostingRegressor
    model = kind(n_estimators=control.rounds or most, random_state=control.seed % 2**32, **settings)
    # The exponential loss works in half log odds.
    rate = model.learning_rate * (2 if model.loss == "exponential" else 1)
    margins: Any = None

    def initial() -> Any:
        """What the library starts from, which it keeps outside its trees."""
        if not train.classes:
            return model.init_.predict(train.features[:1])
        logs = np.log(model.init_.predict_proba(train.features[:1])[0])
        return np.diff(logs) if train.classes == 2 else logs

    rounds = control.each_round(lambda: from_margins(margins, train.classes), most)

    def should_stop(index: int, *_: object) -> bool:
        nonlocal margins
        if (valid := control.valid) is not None:
            steps = [leaf_values(tree, valid.features) for tree in model.estimators_[index]]
            margins = (margins if index else initial()) + rate * np.column_stack(steps)
        return next(rounds, None) is None

    def build() -> Trees:
        trees = model.estimators_.ravel()
        forest = convert(trees, [rate] * len(trees))
        outputs = narrow(np.arange(len(trees)) % train.outputs)
        bias = initial() + forest.bias / train.outputs
        built = Trees(replace(forest, tree_outputs=outputs, bias=bias), train.classes)
        library = model.predict_proba if train.classes else model.predict
        check_agreement(built.predict, library, train.features)
        return built

    next(rounds)
    model.fit(train.features, train.target, monitor=should_stop)
    return build
