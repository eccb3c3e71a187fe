"""scikit-learn estimators as learners."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from skops import io
from support import fit, process_table

from lotcast.core.errors import UserError
from lotcast.models.folder import load_model

ONCE = {"holdout": 0.3, "folds": 2}
RIDGE = "sklearn.linear_model.Ridge"
OWN = """
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


def halve(values):
    return values / 2


class Helper:
    pass


class Undeclared(Ridge):
    def fit(self, features, target):
        self.helper_ = Helper()
        return super().fit(features, target)


class Declared(Undeclared):
    TRUSTED_TYPES = ["own_estimators.Helper"]


HALVED = make_pipeline(FunctionTransformer(halve), Ridge())
"""


def with_missing_values(frame):
    return frame.assign(x3=frame.x3.where(frame.x3 < 1), tool=frame.tool.where(frame.x3 > -1.5))


@pytest.fixture
def own_estimators(tmp_path, monkeypatch):
    (tmp_path / "own_estimators.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    ("learner", "classes"),
    [
        ("sklearn.ensemble.HistGradientBoostingRegressor", 0),
        ("sklearn.ensemble.AdaBoostRegressor", 0),
        ("sklearn.neighbors.KNeighborsRegressor", 0),
        ("sklearn.cross_decomposition.PLSRegression", 0),
        ("sklearn.gaussian_process.GaussianProcessClassifier", 2),
        ("sklearn.neural_network.MLPClassifier", 3),
        ("sklearn.svm.LinearSVC", 2),
        ("sklearn.linear_model.RidgeClassifier", 3),
        ("xgboost.XGBRegressor", 0),
        ("lightgbm.LGBMRegressor", 0),
        ("own_estimators.HALVED", 0),
        ("own_estimators.Declared", 0),
    ],
)
def test_it_learns_and_is_saved(learner, classes, tmp_path, own_estimators):
    frame = with_missing_values(process_table(300, classes=classes))
    model = fit(frame, learners=learner, **ONCE).model
    assert model.card.score.value < 0.9 * model.card.score.baseline
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").predict_array(frame), model.predict_array(frame)
    )


def test_it_is_tuned_and_stacks():
    config = {"defaults": {"tol": 0.01}, "space": {"alpha": [0.1, 1e6]}}
    settings = {"tuning": "grid", "configs": {RIDGE: config}, "ensemble": "stack", "stacker": RIDGE}
    ensemble = fit(process_table(), learners=RIDGE, **settings, **ONCE).model.ensemble
    assert ensemble.members[0][0].config.params == {"tol": 0.01, "alpha": 0.1}
    assert ensemble.combiner.learner.config.learner == RIDGE


def test_a_value_that_is_missing_only_at_prediction_is_filled():
    frame, bare = process_table(), {RIDGE: {"transformers": []}}
    model = fit(frame, learners=RIDGE, configs=bare, **ONCE).model
    assert np.isfinite(model.predict_array(with_missing_values(frame))).all()


@pytest.mark.parametrize(
    ("learner", "settings", "message"),
    [
        ("sklearn.svm.SVC", {}, "needs classes"),
        (RIDGE, {"task": "classification"}, "does not take classes"),
        ("sklearn.cluster.KMeans", {}, "neither a classifier nor a regressor"),
        ("sklearn.ensemble.VotingRegressor", {}, "Create an instance"),
        ("sklearn.svm.SVX", {}, "There is no learner 'sklearn.svm.SVX'"),
        (RIDGE, {"configs": {RIDGE: {"defaults": {"alfa": 1}}}}, "Invalid parameter 'alfa'"),
        ("own_estimators.Undeclared", {}, "'own_estimators.Helper'.*TRUSTED_TYPES"),
    ],
)
def test_what_cannot_work_is_explained(learner, settings, message, own_estimators):
    frame = process_table(200).assign(y=lambda rows: rows.y.round().clip(0, 2))
    with pytest.raises(UserError, match=message):
        fit(frame, learners=learner, **{"task": "regression"} | settings, **ONCE)


def test_an_archive_with_a_foreign_function_is_not_opened():
    from sklearn.preprocessing import FunctionTransformer

    fitted = fit(process_table(100), learners=RIDGE, **ONCE).model.ensemble.members[0][0].predictor
    archive = np.frombuffer(io.dumps(FunctionTransformer(sys.getsizeof)), np.uint8)
    with pytest.raises(UserError, match=r"'sys\.getsizeof', which a model may not load"):
        replace(fitted, archive=archive)
