"""Notes on how far a recommendation can be trusted."""

import numpy as np

from lotcast.analysis.recommendation.goal import Goal
from lotcast.analysis.recommendation.request import RecommendationRequest
from lotcast.analysis.recommendation.space import Space
from lotcast.core.arrays import Array
from lotcast.core.errors import listing
from lotcast.models.applicability_domain import whitening
from lotcast.models.wording import figure

#: An aim is missed from this share of the 90% interval's width.
_MISSED = 0.1


def request_notes(space: Space, request: RecommendationRequest) -> list[str]:
    """Notes on the model, and on the columns that are varied."""
    model, notes = space.model, []
    if not request.vary and not space.current:
        notes.append(
            f"Varied {listing(variable.name for variable in space.variables)}. "
            "Name the columns that you control with --vary."
        )
    if space.probes:
        notes.append(
            f"{listing(space.probes)} followed the varied columns in training, and so moves with "
            "them here. To hold it, use --fix."
        )
    clear = {name for driver in model.findings.drivers if driver.clear for name in driver.columns}
    if not any(variable.name in clear for variable in space.variables):
        notes.append("None of the varied columns has a clear effect, so a gain may not be real.")
    if not model.findings.checks.beats_baseline:
        notes.append("The model does not clearly beat the naive baseline, so do not rely on it.")
    if model.card.leaks:
        notes.append(f"The model leans on {listing(model.card.leaks)}, which looks like a leak.")
    if not model.keeps_rows:
        notes.append(
            "The model keeps no training rows, so the candidates follow the ranges and "
            "correlations of the settings, but may be combinations that were never run."
        )
    return notes


def extrapolation_notes(space: Space, goal: Goal, points: Array, predicted: Array) -> list[str]:
    """Notes on given values, candidates and `predicted` results that lie beyond the data."""
    model, notes = space.model, []
    domain, given = model.findings.domain, space.given.astype(np.float32)
    for at, column in enumerate(model.preprocessor.numbers):
        if given[at] < domain.low[at] or given[at] > domain.high[at]:
            low, high = (float(end[at]) + column.offset for end in (domain.low, domain.high))
            notes.append(
                f"{column.name!r} is {space.given[at] + column.offset:.12g}, but training ran from "
                f"{figure(low, (high - low) / 10)} to {figure(high, (high - low) / 10)}. "
                "Results at that value are an extrapolation."
            )
    if (is_beyond := _beyond_runs(space, points)).any():
        notes.append(
            f"The settings of {_candidates(is_beyond)} are a more extreme combination than any in "
            "training. That is an extrapolation, and the interval may be too narrow."
        )
    if not goal.is_chance:
        low, high = model.findings.outcome_range
        if (is_beyond := (predicted < low) | (predicted > high)).any():
            notes.append(
                f"The result of {_candidates(is_beyond)} lies outside all that training saw, "
                f"{figure(low)} to {figure(high)}. That is an extrapolation, and the interval may "
                "be too narrow."
            )
    return notes


def _candidates(chosen: Array) -> str:
    numbers = [str(at + 1) for at in np.flatnonzero(chosen)]
    return f"candidate{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def _beyond_runs(space: Space, points: Array) -> Array:
    """Per point, whether its leverage is above every real run's: a hidden extrapolation."""
    is_number = space.model.preprocessor.cardinalities[space.watched] == 0
    runs = space.sample[:, space.watched][:, is_number].astype(np.float64)
    runs = runs[~np.isnan(runs).any(axis=1)]
    if len(runs) < 2 or not is_number.any():
        return np.zeros(len(points), bool)
    centre = runs.mean(axis=0)
    axes = whitening(runs - centre, floor=0.002)
    ours, theirs = (
        np.square((rows - centre) @ axes).sum(axis=1)
        for rows in (space.watched_values(points)[:, is_number], runs)
    )
    return np.asarray(ours > 1.001 * theirs.max())


def aim_notes(goal: Goal, predicted: float, width: float, tolerance: float | None) -> list[str]:
    """A note if the best `predicted` result, whose interval has this `width`, misses the aim."""
    if goal.kind != "aim" or abs(predicted - goal.aim) <= max(_MISSED * width, tolerance or 0):
        return []
    return [
        f"The aim of {goal.aim:.12g} is out of reach of the settings that the process has run and "
        f"the request allows. The closest result is {figure(predicted, width / 10)}."
    ]
