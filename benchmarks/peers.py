"""Fit one peer on one split. Runs in the peers' own environment, so it never imports Lotcast.

Usage: python peers.py JOB_FOLDER, where the folder holds job.json (see suite.py).
"""

import json
import pickle
import sys
import time
from pathlib import Path

import pandas as pd
from timing import folder_bytes, prediction_speed


def fit_autogluon(train, job, model_folder):
    from autogluon.tabular import TabularPredictor

    regression = job["task"] == "regression"
    predictor = TabularPredictor(
        label=job["target"],
        problem_type=job["task"],
        eval_metric="rmse" if regression else "log_loss",
        path=str(model_folder),
        verbosity=1,
    ).fit(
        train,
        presets=job.get("preset", "best_quality"),
        time_limit=job["budget"],
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    # Without this, every call reads the models from disk again.
    predictor.persist(max_memory=None)
    return predictor.predict if regression else predictor.predict_proba


def _wrap_estimator(estimator, prepare, job, model_folder):
    model_folder.mkdir()
    (model_folder / "model.pickle").write_bytes(pickle.dumps(estimator))
    if job["task"] == "regression":
        return lambda rows: pd.Series(estimator.predict(prepare(rows)))
    return lambda rows: pd.DataFrame(
        estimator.predict_proba(prepare(rows)), columns=estimator.classes_
    )


def fit_flaml(train, job, model_folder):
    from flaml import AutoML

    regression = job["task"] == "regression"
    text = dict.fromkeys(train.select_dtypes(["object", "string"]).columns, object)
    train = train.astype(text)
    text.pop(job["target"], None)
    automl = AutoML()
    automl.fit(
        train.drop(columns=job["target"]),
        train[job["target"]],
        task="regression" if regression else "classification",
        metric="rmse" if regression else "log_loss",
        time_budget=job["budget"],
        verbose=0,
    )
    return _wrap_estimator(automl, lambda rows: rows.astype(text), job, model_folder)


def fit_catboost(train, job, model_folder):
    from catboost import CatBoostClassifier, CatBoostRegressor

    features = train.drop(columns=job["target"])
    text = list(features.select_dtypes(["object", "string"]).columns)
    dates = list(features.select_dtypes("datetime").columns)

    def prepare(rows):
        rows = rows.fillna(dict.fromkeys(text, "missing"))
        return rows.astype(dict.fromkeys(text, object) | dict.fromkeys(dates, "int64"))

    kind = CatBoostRegressor if job["task"] == "regression" else CatBoostClassifier
    estimator = kind(verbose=False, allow_writing_files=False, cat_features=text)
    estimator.fit(prepare(features), train[job["target"]])
    return _wrap_estimator(estimator, prepare, job, model_folder)


PEERS = {"autogluon": fit_autogluon, "flaml": fit_flaml, "catboost": fit_catboost}


def main(folder):
    job = json.loads((folder / "job.json").read_text())
    train = pd.read_parquet(folder / "train.parquet")
    test = pd.read_parquet(folder / "test.parquet")
    started = time.perf_counter()
    predict = PEERS[job["system"]](train, job, folder / "model")
    seconds = time.perf_counter() - started

    predicted, speed = prediction_speed(predict, test)
    if job["task"] == "regression":
        predicted = predicted.to_frame("prediction")
    else:
        predicted = predicted.rename(columns=lambda label: f"p_{label}")
    predicted.to_parquet(folder / "predictions.parquet")
    measured = {"seconds": seconds, "model_bytes": folder_bytes(folder / "model"), **speed}
    (folder / "measured.json").write_text(json.dumps(measured))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
