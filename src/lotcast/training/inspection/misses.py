"""Name the wild labels and the worst-predicted rows, and score the model with the wild ones."""

import numpy as np
import pandas as pd

from lotcast.core.arrays import Rows
from lotcast.core.errors import counted
from lotcast.metrics.losses import row_losses
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.ensemble import Ensemble
from lotcast.models.misses import MissedRow, Misses
from lotcast.training.evaluation import Evaluation
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.stages import row_number

_MOST_WORST, _MOST_WILD, _MOST_IN_NOTE = 10, 100, 8


def find_misses(evaluation: Evaluation, shipped: Ensemble) -> Misses:
    """The `shipped` ensemble predicts the wild rows, which it never saw."""
    prepared, held_out = evaluation.prepared, evaluation.held_out.predictions
    problem, wild = prepared.problem, prepared.problem.wild
    worst = _worst(problem, problem.frame, problem.table_rows, evaluation.rows, held_out)
    if wild is None:
        return Misses(worst)
    predicted = shipped.predict(prepared.preprocessor.transform(wild.frame, problem.conventions))
    theirs, count = LabelledPredictions(wild.truth, predicted, predicted[:, 0]), len(wild.truth)
    # They count as much as they would if only the held-out share of them had been scored.
    scored = len(held_out.truth)
    weights = np.repeat([1, scored / len(problem.truth)], [scored, count])
    score = problem.metric.prepare(LabelledPredictions.join([held_out, theirs]))(weights)
    named = _worst(problem, wild.frame, wild.table_rows, np.arange(count), theirs, _MOST_WILD)
    return Misses(worst, named, count, score)


def _worst(
    problem: Problem,
    frame: pd.DataFrame,
    table_rows: pd.Index,
    rows: Rows,
    predictions: LabelledPredictions,
    most: int = _MOST_WORST,
) -> list[MissedRow]:
    """`predictions` are for these `rows` of the frame."""
    classes = problem.target.classes
    losses, missed = row_losses(predictions.truth, predictions.predicted), []
    wrong = np.flatnonzero(predictions.truth != predictions.chosen)
    for at in wrong[np.argsort(-losses[wrong], kind="stable")[:most]]:
        number = row_number(problem, table_rows[rows[at]])
        if not problem.recipe.keep_rows:
            missed.append(MissedRow(number))
            continue
        ids = [frame[column].iloc[rows[at]] for column in problem.roles.ids]
        name = ", ".join(str(part) for part in ids if not pd.isna(part)) or None
        actual, predicted = (
            str(classes[values[at]]) if classes else float(values[at])
            for values in (predictions.truth, predictions.chosen)
        )
        missed.append(MissedRow(number, name, actual, predicted))
    return missed


def wild_notes(misses: Misses, evaluation: Evaluation) -> list[str]:
    """A note that names the wild labels and gives both scores, if there were any."""
    if not misses.wild:
        return []
    target, score = evaluation.prepared.problem.target.name, evaluation.score
    shown = misses.wild[:_MOST_IN_NOTE]
    rows = [row.name if row.actual is None else f"{row.actual:g} in {row.name}" for row in shown]
    more = f" and {rest:,} more" if (rest := misses.wild_count - len(shown)) else ""
    return [
        f"Left out {counted(misses.wild_count, 'wild label')} of {target!r}, which no model of "
        f"the other rows could give: {', '.join(rows)}{more}. The {score.metric} is "
        f"{score.value:.4g} without them and {misses.score_with_wild:.4g} with them. "
        f"Correct them or, if they are real, list {target!r} under --keep."
    ]
