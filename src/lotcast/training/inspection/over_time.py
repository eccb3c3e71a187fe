"""The newest held-out rows in time order, for the report to draw."""

import numpy as np

from lotcast.models.findings import OverTime
from lotcast.models.intervals import Noise
from lotcast.models.segments import rows_by_segment, segment_name
from lotcast.training.evaluation import Evaluation

_MOST_ROWS = 120


def held_out_over_time(evaluation: Evaluation, noise: Noise | None) -> OverTime | None:
    """Of the largest segment. None without a time, or if the model may hold no rows."""
    prepared, held_out = evaluation.prepared, evaluation.held_out.predictions
    problem, segments = prepared.problem, prepared.problem.roles.segments
    if problem.times is None or not problem.recipe.keep_rows:
        return None
    labels = problem.frame[segments].iloc[evaluation.rows]
    at = max(rows_by_segment(labels, segments).values(), key=len)
    at = at[np.argsort(problem.times[evaluation.rows[at]], kind="stable")][-_MOST_ROWS:]
    rows, truth = evaluation.rows[at], held_out.truth[at]
    if noise is None:
        shown = problem.target.positive
        shown = int(np.bincount(truth).argmax()) if shown is None else shown
        predicted, truth, band = held_out.predicted[at, shown], truth == shown, None
    else:
        shown, predicted = None, held_out.predicted[at, 0]
        band = np.array(noise.bounds(prepared.data.features[rows], predicted))
    name = segment_name(labels, at[0])
    return OverTime(name, problem.times[rows], truth.astype(float), predicted, band, shown)
