"""The honest score, with its interval and a naive baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lotcast.core.arrays import Rows
from lotcast.metrics.held_out import HeldOut
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.card import Score
from lotcast.models.ensemble import Ensemble, choose
from lotcast.models.scoring import naive_predictions, summarise
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.steps import Prepared


@dataclass(frozen=True)
class Evaluation:
    score: Score
    held_out: HeldOut
    #: Where the held-out rows are in the training table.
    rows: Rows
    #: Per outer split, an ensemble that never saw its test rows.
    ensembles: list[tuple[Split, Ensemble]]


def predict_held_out(
    prepared: Prepared, ensembles: Sequence[tuple[Split, Ensemble]]
) -> tuple[LabelledPredictions, LabelledPredictions]:
    """Each ensemble's predictions for its split's test rows, and the naive baseline's."""
    problem, target, metric = (
        prepared.problem,
        prepared.problem.target,
        prepared.problem.metric.name,
    )
    parts, naive_parts = [], []
    for split, ensemble in ensembles:
        truth, predicted = (
            problem.truth[split.test],
            ensemble.predict(prepared.data.features[split.test]),
        )
        parts.append(
            LabelledPredictions(
                truth, predicted, choose(predicted, ensemble.threshold), target.positive
            )
        )
        naive_parts.append(naive_predictions(target, metric, problem.truth[split.train], truth))
    return LabelledPredictions.join(parts), LabelledPredictions.join(naive_parts)


def evaluate_held_out(prepared: Prepared, ensembles: list[tuple[Split, Ensemble]]) -> Evaluation:
    problem = prepared.problem
    rows = np.concatenate([split.test for split, _ in ensembles])
    predictions, baseline = predict_held_out(prepared, ensembles)
    units = prepared.plan.units(rows)
    score = summarise(
        problem.target, problem.metric.name, predictions, baseline, units, problem.recipe.costs
    )
    return Evaluation(
        score, HeldOut(problem.keys[rows], units, predictions, baseline), rows, ensembles
    )
