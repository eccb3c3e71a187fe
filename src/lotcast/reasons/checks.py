"""Boil the held-out predictions down to what the report shows of them."""

import numpy as np
import pandas as pd

from lotcast.arrays import Array
from lotcast.gate.floors import missed_floor
from lotcast.gate.rule import beats_baseline
from lotcast.reasons.findings import Checks, LotCheck
from lotcast.reasons.territory import spread_rows
from lotcast.scoring.metrics import Predictions
from lotcast.training.evaluation import Evaluation
from lotcast.training.intake.problem import Problem

_MOST_CLASSES = 12
_MOST_PAIRS = 400
_MOST_LOTS = 10
_MOST_BINS = 10
_ROWS_PER_BIN = 30


def check_predictions(problem: Problem, evaluation: Evaluation) -> Checks:
    held_out, lot = evaluation.held_out, problem.roles.lot
    predictions = held_out.predictions
    truth, scores = predictions.truth, predictions.scores
    if scores.shape[1] == 1:
        classes, confusion, actual = np.zeros(0, np.intp), np.zeros((0, 0)), truth[:, None]
        pairs = np.column_stack([predictions.chosen, truth])[spread_rows(len(truth), _MOST_PAIRS)]
    else:
        cells = predictions.confusion()
        classes = np.sort(np.argsort(-cells.sum(axis=1), kind="stable")[:_MOST_CLASSES])
        confusion, pairs = cells[np.ix_(classes, classes)], _calibration(predictions)
        scores, actual = scores[:, classes], truth[:, None] == classes

    def check(name: str, rows: Array | slice) -> LotCheck:
        means = (part[rows].mean(axis=0).tolist() for part in (scores, actual))
        return LotCheck(name, len(truth[rows]), *means)

    shown, count, error = [], 0, 0.0
    if lot is not None and (lots := problem.frame[lot].iloc[evaluation.rows]).notna().any():
        codes, names = pd.factorize(lots)
        last = pd.unique(codes[np.argsort(evaluation.rows)])
        shown = [check(str(names[code]), codes == code) for code in last[last >= 0][-_MOST_LOTS:]]
        gaps = pd.DataFrame(scores - actual).groupby(codes).mean().loc[0:]
        count, error = len(names), float(np.abs(gaps.to_numpy()).mean())
    overall = check("All held-out rows", slice(None))
    missed = missed_floor(problem.recipe.floors, problem.target, predictions)
    beats = beats_baseline(held_out, problem.metric.name)
    return Checks(
        beats,
        missed,
        classes.tolist(),
        confusion,
        pairs,
        shown,
        overall,
        count,
        error,
        _best_rates(predictions),
    )


def _best_rates(predictions: Predictions) -> list[list[float]]:
    from scipy.special import betaincinv

    if predictions.scores.shape[1] == 1:
        return []
    rates = []
    for position, chances in enumerate(predictions.scores.T):
        is_class = predictions.truth == position
        likeliest = np.argsort(-chances)[: int(np.clip(is_class.sum() // 4, 5, _ROWS_PER_BIN))]
        hits = int(is_class[likeliest].sum())
        rates.append(betaincinv(hits + 0.5, len(likeliest) - hits + 0.5, [0.05, 0.95]).tolist())
    return rates


def _calibration(predictions: Predictions) -> Array:
    """Per bin of rows, the stated chance of the positive or likeliest class, and its frequency."""
    scores, positive = predictions.scores, predictions.positive
    asked = scores.argmax(axis=1) if positive is None else np.full(len(scores), positive)
    pairs = np.column_stack([scores[np.arange(len(scores)), asked], predictions.truth == asked])
    bins = int(np.clip(len(pairs) // _ROWS_PER_BIN, 2, _MOST_BINS))
    # Tied chances share a bin, or else a table sorted by its outcome would look miscalibrated.
    edges = np.quantile(pairs[:, 0], np.linspace(0, 1, bins + 1)[1:-1])
    return pd.DataFrame(pairs).groupby(np.searchsorted(edges, pairs[:, 0])).mean().to_numpy()
