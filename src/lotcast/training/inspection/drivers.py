"""Find what drives a model's predictions, in a small share of the budget."""

import time
from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.metrics.uncertainty import relative_advantage
from lotcast.models.applicability_domain import ApplicabilityDomain, spread_rows
from lotcast.models.ensemble import Ensemble
from lotcast.models.findings import Driver, Findings
from lotcast.models.perturbation import features_by_column
from lotcast.models.scoring import score_segments
from lotcast.models.segments import SegmentScore, rows_by_segment
from lotcast.training.context import RunContext
from lotcast.training.evaluation import Evaluation
from lotcast.training.inspection.checks import check_predictions
from lotcast.training.inspection.feature_groups import group_columns
from lotcast.training.inspection.partial_dependence import POINTS, direction, response_curve
from lotcast.training.inspection.permutation_importance import added_losses
from lotcast.training.traces.naming import best_named

#: Of the budget: the most to spend, and what is spent even if the budget has run out.
_MOST_SHARE, _LEAST_SHARE = 0.04, 0.01
_MOST_CURVES = 12
_FEWEST_CURVE_ROWS, _MOST_CURVE_ROWS = 12, 120
#: A driver is clear if this many standard errors less still leave it this share.
_CLEAR_ERRORS, _CLEAR_SHARE = 2, 0.002
#: So many segments get drivers, if they have so many rows. Each is asked about this many at least.
_MOST_SEGMENTS, _FEWEST_SEGMENT_ROWS, _SEGMENT_ROWS = 40, 10, 80


def find_drivers(evaluation: Evaluation, context: RunContext) -> Findings:
    """Rank the columns by permutation importance on held-out rows, and trace the strongest."""
    prepared, budget = evaluation.prepared, context.budget(evaluation.prepared.problem)
    data, preprocessor, problem = prepared.data, prepared.preprocessor, prepared.problem
    split, ensemble = evaluation.ensembles[0]
    most = int(np.clip(1_000_000 // data.width, 100, 1_000))
    # Unseen rows first. Telling which columns move together takes more than a small table has.
    picked = [part[spread_rows(len(part), most)] for part in (split.test, split.train)]
    rows = data.features[np.concatenate(picked)[:most]]
    share = np.clip(budget.left_for_fits / budget.seconds, _LEAST_SHARE, _MOST_SHARE)
    predictions = int(share * budget.seconds / _seconds_per_row(ensemble, rows))

    groups = group_columns(ensemble, preprocessor, rows, predictions // 4)
    groups = [best_named(group, problem) for group in groups]
    by_column = features_by_column(preprocessor)
    features = [[f for name in group for f in by_column[name]] for group in groups]
    everyone = np.arange(len(evaluation.rows))
    added, errors, effects = added_losses(data, evaluation, features, predictions // 2, everyone)
    shares, clear = _shares(added, errors)
    order = np.argsort(-added, kind="stable")
    domain = ApplicabilityDomain.of(
        data, len(preprocessor.numbers), [f for index in order for f in features[index][:4]]
    )

    curved = [index for index in order if clear[index]][:_MOST_CURVES]
    count = predictions // (4 * POINTS * max(len(curved), 1))
    probe = rows[: int(np.clip(count, _FEWEST_CURVE_ROWS, _MOST_CURVE_ROWS))]
    drivers = []
    for index in order:
        curve, words = None, "" if clear[index] else "No clear effect"
        if index in curved:
            curve = response_curve(ensemble, preprocessor, domain, features[index], probe)
            words = direction(curve, problem.target, effects[index])
        if clear[index] and problem.history:
            words = problem.history.with_timing(groups[index][0], words)
        drivers.append(
            Driver(groups[index], float(shares[index]), bool(clear[index]), words, curve)
        )

    findings = Findings(
        drivers,
        domain,
        check_predictions(problem, evaluation),
        loses_to_baseline=_loses_to_baseline(evaluation),
        outcomes=[float(problem.truth.min()), float(problem.truth.max())],
        segments=_by_segment(evaluation, drivers, [features[at] for at in order], predictions),
    )
    if problem.recipe.keep_rows:
        return findings
    # Only now, since it brings in scipy.stats, which is slow to load.
    from lotcast.training.inspection.simulated_rows import without_rows

    return without_rows(findings, data.cardinalities)


def _shares(added: Array, errors: Array) -> tuple[Array, Array]:
    """Each driver's share of the added losses, and whether it stands out from chance."""
    total = added.clip(min=0).sum() or 1
    return added.clip(min=0) / total, added - _CLEAR_ERRORS * errors > _CLEAR_SHARE * total


def _by_segment(
    evaluation: Evaluation, drivers: list[Driver], features: list[list[int]], predictions: int
) -> list[SegmentScore]:
    """Each segment's score and, of the largest, which of the `drivers` matter within it."""
    problem, data = evaluation.prepared.problem, evaluation.prepared.data
    if not (columns := problem.roles.segments):
        return []
    frame = problem.frame.iloc[evaluation.rows]
    rivals = problem.history.baselines(frame) if problem.history else []
    held_out, metric = evaluation.held_out.predictions, problem.metric.name
    scores = score_segments(frame[columns], problem.target, metric, held_out, rivals)
    segments, inspected = rows_by_segment(frame, columns), len(evaluation.inspected.keys)
    largest = list(scores)[:_MOST_SEGMENTS]
    for key in largest:
        if np.count_nonzero(segments[key] < inspected) >= _FEWEST_SEGMENT_ROWS:
            share = max(predictions // (2 * len(largest)), _SEGMENT_ROWS * len(features))
            shares, clear = _shares(
                *added_losses(data, evaluation, features, share, segments[key])[:2]
            )
            found = {
                drivers[at].label: float(shares[at]) for at in np.argsort(-shares) if clear[at]
            }
            scores[key] = replace(scores[key], drivers=found)
    return list(scores.values())


def _loses_to_baseline(evaluation: Evaluation) -> bool:
    held_out, score = evaluation.held_out, evaluation.score
    metric = evaluation.prepared.problem.metric
    if (score.value > score.baseline) == metric.higher_is_better:
        return False
    lead = relative_advantage(metric, held_out.predictions, held_out.baseline, held_out.units)
    return lead.interval()[1] < 0


def _seconds_per_row(ensemble: Ensemble, rows: Matrix) -> float:
    """The faster of two tries, since the refits are competing for the cores."""
    probe, seconds = np.resize(rows, (128, rows.shape[1])), []
    for _ in range(2):
        started = time.perf_counter()
        ensemble.predict(probe)
        seconds.append(time.perf_counter() - started)
    return min(seconds) / len(probe)
