"""CatBoost: boosting with symmetric trees. Categories reach it target-encoded."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners.base import MAX_ROUNDS, Control, Deferred, Trees, checkpoints
from lotcast.metrics.losses import from_margins
from lotcast.trees.agreement import check_agreement


@dataclass
class _StopInTime:
    control: Control

    def after_iteration(self, info: Any) -> bool:
        return bool(info.iteration < 10 or not self.control.out_of_time)


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Boost with CatBoost, stopping early on the validation rows if there are any."""
    import catboost

    from lotcast.trees.from_catboost import convert

    settings = dict(params)
    most, patience = settings.pop("max_rounds", MAX_ROUNDS), settings.pop("patience", 60)
    model = catboost.CatBoost(
        {
            "loss_function": {0: "RMSE", 2: "Logloss"}.get(train.classes, "MultiClass"),
            "iterations": control.rounds or most,
            "random_seed": control.seed,
            "thread_count": control.threads,
            "allow_writing_files": False,
            "logging_level": "Silent",
            **settings,
        }
    )

    def build() -> Trees:
        forest = convert(model)
        margins = partial(model.predict, prediction_type="RawFormulaVal", thread_count=1)
        check_agreement(forest.predict, margins, train.features)
        return Trees(forest, train.classes)

    pool = catboost.Pool(train.features, train.target, thread_count=control.threads)
    if control.valid is None:
        model.fit(pool)
        return build

    valid = catboost.Pool(
        control.valid.features, control.valid.target, thread_count=control.threads
    )
    model.fit(
        pool,
        eval_set=valid,
        early_stopping_rounds=patience,
        use_best_model=False,
        callbacks=[_StopInTime(control)],
    )
    stops = [
        *itertools.takewhile(lambda r: r < model.tree_count_, checkpoints()),
        model.tree_count_,
    ]
    margins: Any = 0.0
    for start, stop in itertools.pairwise([0, *stops]):
        margins = margins + model.predict(valid, "RawFormulaVal", start, stop, control.threads)
        control.record(stop, from_margins(margins, train.classes))
    return build
