"""Time the compiled tree scorer beside each library's own predict, on one thread each.

Run `python benchmarks/scorer.py`. The first case is the model of the large regression study.
"""

import argparse
import tempfile
import time
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import xgboost
from rich.console import Console
from rich.table import Table
from sklearn.ensemble import ExtraTreesClassifier
from timing import folder_bytes

from lotcast import storage
from lotcast.trees import from_catboost, from_lightgbm, from_sklearn, from_xgboost, warm_up

FEATURES = 13
CATEGORY_SIZES = {0: 4, 1: 30, 2: 500}


def simulate(rows, seed, messy):
    """A smooth target with noise. A messy table has three categories and 10% missing values."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, FEATURES)).astype(np.float32)
    if messy:
        for column, size in CATEGORY_SIZES.items():
            features[:, column] = random.integers(size, size=rows)
    waves = np.sin(2 * features)
    target = waves.sum(axis=1) + waves[:, 3] * features[:, 4] + random.normal(0, 1.5, rows)
    if messy:
        features[random.random(features.shape) < 0.1] = np.nan
    return features, target


def fit_lightgbm(features, target, messy, **settings):
    data = lightgbm.Dataset(features, target, categorical_feature=list(CATEGORY_SIZES) * messy)
    base = {"num_threads": 1, "verbose": -1, "learning_rate": 0.02}
    booster = lightgbm.train(base | settings, data, 1000)
    return lambda rows: booster.predict(rows, num_threads=1), lambda: from_lightgbm.convert(booster)


def fit_xgboost(features, target, messy, **settings):
    types = ["c" if messy and column in CATEGORY_SIZES else "q" for column in range(FEATURES)]
    data = xgboost.DMatrix(features, target, feature_types=types, enable_categorical=True)
    booster = xgboost.train({"nthread": 1, "eta": 0.02, **settings}, data, 1000)
    return booster.inplace_predict, lambda: from_xgboost.convert(booster)


def fit_catboost(features, target, _, **settings):
    model = catboost.CatBoostRegressor(
        1000, thread_count=1, verbose=0, allow_writing_files=False, **settings
    ).fit(features, target)
    return lambda rows: model.predict(rows, thread_count=1), lambda: from_catboost.convert(model)


def fit_extra_trees(features, target, _):
    grades = np.digitize(target, [-1, 1])
    model = ExtraTreesClassifier(200, random_state=0).fit(features, grades)
    return model.predict_proba, lambda: from_sklearn.convert(model.estimators_)


CASES = {
    "LightGBM, depth 7, 127 leaves": (fit_lightgbm, False, {"max_depth": 7, "num_leaves": 127}),
    "LightGBM, 31 leaves": (fit_lightgbm, False, {}),
    "LightGBM, 255 leaves, messy": (fit_lightgbm, True, {"num_leaves": 255}),
    "XGBoost, depth 6": (fit_xgboost, False, {"max_depth": 6}),
    "XGBoost, depth 10, messy": (fit_xgboost, True, {"max_depth": 10}),
    "CatBoost, depth 6, messy": (fit_catboost, True, {"depth": 6}),
    "Extra trees, 3 classes": (fit_extra_trees, False, {}),
}


def timed(function, *arguments, repeats=1, **settings):
    """The result, and the least CPU seconds that it took."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = function(*arguments, **settings)
        seconds.append(time.process_time() - started)
    return result, min(seconds)


def measure(fit, messy, settings, train_rows, rows):
    (predict, convert), fit_seconds = timed(fit, *simulate(train_rows, 0, messy), messy, **settings)
    forest, convert_seconds = timed(convert)
    batch, _ = simulate(rows, 1, messy)
    _, first_seconds = timed(forest.predict, batch[:1])
    expected, library_seconds = timed(predict, batch, repeats=2)
    predicted, seconds = timed(forest.predict, batch, repeats=3)
    library_row, row = (
        np.median([timed(function, np.array([single]))[1] for single in batch[:25]])
        for function in (predict, forest.predict)
    )
    with tempfile.TemporaryDirectory() as folder:
        storage.write(forest, Path(folder, "forest"))
        size = folder_bytes(Path(folder))
    return {
        "batch, µs a row": f"{1e6 * seconds / rows:.2f}",
        "batch speed-up": f"{library_seconds / seconds:.1f}",
        "one row, µs": f"{1e6 * row:.0f}",
        "one row speed-up": f"{library_row / row:.1f}",
        "largest difference": f"{abs(predicted - expected.reshape(rows, -1)).max():.0e}",
        "convert, % of fit": f"{100 * convert_seconds / fit_seconds:.1f}",
        "first call, ms": f"{1e3 * first_seconds:.0f}",
        "MB": f"{size / 1e6:.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train-rows", type=int, default=20_000)
    parser.add_argument("--rows", type=int, default=20_000, help="rows in the scored batch")
    options = parser.parse_args()
    warm_up()
    results = {
        name: measure(*case, options.train_rows, options.rows) for name, case in CASES.items()
    }
    table = Table("model", *next(iter(results.values())))
    for name, result in results.items():
        table.add_row(name, *result.values())
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
