"""Each converter gives its library's output, by a sweep and by a walk."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble, tree
from tree_tables import CATEGORIES, assert_scores, fit_lightgbm, probes, table

from lotcast.core.errors import UserError
from lotcast.trees import from_catboost, from_lightgbm, from_sklearn, from_xgboost

FEATURES, TARGET = table()
CLASSES = np.digitize(TARGET, np.quantile(TARGET, [0.3, 0.7]))
TYPES = ["c" if column in CATEGORIES else "q" for column in range(FEATURES.shape[1])]


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        (TARGET, {}),
        (TARGET + 1e6, {}),
        (TARGET, {"num_leaves": 2}),
        (TARGET, {"num_leaves": 256, "min_data_in_leaf": 1}),
        (TARGET, {"num_leaves": 257, "min_data_in_leaf": 1}),
        (TARGET, {"min_gain_to_split": 1e9}),
        (TARGET, {"zero_as_missing": True}),
        (TARGET, {"use_missing": False}),
        (TARGET, {"boosting": "dart"}),
        (CLASSES == 0, {"objective": "binary"}),
        (CLASSES, {"objective": "multiclass", "num_class": 4}),
    ],
)
def test_lightgbm(target, settings):
    booster = fit_lightgbm(FEATURES, target, **settings)
    forest = from_lightgbm.convert(booster)
    rows = probes(forest, FEATURES)
    assert_scores(forest, rows, booster.predict(rows, raw_score=True, num_threads=1))


def test_lightgbm_random_forest_is_a_mean():
    booster = fit_lightgbm(FEATURES, TARGET, boosting="rf", bagging_fraction=0.5, bagging_freq=1)
    assert_scores(from_lightgbm.convert(booster), FEATURES, booster.predict(FEATURES))


def test_lightgbm_stops_at_its_best_iteration():
    booster = fit_lightgbm(FEATURES, TARGET)
    booster.best_iteration = 3
    expected = booster.predict(FEATURES, num_iteration=3)
    assert_scores(from_lightgbm.convert(booster), FEATURES, expected)


def test_lightgbm_linear_trees_are_refused():
    data = lightgbm.Dataset(FEATURES, TARGET)
    booster = lightgbm.train({"linear_tree": True, "verbose": -1, "num_threads": 1}, data, 2)
    with pytest.raises(UserError, match="linear_tree"):
        from_lightgbm.convert(booster)


def xgboost_matrix(features, target=None):
    return xgboost.DMatrix(
        features, target, feature_types=TYPES, enable_categorical=True, nthread=1
    )


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        (TARGET, {}),
        (TARGET, {"max_depth": 1}),
        (TARGET, {"max_depth": 14, "lambda": 0}),
        (TARGET, {"gamma": 1e9}),
        (TARGET, {"max_cat_to_onehot": 100}),
        (TARGET, {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0}),
        (TARGET, {"objective": "reg:absoluteerror"}),
        (np.c_[TARGET, -TARGET], {}),
        (CLASSES, {"objective": "count:poisson"}),
        (CLASSES == 0, {"objective": "binary:logistic"}),
        (CLASSES == 9, {"objective": "binary:logistic"}),
        (CLASSES, {"objective": "multi:softprob", "num_class": 3}),
        (CLASSES, {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}),
    ],
)
def test_xgboost(target, settings):
    booster = xgboost.train({"nthread": 1, **settings}, xgboost_matrix(FEATURES, target), 6)[:5]
    forest = from_xgboost.convert(booster)
    rows = probes(forest, FEATURES)
    assert_scores(forest, rows, booster.predict(xgboost_matrix(rows), output_margin=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings", [{"booster": "dart", "rate_drop": 0.5}, {"multi_strategy": "multi_output_tree"}]
)
def test_xgboost_other_models_are_refused(settings):
    data = xgboost.DMatrix(FEATURES, np.c_[TARGET, TARGET], nthread=1)
    with pytest.raises(UserError, match="plain trees"):
        from_xgboost.convert(xgboost.train({"nthread": 1, **settings}, data, 3))


def fit_catboost(data, **settings):
    quiet = {"iterations": 8, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return catboost.CatBoost(quiet | settings).fit(data)


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        (TARGET, {}),
        (TARGET, {"depth": 0}),
        (TARGET, {"depth": 1}),
        (TARGET, {"depth": 8, "nan_mode": "Max"}),
        (TARGET, {"depth": 10, "border_count": 16}),
        (TARGET, {"ignored_features": [0]}),
        (CLASSES // 2, {"loss_function": "Logloss"}),
        (CLASSES, {"loss_function": "MultiClass"}),
    ],
)
def test_catboost(target, settings):
    model = fit_catboost(catboost.Pool(FEATURES, target), **settings)
    model.set_scale_and_bias(0.7, list(np.atleast_1d(model.get_scale_and_bias()[1]) + 2.0))
    forest = from_catboost.convert(model)
    rows = probes(forest, FEATURES)
    assert_scores(forest, rows, model.predict(rows, "RawFormulaVal", thread_count=1))


@pytest.mark.parametrize(("categories", "policy"), [([0], "SymmetricTree"), ([], "Depthwise")])
def test_catboost_other_models_are_refused(categories, policy):
    data = catboost.Pool(np.nan_to_num(FEATURES).astype(int), TARGET, cat_features=categories)
    with pytest.raises(UserError, match="symmetric trees on numeric features"):
        from_catboost.convert(fit_catboost(data, grow_policy=policy))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (ensemble.RandomForestRegressor(5), TARGET),
        (ensemble.RandomForestRegressor(5, max_depth=1), TARGET + 1e6),
        (ensemble.RandomForestRegressor(2), 0 * TARGET),
        (ensemble.RandomForestClassifier(5, min_samples_leaf=9), CLASSES),
        (ensemble.ExtraTreesClassifier(5), CLASSES),
        (ensemble.ExtraTreesRegressor(5), np.c_[TARGET, CLASSES]),
    ],
)
def test_sklearn_forests(model, target):
    model.set_params(random_state=0).fit(FEATURES, target)
    forest = from_sklearn.convert(model.estimators_)
    rows = probes(forest, FEATURES)
    assert_scores(forest, rows, getattr(model, "predict_proba", model.predict)(rows))


def test_sklearn_weights():
    features = np.nan_to_num(FEATURES)
    model = ensemble.GradientBoostingRegressor(n_estimators=6, init="zero").fit(features, TARGET)
    forest = from_sklearn.convert(model.estimators_[:, 0], [model.learning_rate] * 6)
    assert_scores(forest, features, model.predict(features))
    with pytest.raises(UserError, match="one weight for each"):
        from_sklearn.convert(model.estimators_[:, 0], [1.0])


def test_sklearn_chain_hundreds_deep():
    features = np.arange(400, dtype=np.float32)[:, None]
    model = tree.DecisionTreeClassifier().fit(features, np.arange(400) % 2)
    assert model.get_depth() > 300
    assert_scores(from_sklearn.convert([model]), features, model.predict_proba(features))


def test_pure_leaves_are_stored_once():
    model = ensemble.ExtraTreesClassifier(5, random_state=0).fit(np.nan_to_num(FEATURES), CLASSES)
    forest = from_sklearn.convert(model.estimators_)
    assert forest.leaves.shape == (3, 3)
    assert forest.leaf_rows.dtype == np.uint8
