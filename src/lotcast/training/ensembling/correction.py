"""A second layer: small trees on the features and the members' scores, which mend the result."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Rows
from lotcast.core.dataset import Dataset
from lotcast.learners.base import Control
from lotcast.learners.lightgbm import add_rounds, start_booster
from lotcast.metrics.losses import free_margins, row_losses
from lotcast.metrics.uncertainty import bootstrap
from lotcast.models.ensemble import Correction
from lotcast.training.ensembling.selection import Choice, validation_parts, validation_rows
from lotcast.training.tuning.search import Search

#: What trying it takes, mostly to load LightGBM.
SECONDS = 0.7
_ROUNDS = 80
_PARAMS = {"learning_rate": 0.04, "num_leaves": 6, "feature_fraction": 0.5, "lambda_l2": 5.0}
_FEWEST_ROWS = 1_000
#: Validation rows times inputs times outputs.
_MOST_WORK = 3_000_000
_ALPHA = 0.15


def may_correct(search: Search) -> bool:
    """In time order, the layer would be checked on the neighbours of rows that it learnt from."""
    prepared, data, rows = search.prepared, search.prepared.data, len(search.truth)
    recipe = prepared.problem.recipe
    is_free = recipe.ensemble == "auto" and prepared.portfolio.tunes and not recipe.final
    work = rows * (data.width + 10 * data.outputs) * data.outputs
    return is_free and prepared.plan.order is None and rows >= _FEWEST_ROWS and work <= _MOST_WORK


def with_correction(choice: Choice) -> Choice:
    """It is kept only if it clearly helps on validation rows that it did not learn from."""
    from lotcast.trees.from_lightgbm import convert

    search, predicted = choice.search, choice.predicted
    data, truth = search.prepared.data.take(validation_rows(search)), search.truth
    members = np.array([trial.predicted for trial in choice.trials])
    inputs = Correction.inputs(predicted, members, data.features)
    # An amount's errors are the target, as float32 could round a large amount coarsely.
    target = truth if data.classes else truth - predicted[:, 0]
    table = Dataset(inputs, target, np.zeros(inputs.shape[1], int), data.classes)

    def fit(rows: Rows) -> Correction:
        margins = free_margins(predicted[rows]) if data.classes else None
        booster = start_booster(table.take(rows), _PARAMS | {"max_bin": 63}, Control(), margins)
        add_rounds(booster, range(_ROUNDS), threads=1)
        return Correction(convert(booster))

    part, corrected = validation_parts(search), predicted.copy()
    before = row_losses(truth, predicted, search.absolute)
    for number in np.unique(part) if part.any() else ():
        own = part == number
        layer = fit(np.flatnonzero(~own))
        corrected[own] = layer.apply(predicted[own], members[:, own], data.features[own])
        if row_losses(truth, corrected, search.absolute).sum() >= before.sum():
            return choice
    gains = before - row_losses(truth, corrected, search.absolute)
    units = search.prepared.plan.units(validation_rows(search))
    if bootstrap(lambda weights: float(weights @ gains), units).bound(_ALPHA) <= 0:
        return choice
    return replace(choice, correction=fit(np.arange(len(truth))), predicted=corrected)
