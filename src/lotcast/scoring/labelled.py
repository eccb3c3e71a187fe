"""Score a model on labelled rows that the user brings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lotcast.arrays import Array, Rows
from lotcast.errors import UserError, counted
from lotcast.lots.rates import find_lot_column
from lotcast.models.card import Score
from lotcast.models.ensemble import choose
from lotcast.models.model import Model
from lotcast.models.target import Target
from lotcast.recipes.acceptance import Costs
from lotcast.scoring.costs import cost_scores
from lotcast.scoring.metrics import METRICS, Predictions, all_scores
from lotcast.scoring.uncertainty import TIME_STRETCHES, score_interval
from lotcast.tables import ReadOptions, Source
from lotcast.tables.row_keys import hash_labels


@dataclass(frozen=True)
class Labelled:
    #: The rows that have a label.
    frame: pd.DataFrame
    predictions: Predictions
    #: What an interval resamples: lots if the rows name them, or else rows.
    units: Array
    notes: list[str]

    def take(self, rows: Rows) -> "Labelled":
        return Labelled(
            self.frame.iloc[rows], self.predictions.take(rows), self.units[rows], self.notes
        )


def predict_labelled(
    model: Model,
    source: Source,
    options: ReadOptions | None = None,
    labels: Source | None = None,
    lot: str | None = None,
) -> Labelled:
    given_id = model.card.recipe.get("id") and model.roles.id
    name = model.target.name
    as_written = (lot or model.lot_rates.lot, name if model.target.classes else None)
    table = model.read(source, options, *as_written, target=name, labels=labels, id_column=given_id)
    truth = model.target.encode(table.frame[table.target], table.conventions)
    known, notes = ~np.isnan(truth), list(table.notes)
    if not known.any():
        raise UserError(f"No row has a {model.target.name!r}. Scoring needs labelled rows.")
    if not known.all():
        notes.append(f"Left out {counted((~known).sum(), 'row')} with no {model.target.name!r}.")
    frame = table.frame[known]
    truth = truth[known].astype(np.intp) if model.target.classes else truth[known]
    scores = model.scores(frame)
    chosen = choose(scores, model.ensemble.threshold)
    units = np.arange(len(frame))
    if (found := find_lot_column(model, lot, frame)) and frame[found].nunique() > 1:
        units = hash_labels(frame[found])
    return Labelled(frame, Predictions(truth, scores, chosen, model.target.positive), units, notes)


def naive_predictions(target: Target, metric: str, known: Array, truth: Array) -> Predictions:
    """The best constant answer for the metric, going by the `known` outcomes."""
    if not target.classes:
        constant = np.array([np.median(known) if metric == "mae" else known.mean()])
    else:
        # For a ranking, shares that differ between folds would count as information.
        counts = np.bincount(known, minlength=len(target.classes)) * (metric != "roc_auc") + 0.5
        constant = counts / counts.sum()
    scores = np.tile(constant, (len(truth), 1))
    always_positive = metric == "f1" and target.positive is not None
    chosen = np.full(len(truth), target.positive) if always_positive else choose(scores, None)
    return Predictions(truth, scores, chosen, target.positive)


def summarise(
    target: Target,
    name: str,
    predictions: Predictions,
    baseline: Predictions,
    units: Array,
    costs: Costs | None = None,
) -> Score:
    metric = METRICS[name]
    mistakes = cost_scores(costs, target, predictions) if costs else {}
    return Score(
        metric=name,
        value=metric(predictions),
        interval=list(score_interval(metric, predictions, units)),
        baseline=metric(baseline),
        others=all_scores(predictions, target.ordered) | mistakes,
        rows=len(units),
    )


def score_labelled(model: Model, labelled: Labelled) -> Score:
    """The baseline is the best constant for these very rows."""
    metric, truth = model.card.score.metric, labelled.predictions.truth
    baseline = naive_predictions(model.target, metric, truth, truth)
    predictions, units = labelled.predictions, labelled.units
    if "time" in model.card.split and len(np.unique(units)) == len(units):
        # Neighbours in time err together.
        units = np.arange(len(units)) * TIME_STRETCHES // len(units)
    return summarise(model.target, metric, predictions, baseline, units, model.costs)
