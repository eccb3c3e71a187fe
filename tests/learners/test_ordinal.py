import numpy as np

from lotcast.core.dataset import Dataset
from lotcast.learners import get_learner, get_spec
from lotcast.learners.base import Control
from lotcast.metrics.losses import row_losses

CUTS = np.array([-3.0, -2.5, 0.0, 1.0, 3.5])


def graded(rows, seed):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, 4)).astype(np.float32)
    hidden = 2 * features[:, 0] + np.abs(features[:, 1]) + random.logistic(size=rows)
    return Dataset(features, np.digitize(hidden, CUTS), np.zeros(4, int), len(CUTS) + 1, True)


def tuned(learner, rows):
    control = Control(valid=graded(3_000, 1))
    params = get_spec(learner).defaults | {"num_leaves": 4}
    fitted = get_learner(learner).fit(graded(rows, 0), params, control)()
    return fitted, row_losses(control.valid.target, fitted.predict(control.valid.features)).mean()


def test_it_recovers_the_spacing_of_the_grades():
    np.testing.assert_allclose(np.diff(tuned("ordinal", 5_000)[0].cuts[1:-1]), np.diff(CUTS), 0.15)


def test_the_order_helps_on_few_rows():
    assert tuned("ordinal", 300)[1] < tuned("lightgbm", 300)[1] - 0.03
