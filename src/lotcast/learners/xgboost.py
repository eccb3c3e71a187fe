"""XGBoost: depth-wise boosting."""

from typing import TYPE_CHECKING, Any

from lotcast.core.arrays import Array, Matrix, Predictions
from lotcast.core.dataset import Dataset
from lotcast.learners.base import MAX_ROUNDS, Control, Deferred, Trees
from lotcast.metrics.losses import from_margins
from lotcast.trees.agreement import check_agreement
from lotcast.trees.from_xgboost import convert

if TYPE_CHECKING:
    import xgboost


def _matrix(rows: Dataset, max_bin: int, threads: int) -> "xgboost.DMatrix":
    import xgboost

    # A DMatrix keeps its bins after the first fit.
    key = ("xgboost", max_bin)
    if key not in rows.memo:
        rows.memo[key] = xgboost.DMatrix(
            rows.features,
            rows.target,
            feature_types=["c" if count else "q" for count in rows.cardinalities],
            enable_categorical=True,
            nthread=threads,
        )
    matrix: xgboost.DMatrix = rows.memo[key]
    return matrix


def task_settings(train: Dataset) -> dict[str, Any]:
    """XGBoost's objective and related parameters for this target."""
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(train.classes, "multi:softprob")
    classes = {"num_class": train.classes} if train.classes > 2 else {}
    return {"objective": objective, "verbosity": 0, "max_bin": 256, **classes}


def converted(booster: "xgboost.Booster", train: Dataset) -> Trees:
    """The booster as `Trees`, checked against its own margins."""
    import xgboost

    def margins(rows: Matrix) -> Array:
        kinds = booster.feature_types
        matrix = xgboost.DMatrix(rows, feature_types=kinds, enable_categorical=True, nthread=1)
        return booster.predict(matrix, output_margin=True, validate_features=False)

    forest = convert(booster)
    check_agreement(forest.predict, margins, train.features)
    return Trees(forest, train.classes)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost with XGBoost, stopping early on the validation rows if there are any."""
    import xgboost

    settings = task_settings(train) | {"seed": control.seed, "nthread": control.threads, **params}
    most, patience = settings.pop("max_rounds", MAX_ROUNDS), settings.pop("patience", 25)
    parts = [train] if control.valid is None else [train, control.valid]
    matrices = [_matrix(rows, settings["max_bin"], control.threads) for rows in parts]
    booster = xgboost.Booster(settings, matrices)

    def predict_valid() -> Predictions:
        margins = booster.predict(matrices[1], output_margin=True, validate_features=False)
        return from_margins(margins, train.classes)

    for rounds in control.each_round(predict_valid, most, patience):
        booster.update(matrices[0], rounds - 1)
    return lambda: converted(booster, train)
