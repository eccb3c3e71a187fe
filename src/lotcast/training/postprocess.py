"""Calibration and a decision threshold, each kept only if it helps on rows it did not see."""

from dataclasses import replace

import numpy as np

from lotcast.arrays import Array, Rows, Scores
from lotcast.ensemble import Pool, Threshold, choose
from lotcast.metrics import Metric, Predictions
from lotcast.training.selection import Choice, cross_predict, mean_loss
from lotcast.training.stacking import fit_pool

_THRESHOLD_METRICS = ("accuracy", "f1")
_PARTS = 4


def post_process(choice: Choice) -> Choice:
    if not choice.search.prepared.data.classes:
        return choice
    return _with_threshold(_calibrated(choice))


def _calibrated(choice: Choice) -> Choice:
    search, scores = choice.search, choice.scores[None]

    def fit(rows: Rows) -> Pool:
        return fit_pool(scores[:, rows], search.truth[rows], np.ones(1))

    calibrated = cross_predict(search, fit, scores)
    if mean_loss(search, calibrated) >= mean_loss(search, choice.scores):
        return choice
    return replace(choice, calibration=fit(np.arange(len(search.truth))), scores=calibrated)


def _with_threshold(choice: Choice) -> Choice:
    problem, truth, scores = choice.search.prepared.problem, choice.search.truth, choice.scores
    metric, positive = problem.metric, problem.target.positive
    if metric.name not in _THRESHOLD_METRICS or positive is None or len(truth) < _PARTS:
        return choice
    part = np.random.default_rng(0).permutation(len(truth)) % _PARTS
    chosen = np.empty(len(truth), np.intp)
    for number in range(_PARTS):
        threshold = _best_threshold(metric, truth[part != number], scores[part != number], positive)
        chosen[part == number] = choose(scores[part == number], threshold)
    plain = Predictions(truth, scores, choose(scores, None), positive)
    if metric(replace(plain, chosen=chosen)) <= metric(plain):
        return choice
    return replace(choice, threshold=_best_threshold(metric, truth, scores, positive))


def _best_threshold(metric: Metric, truth: Array, scores: Scores, positive: int) -> Threshold:
    chances = scores[:, positive]
    # Among the positive rows too, since few of all rows' quantiles fall where a rare class lies.
    levels = np.linspace(0.02, 0.98, 25)
    parts = [part for part in (chances, chances[truth == positive]) if len(part)]
    cuts = np.unique([np.quantile(part, levels) for part in parts])
    thresholds = [Threshold(positive, float(cut)) for cut in cuts]
    values = np.array(
        [metric(Predictions(truth, scores, choose(scores, t), positive)) for t in thresholds]
    )
    # Smoothed, since a lone peak is luck.
    smooth = np.convolve(np.pad(values, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
    return thresholds[int(smooth.argmax())]
