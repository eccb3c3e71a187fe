"""A random forest on binned features, each tree grown by LightGBM on all the cores it is given."""

from typing import Any

from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control, Deferred
from lotcast.learners.lightgbm import add_rounds, converted, start_booster, valid_predictions


def fit(train: Dataset, params: dict[str, Any], control: Control) -> Deferred:
    """Average trees grown in LightGBM's random forest mode."""
    settings = {"boosting": "rf", **params}
    trees = settings.pop("trees")
    booster = start_booster(train, settings, control)
    rounds = control.each_round(lambda: valid_predictions(booster, train.classes), trees, trees)
    add_rounds(booster, rounds, control.threads)
    # More trees never harm, so an early stage that looks better does so by chance.
    control.stages = dict(list(control.stages.items())[-1:])
    return converted(booster, train)
