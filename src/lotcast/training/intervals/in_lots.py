"""Estimate from held-out predictions how strongly the errors in a lot go together."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from lotcast.core.arrays import Array
from lotcast.history.forecaster import SPREAD
from lotcast.metrics.scores import METRICS
from lotcast.models.bins import Bins
from lotcast.models.ensemble import Ensemble
from lotcast.models.intervals import Factor, Noise
from lotcast.models.lots.outcomes import Outcomes, lot_variance
from lotcast.models.lots.shared_error import REACHES, STRONGEST, SharedError
from lotcast.models.lots.totals import Totals
from lotcast.training.evaluation import Evaluation
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.intervals.noise import fit_noise
from lotcast.training.intervals.residuals import Residuals, collect_residuals
from lotcast.training.intervals.similar import (
    cautious_estimate,
    correlation_by_settings,
    map_settings,
    pair_moments,
)

#: With a time but no lots, this many rows in a row stand in for a lot.
_STRETCH_ROWS = 30
_CORRELATIONS = np.geomspace(1e-4, STRONGEST, 60)
_MOST_LOT_OUTCOMES = 10_000
#: How far an outcome's correlation may lie from the common one, as a logarithm.
_OUTCOME_WIDTH = 0.8
_MOST_OVERALL = 0.25
_LARGEST_SURPRISE = 5.0


def fit_errors(evaluation: Evaluation, shipped: Ensemble) -> tuple[Noise | None, SharedError]:
    """What the intervals of rows and lots need."""
    prepared, residuals = evaluation.prepared, collect_residuals(evaluation)
    truth, spec, noise = residuals.truth, prepared.problem.recipe.spec, None
    # The matrices are small, and threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        if prepared.data.classes:
            outcomes = Outcomes.of_classes(residuals.predicted)
            observed = truth == np.arange(prepared.data.classes)[:, None]
        else:
            recent = None if prepared.data.offset is None else SPREAD
            noise, scales = fit_noise(residuals, prepared.plan, spec, shipped.limits, recent)
            noise = _wider_for_new_values(noise, evaluation)
            outcomes = Outcomes.of_regression(noise, residuals.predicted[:, 0], scales)
            observed = np.array([truth, *([~spec.holds(truth)] if spec else [])])
        lots = _lots(prepared, residuals)
        return noise, _shared_error(residuals, outcomes, observed - outcomes.expected, lots)


def _wider_for_new_values(noise: Noise, evaluation: Evaluation) -> Noise:
    """If the score is for new values of a category, rows with one get intervals to match."""
    prepared, structure = evaluation.prepared, evaluation.prepared.problem.structure
    if structure is None or structure.doubtful is None:
        return noise
    known = METRICS["rmse"](evaluation.held_out.predictions)
    growth = max(evaluation.score.others["rmse"] / (known or 1), 1)
    # A new value is encoded as a missing one, which has the last bin.
    bins = Bins(prepared.preprocessor.sources.index(structure.doubtful), np.array([np.inf]))
    factors = [*noise.scale.factors, Factor([bins], np.log([1, growth]))]
    return replace(noise, scale=replace(noise.scale, factors=factors))


def _lots(prepared: Prepared, residuals: Residuals) -> Array | None:
    """A lot that two folds predicted counts as two."""
    plan, rows = prepared.plan, residuals.rows
    if prepared.problem.roles.lot and plan.groups is not None:
        lots = plan.groups[rows]
    elif plan.order is not None:
        lots = np.argsort(np.lexsort((rows, plan.order[rows], residuals.fold))) // _STRETCH_ROWS
    else:
        return None
    return np.unique(lots * (residuals.fold.max() + 1) + residuals.fold, return_inverse=True)[1]


def _shared_error(
    residuals: Residuals, outcomes: Outcomes, errors: Array, lots: Array | None
) -> SharedError:
    # On the scale of the normal deviates, and weighted by how much each row tells about them.
    weights = outcomes.loadings[0] / np.maximum(outcomes.variance, 1e-300)
    surprise = (errors * weights).clip(-_LARGEST_SURPRISE, _LARGEST_SURPRISE)
    information = outcomes.loadings[0] * weights
    settings, count, classes = map_settings(residuals), len(errors), residuals.predicted.shape[1]
    overall = _overall(residuals, errors * weights, information)
    shared = SharedError(settings, np.zeros(len(REACHES)), np.zeros(count), overall)

    # Any one class follows from the others, and being out of spec from the value.
    free = slice(classes if classes > 2 else 1)
    dependence = 1.5 * (classes / (classes - 1) if classes > 2 else 1)
    if lots is not None:
        totals = Totals()
        terms = outcomes.terms() | settings.terms(residuals.features, residuals.predicted)
        totals.add(lots, terms | {"errors": errors})
        step = int(lots.max()) * count // _MOST_LOT_OUTCOMES + 1
        sums = {name: total[..., ::step] for name, total in totals.sums().items()}
        rough = _by_lot(shared, sums, residuals.repeats)[free].mean()
        dependence *= (
            1 + rough * information[free].mean() * (np.bincount(lots)[lots].mean() - 1)
        ) ** 2
    apart = np.arange(len(residuals)) if lots is None else lots
    moments = pair_moments(settings, residuals, surprise[free], information[free], apart)
    guess = residuals.model_share + 0.5 / np.sqrt(residuals.available)
    by_settings = correlation_by_settings(*moments, dependence, guess)
    shared = replace(shared, by_settings=by_settings)
    if lots is None:
        return shared
    by_lot = _by_lot(shared, sums, residuals.repeats)
    if classes == 1:
        # One deviate decides both the value and whether it is in spec, and values tell far more.
        by_lot = np.full(count, by_lot[0])
    # The level was learnt from only so many lots.
    overall = overall + by_lot * residuals.repeats / (lots.max() + 1)
    return replace(shared, by_lot=by_lot, overall=overall)


def _overall(residuals: Residuals, surprise: Array, information: Array) -> Array:
    """The sampling error of a level learnt from this many rows, and any bias that shows."""
    per_row = np.maximum(information.mean(axis=1), 1e-12)
    bias = surprise.mean(axis=1) / per_row
    by_chance = 2 * residuals.repeats / (per_row * len(residuals))
    variance = 1 / (per_row * residuals.available) + (bias**2 - by_chance).clip(min=0)
    return np.asarray(variance.clip(max=_MOST_OVERALL))


def _by_lot(others: SharedError, sums: dict[str, Array], repeats: float) -> Array:
    """Per outcome, the further correlation that explains how far whole lots were off."""
    known = others.correlation(sums)
    fits = []
    for correlation in _CORRELATIONS:
        variance = lot_variance(sums, np.minimum(known + correlation, STRONGEST))
        # The floor keeps one surprise, in a lot thought certain, from deciding everything.
        variance = variance + 0.1 * sums["variance"].mean(axis=1, keepdims=True) + 1e-300
        fits.append(-(sums["errors"] ** 2 / variance + np.log(variance)).sum(axis=1) / 2)
    fit, options = np.array(fits) / repeats, _CORRELATIONS[:, None]
    # A lot's outcomes are off together, so all of them count as little more than one.
    together = fit.sum(axis=1, keepdims=True) / max(fit.shape[1] - 1, 2) ** 0.5
    apart = np.log(options / cautious_estimate(options, together)) / _OUTCOME_WIDTH
    return cautious_estimate(options, fit - apart**2 / 2)
