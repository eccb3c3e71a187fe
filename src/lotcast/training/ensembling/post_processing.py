"""Calibration and a decision threshold for classes, and natural limits for a numeric target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.acceptance import Costs
from lotcast.models.costs import part_costs
from lotcast.models.ensemble import LinearStacker, Threshold, choose
from lotcast.training.ensembling.out_of_fold import OutOfFold
from lotcast.training.ensembling.selection import Choice, Choices
from lotcast.training.ensembling.stacking import fit_linear_stacker

_THRESHOLD_METRICS = ("accuracy", "f1")
#: In standard errors.
_CLEARLY = 1.5
_FEWEST_PILED_ROWS, _LEAST_PILED_SHARE = 5, 0.01
#: A target that was always positive stays above this share of its least value.
_FLOOR_SHARE = 0.01

#: Higher is better.
Merit = Callable[[LabelledPredictions], float]


def post_process(choices: Choices) -> Choices:
    """Add calibration and a threshold where they help on unseen rows, or the target's limits."""
    shipped = _post_process(choices.shipped)
    held_out = [shipped if c is choices.shipped else _post_process(c) for c in choices.held_out]
    return Choices(choices.search, shipped, held_out)


def _post_process(choice: Choice) -> Choice:
    prepared = choice.validation.plan.prepared
    if not prepared.data.classes:
        return _within_limits(choice)
    choice, costs = _calibrated(choice), prepared.problem.recipe.costs
    return _with_threshold(choice) if costs is None else _with_least_cost(choice, costs)


def _within_limits(choice: Choice) -> Choice:
    """The recipe's `range`, or else where rows pile up, or else the sign that every label has."""
    validation, plan = choice.validation, choice.validation.plan
    # Rows that were set aside to score this choice have no say.
    aside = np.setdiff1d(OutOfFold(plan).rows, validation.rows)
    targets = np.delete(plan.prepared.data.target[plan.rows], np.searchsorted(plan.rows, aside))
    enough = max(_FEWEST_PILED_ROWS, _LEAST_PILED_SHARE * len(targets))

    def lower_limit(values: Array, declared: float) -> float:
        if np.isfinite(declared):
            return declared
        # Rows pile up at a limit, such as no defects or 100% yield, while a tail thins out.
        is_least = values == values.min()
        runner_up = np.count_nonzero(values == values.min(where=~is_least, initial=np.inf))
        is_piled = runner_up and is_least.sum() >= max(enough, 1.5 * runner_up)
        if is_piled:
            return float(values.min())
        return _FLOOR_SHARE * float(values.min()) if values.min() >= 0 else -np.inf

    given = plan.prepared.problem.recipe.range
    low, high = given.limits if given else (-np.inf, np.inf)
    limits = np.array([lower_limit(targets, low), -lower_limit(-targets, -high)])
    if np.isinf(limits).all():
        return choice
    return replace(choice, limits=limits, predicted=choice.predicted.clip(*limits))


def _calibrated(choice: Choice) -> Choice:
    validation, predicted = choice.validation, choice.predicted[None]

    def fit(at: Rows) -> LinearStacker:
        return fit_linear_stacker(predicted[:, at], validation.truth[at], np.ones(1))

    calibrated = validation.cross_predict(fit, predicted)
    if validation.loss(calibrated) >= validation.loss(choice.predicted):
        return choice
    return replace(choice, calibration=fit(np.arange(len(calibrated))), predicted=calibrated)


def _with_threshold(choice: Choice) -> Choice:
    validation, predicted = choice.validation, choice.predicted
    problem = validation.plan.prepared.problem
    metric, positive = problem.metric, problem.target.positive
    if metric.name not in _THRESHOLD_METRICS or positive is None or not validation.parts.any():
        return choice
    plain = LabelledPredictions(validation.truth, predicted, choose(predicted, None), positive)
    if metric(_cross_choose(validation, metric, plain, positive)) <= metric(plain):
        return choice
    return replace(choice, threshold=_best_threshold(metric, plain, positive))


def _with_least_cost(choice: Choice, costs: Costs) -> Choice:
    """With true probabilities the costs alone set the threshold. A searched one must beat that."""
    validation, predicted = choice.validation, choice.predicted
    prepared = validation.plan.prepared
    bad = costs.bad_class(prepared.problem.target)
    threshold = Threshold(bad, costs.false_reject / (costs.false_reject + costs.escape))
    plain = LabelledPredictions(validation.truth, predicted, choose(predicted, threshold))

    def paid(predictions: LabelledPredictions) -> Array:
        return part_costs(costs, predictions.truth == bad, predictions.chosen == bad)

    def merit(predictions: LabelledPredictions) -> float:
        return -float(paid(predictions).mean())

    if validation.parts.any():
        saved = paid(plain) - paid(_cross_choose(validation, merit, plain, bad))
        _, unit = np.unique(prepared.plan.units(validation.rows), return_inverse=True)
        if saved.sum() > _CLEARLY * np.linalg.norm(np.bincount(unit, saved)):
            threshold = _best_threshold(merit, plain, bad)
    return replace(choice, threshold=threshold)


def _cross_choose(
    validation: OutOfFold, merit: Merit, predictions: LabelledPredictions, positive: int
) -> LabelledPredictions:
    """Choose for each part of the rows with the threshold that suits the other parts best."""
    chosen = np.empty(len(predictions.truth), np.intp)
    for part in np.unique(validation.parts):
        own = validation.parts == part
        threshold = _best_threshold(merit, predictions.take(validation.others(part)), positive)
        chosen[own] = choose(predictions.predicted[own], threshold)
    return replace(predictions, chosen=chosen)


def _best_threshold(merit: Merit, predictions: LabelledPredictions, positive: int) -> Threshold:
    predicted = predictions.predicted
    chances = predicted[:, positive]
    # Among the positive rows too, since few of all rows' quantiles fall where a rare class lies.
    levels = np.linspace(0.02, 0.98, 25)
    parts = [part for part in (chances, chances[predictions.truth == positive]) if len(part)]
    cuts = np.unique([np.quantile(part, levels) for part in parts])
    thresholds = [Threshold(positive, float(cut)) for cut in cuts]
    values = np.array(
        [merit(replace(predictions, chosen=choose(predicted, t))) for t in thresholds]
    )
    # Smoothed, since a lone peak is luck.
    smooth = np.convolve(np.pad(values, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
    return thresholds[int(smooth.argmax())]
