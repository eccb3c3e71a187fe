"""Boil the held-out predictions down to what the report shows of them."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.applicability_domain import spread_rows
from lotcast.models.findings import Checks, LotCheck
from lotcast.models.floors import missed_floor
from lotcast.training.evaluation import Evaluation
from lotcast.training.gate.rule import beats_baseline
from lotcast.training.ingestion.problem import Problem

_MOST_CLASSES = 12
_MOST_PAIRS = 400
_MOST_LOTS = 10
_MOST_BINS = 10
_ROWS_PER_BIN = 30


def check_predictions(problem: Problem, evaluation: Evaluation) -> Checks:
    """Compare the held-out predictions with the truth: by row, by class and by lot."""
    held_out, lot = evaluation.held_out, problem.roles.lot
    predictions = held_out.predictions
    truth, predicted = predictions.truth, predictions.predicted
    if predicted.shape[1] == 1:
        classes, confusion, actual = np.zeros(0, np.intp), np.zeros((0, 0)), truth[:, None]
        pairs = np.column_stack([predictions.chosen, truth])[spread_rows(len(truth), _MOST_PAIRS)]
    else:
        cells = predictions.confusion()
        classes = np.sort(np.argsort(-cells.sum(axis=1), kind="stable")[:_MOST_CLASSES])
        confusion, pairs = cells[np.ix_(classes, classes)], _calibration(predictions)
        predicted, actual = predicted[:, classes], truth[:, None] == classes

    def check(name: str, rows: Array | slice) -> LotCheck:
        means = (part[rows].mean(axis=0).tolist() for part in (predicted, actual))
        return LotCheck(name, len(truth[rows]), *means)

    shown, count, error = [], 0, 0.0
    if lot is not None and (lots := problem.frame[lot].iloc[evaluation.rows]).notna().any():
        codes, names = pd.factorize(lots)
        last = pd.unique(codes[np.argsort(evaluation.rows)])
        shown = [check(str(names[code]), codes == code) for code in last[last >= 0][-_MOST_LOTS:]]
        lot_errors = pd.DataFrame(predicted - actual).groupby(codes).mean().loc[0:]
        count, error = len(names), float(np.abs(lot_errors.to_numpy()).mean())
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


def _best_rates(predictions: LabelledPredictions) -> list[list[float]]:
    from scipy.special import betaincinv

    if predictions.predicted.shape[1] == 1:
        return []
    rates = []
    for position, chances in enumerate(predictions.predicted.T):
        is_class = predictions.truth == position
        likeliest = np.argsort(-chances)[: int(np.clip(is_class.sum() // 4, 5, _ROWS_PER_BIN))]
        hits = int(is_class[likeliest].sum())
        rates.append(betaincinv(hits + 0.5, len(likeliest) - hits + 0.5, [0.05, 0.95]).tolist())
    return rates


def _calibration(predictions: LabelledPredictions) -> Array:
    """Per bin of rows, the stated chance of the positive or likeliest class, and its frequency."""
    predicted, positive = predictions.predicted, predictions.positive
    asked = predicted.argmax(axis=1) if positive is None else np.full(len(predicted), positive)
    pairs = np.column_stack(
        [predicted[np.arange(len(predicted)), asked], predictions.truth == asked]
    )
    bins = int(np.clip(len(pairs) // _ROWS_PER_BIN, 2, _MOST_BINS))
    # Tied chances share a bin, or else a table sorted by its outcome would look miscalibrated.
    edges = np.quantile(pairs[:, 0], np.linspace(0, 1, bins + 1)[1:-1])
    return pd.DataFrame(pairs).groupby(np.searchsorted(edges, pairs[:, 0])).mean().to_numpy()
