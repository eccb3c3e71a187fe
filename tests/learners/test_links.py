"""A converted model predicts what its library does, or is refused."""

import numpy as np
import pytest

from lotcast import storage
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError
from lotcast.learners import get_learner, gradient_boosting, lightgbm
from lotcast.learners.base import Control


def rows(classes, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(600, 3)).astype(np.float32)
    target = features[:, 0] + features[:, 1] ** 2 - 1 + random.normal(0, 0.3, 600)
    if classes:
        target = np.digitize(target, np.linspace(-1, 1, classes + 1)[1:-1])
    return Dataset(features, target, np.zeros(3, int), classes)


LINKS = [
    (0, {"reg_sqrt": True}),
    (2, {"sigmoid": 2.5}),
    (3, {"objective": "multiclassova"}),
    (3, {"objective": "ovr", "sigmoid": 0.4}),
    (2, {"objective": "cross_entropy"}),
]


@pytest.mark.parametrize(("classes", "params"), LINKS)
@pytest.mark.parametrize("learner", ["lightgbm", "parallel_forest"])
def test_the_saved_model_is_the_one_that_was_validated(learner, classes, params, tmp_path):
    control = Control(rounds=12, valid=rows(classes, seed=1))
    forest = {"trees": 12, "bagging_fraction": 0.6} if learner == "parallel_forest" else {}
    storage.write(
        get_learner(learner).fit(rows(classes), params | forest, control)(), tmp_path / "m"
    )
    predicted = storage.read(tmp_path / "m").predict(control.valid.features)
    np.testing.assert_allclose(predicted, control.stages[12], atol=1e-5)
    assert not classes or np.allclose(predicted.sum(axis=1), 1)


@pytest.mark.parametrize(("classes", "params"), LINKS[:3])
def test_a_fit_in_parts_has_the_same_link(classes, params):
    train, params = rows(classes), params | {"learning_rate": 0.2}
    whole, parts = (
        lightgbm.fit(train, params | more, Control(rounds=rounds))().predict(train.features)
        for more, rounds in (({}, 20), ({"part_rows": 600}, 32))
    )
    assert np.abs(whole - parts).mean() < 0.07 * whole.std()


@pytest.mark.parametrize(("classes", "loss"), [(0, "huber"), (2, "exponential"), (3, "log_loss")])
def test_scikit_learns_other_losses_are_kept(classes, loss):
    control = Control(valid=rows(classes, seed=1))
    trees = gradient_boosting.fit(rows(classes), {"max_rounds": 8, "loss": loss}, control)()
    np.testing.assert_allclose(trees.predict(control.valid.features), control.stages[8], atol=1e-5)


@pytest.mark.parametrize("objective", ["cross_entropy_lambda", "regression", "poisson"])
def test_another_link_fails_its_trial(objective):
    with pytest.raises(UserError, match="would not predict what the library does"):
        lightgbm.fit(rows(2), {"objective": objective}, Control(rounds=5))
