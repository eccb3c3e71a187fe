"""Calibration, a second layer and a threshold, if they help on unseen rows. An amount's limits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.acceptance import Costs
from lotcast.models.costs import part_costs
from lotcast.models.ensemble import LinearStacker, Threshold, choose
from lotcast.training.ensembling.correction import may_correct, with_correction
from lotcast.training.ensembling.selection import Choice, cross_predict, mean_loss
from lotcast.training.ensembling.stacking import fit_linear_stacker

_THRESHOLD_METRICS = ("accuracy", "f1")
_PARTS = 4
#: In standard errors.
_CLEARLY = 1.5
_FEWEST_PILED_ROWS, _LEAST_PILED_SHARE = 5, 0.01

#: Higher is better.
Merit = Callable[[LabelledPredictions], float]


def post_process(choice: Choice, has_time: bool = True) -> Choice:
    search = choice.search
    if search.prepared.data.classes:
        choice = _calibrated(choice)
    if has_time and may_correct(search):
        choice = with_correction(choice)
    if not search.prepared.data.classes:
        return _within_limits(choice)
    costs = search.prepared.problem.recipe.costs
    return _with_threshold(choice) if costs is None else _with_least_cost(choice, costs)


def _within_limits(choice: Choice) -> Choice:
    """Rows pile up at a limit, such as no defects or 100% yield, while a tail thins out."""
    search = choice.search
    amounts = search.prepared.data.target[search.assignment.rows]
    enough = max(_FEWEST_PILED_ROWS, _LEAST_PILED_SHARE * len(amounts))

    def lower_limit(values: Array) -> float:
        is_least = values == values.min()
        runner_up = np.count_nonzero(values == values.min(where=~is_least, initial=np.inf))
        is_piled = runner_up and is_least.sum() >= max(enough, 1.5 * runner_up)
        return float(values.min()) if is_piled else -np.inf

    limits = np.array([lower_limit(amounts), -lower_limit(-amounts)])
    if np.isinf(limits).all():
        return choice
    return replace(choice, limits=limits, predicted=choice.predicted.clip(*limits))


def _calibrated(choice: Choice) -> Choice:
    search, predicted = choice.search, choice.predicted[None]

    def fit(rows: Rows) -> LinearStacker:
        return fit_linear_stacker(predicted[:, rows], search.truth[rows], np.ones(1))

    calibrated = cross_predict(search, fit, predicted)
    if mean_loss(search, calibrated) >= mean_loss(search, choice.predicted):
        return choice
    return replace(choice, calibration=fit(np.arange(len(search.truth))), predicted=calibrated)


def _with_threshold(choice: Choice) -> Choice:
    problem, truth, predicted = (
        choice.search.prepared.problem,
        choice.search.truth,
        choice.predicted,
    )
    metric, positive = problem.metric, problem.target.positive
    if metric.name not in _THRESHOLD_METRICS or positive is None or len(truth) < _PARTS:
        return choice
    plain = LabelledPredictions(truth, predicted, choose(predicted, None), positive)
    if metric(replace(plain, chosen=_cross_choose(metric, plain, positive))) <= metric(plain):
        return choice
    return replace(choice, threshold=_best_threshold(metric, plain, positive))


def _with_least_cost(choice: Choice, costs: Costs) -> Choice:
    """With true probabilities the costs alone set the threshold. A searched one must beat that."""
    truth, predicted = choice.search.truth, choice.predicted
    bad = costs.bad_class(choice.search.prepared.problem.target)
    threshold = Threshold(bad, costs.false_reject / (costs.false_reject + costs.escape))
    plain = LabelledPredictions(truth, predicted, choose(predicted, threshold))

    def paid(predictions: LabelledPredictions) -> Array:
        return part_costs(costs, predictions.truth == bad, predictions.chosen == bad)

    def merit(predictions: LabelledPredictions) -> float:
        return -float(paid(predictions).mean())

    if len(truth) >= _PARTS:
        saved = paid(plain) - paid(replace(plain, chosen=_cross_choose(merit, plain, bad)))
        if saved.sum() > _CLEARLY * np.linalg.norm(saved):
            threshold = _best_threshold(merit, plain, bad)
    return replace(choice, threshold=threshold)


def _cross_choose(merit: Merit, predictions: LabelledPredictions, positive: int) -> Array:
    """Choose for each part of the rows with the threshold that suits the other parts best."""
    part = np.random.default_rng(0).permutation(len(predictions.truth)) % _PARTS
    chosen = np.empty(len(part), np.intp)
    for number in range(_PARTS):
        others = predictions.take(np.flatnonzero(part != number))
        threshold = _best_threshold(merit, others, positive)
        chosen[part == number] = choose(predictions.predicted[part == number], threshold)
    return chosen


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
