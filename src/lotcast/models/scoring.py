"""A model's score on labelled rows, beside that of the naive baseline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Predictions
from lotcast.metrics.scores import METRICS, LabelledPredictions, all_scores
from lotcast.metrics.uncertainty import score_interval
from lotcast.models.acceptance import Costs
from lotcast.models.card import Score
from lotcast.models.costs import cost_scores
from lotcast.models.ensemble import choose
from lotcast.models.segments import SegmentScore, rows_by_segment, segment_name
from lotcast.models.target import Target


def naive_predictions(
    target: Target, metric: str, known: Array, truth: Array, rivals: Sequence[Predictions] = ()
) -> LabelledPredictions:
    """The baseline's predictions: the best constant for the metric on the `known` outcomes.

    With a lab delay it has `rivals`, such as the last result, and is the best of them all.
    """
    if not target.classes:
        constant = np.array([np.median(known) if metric == "mae" else known.mean()])
    else:
        # For a ranking, shares that differ between folds would count as information.
        counts = np.bincount(known, minlength=len(target.classes)) * (metric != "roc_auc") + 0.5
        constant = counts / counts.sum()
    predicted = np.tile(constant, (len(truth), 1))
    always_positive = metric == "f1" and target.positive is not None
    chosen = np.full(len(truth), target.positive) if always_positive else choose(predicted, None)
    candidates = [
        LabelledPredictions(truth, predicted, chosen, target.positive),
        *(LabelledPredictions(truth, one, choose(one, None), target.positive) for one in rivals),
    ]
    best = max if METRICS[metric].higher_is_better else min
    return best(candidates, key=METRICS[metric]) if rivals else candidates[0]


def summarise(
    target: Target,
    name: str,
    predictions: LabelledPredictions,
    baseline: LabelledPredictions,
    units: Array,
    costs: Costs | None = None,
) -> Score:
    """Score predictions and baseline on the metric `name`. The interval resamples `units`."""
    metric = METRICS[name]
    mistakes = cost_scores(costs, target, predictions, units) if costs else {}
    return Score(
        metric=name,
        value=metric(predictions),
        interval=list(score_interval(metric, predictions, units)),
        baseline=metric(baseline),
        others=all_scores(predictions, target.ordered) | {name: metric(predictions)} | mistakes,
        rows=len(units),
    )


def score_segments(
    labels: pd.DataFrame,
    target: Target,
    name: str,
    predictions: LabelledPredictions,
    rivals: Sequence[Predictions],
) -> dict[str, SegmentScore]:
    """Each segment's score by its key, the largest first. `labels` are the segment columns."""
    metric, scores = METRICS[name], {}
    segments = rows_by_segment(labels, list(labels.columns)) if len(labels.columns) else {}
    for key, rows in sorted(segments.items(), key=lambda segment: -len(segment[1])):
        own = predictions.take(rows)
        naive = naive_predictions(target, name, own.truth, own.truth, [one[rows] for one in rivals])
        scores[key] = SegmentScore(
            segment_name(labels, rows[0]), len(rows), metric(own), metric(naive)
        )
    return scores
