"""Choose a search's ensemble: a greedy blend or a stack, whichever validates better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Array, Predictions, Rows
from lotcast.metrics.losses import row_losses
from lotcast.models.ensemble import Blend, Combiner, Correction, LinearStacker, Threshold
from lotcast.models.member import Config
from lotcast.training.ensembling.stacking import fit_linear_stacker, fit_stack
from lotcast.training.portfolio import spec_for
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.trials import Trial

_PARTS = 4
#: A member with less weight costs more prediction time than it is worth.
_LEAST_WEIGHT = 0.02
_MOST_MEMBERS = 14


@dataclass(frozen=True)
class Choice:
    search: Search
    trials: list[Trial]
    #: "blend", "stack" or "best".
    method: str
    combiner: Combiner
    #: Each trial's share in the result, as far as the combiner has one.
    weights: Array
    #: For the search's validation rows, from combiners that did not see them.
    predicted: Predictions
    #: Per method that was tried.
    losses: dict[str, float]
    calibration: LinearStacker | None = None
    threshold: Threshold | None = None
    limits: Array | None = None
    correction: Correction | None = None


def validation_rows(search: Search) -> Rows:
    return np.concatenate([fold.test for fold in search.assignment.folds])


def validation_parts(search: Search) -> Rows:
    """Per validation row, one of a few parts. Lots stay whole."""
    rows, groups = validation_rows(search), search.prepared.data.groups
    _, unit = np.unique(rows if groups is None else groups[rows], return_inverse=True)
    return np.asarray(np.random.default_rng(0).permutation(unit.max() + 1)[unit] % _PARTS)


def cross_predict(search: Search, fit: Callable[[Rows], Combiner], predicted: Array) -> Predictions:
    """Combine each part of the validation rows with a combiner fitted on the other parts."""
    part = validation_parts(search)
    combined = np.empty(predicted.shape[1:])
    for number in np.unique(part):
        others = np.flatnonzero(part != number)
        combiner = fit(others if len(others) else np.arange(len(part)))
        combined[part == number] = combiner.combine(predicted[:, part == number])
    return combined


def mean_loss(search: Search, predicted: Predictions) -> float:
    return float(row_losses(search.truth, predicted, search.absolute).mean())


def choose_ensembles(searches: list[Search], seconds: float) -> list[Choice]:
    """One choice per search, all to be refitted within `seconds` of core time."""
    choices = []
    for search in searches:
        share = 1 if search is searches[-1] else 3 * search.assignment.share
        choices.append(_choose(search, share * seconds))
        seconds -= search.refit_seconds(choices[-1].trials)
    return choices


def _choose(search: Search, seconds: float) -> Choice:
    """The members must be refitted within `seconds` of core time, unless only one is left."""
    recipe = search.prepared.problem.recipe
    ranked = sorted(search.complete, key=lambda trial: trial.loss or 0)
    if recipe.ensemble == "best":
        return _validated(search, "best", ranked[:1], np.ones(1), lambda _: Blend(np.ones(1)))

    trials, weights = _affordable_blend(search, seconds)
    choices = []
    if recipe.ensemble != "stack":
        blend = _validated(
            search, "blend", trials, weights, lambda r: Blend(search.blender(trials, r).weights())
        )
        choices.append(replace(blend, combiner=Blend(weights)))
    if recipe.ensemble != "blend" and recipe.stacker == "pool":
        predicted = _stacked(trials)

        def pool(rows: Rows) -> LinearStacker:
            prior = (
                search.blender(trials, rows).weights() if len(rows) < len(search.truth) else weights
            )
            return fit_linear_stacker(predicted[:, rows], search.truth[rows], prior)

        choices.append(_validated(search, "stack", trials, weights, pool))
    elif recipe.ensemble != "blend":
        best_of_each = {trial.config.learner: trial for trial in reversed(ranked)}
        choices.append(
            _learner_stack(search, sorted(best_of_each.values(), key=lambda t: t.number))
        )
    losses = {choice.method: choice.losses[choice.method] for choice in choices}
    return _without_idle(replace(min(choices, key=lambda c: losses[c.method]), losses=losses))


def _stacked(trials: list[Trial]) -> Array:
    return np.array([trial.predicted for trial in trials])


def _validated(
    search: Search,
    method: str,
    trials: list[Trial],
    weights: Array,
    fit: Callable[[Rows], Combiner],
) -> Choice:
    predicted = cross_predict(search, fit, _stacked(trials))
    combiner = fit(np.arange(len(search.truth)))
    return Choice(
        search, trials, method, combiner, weights, predicted, {method: mean_loss(search, predicted)}
    )


def _learner_stack(search: Search, trials: list[Trial]) -> Choice:
    recipe = search.prepared.problem.recipe
    spec = spec_for(recipe.stacker, recipe)
    config = Config(recipe.stacker, spec.transformers, spec.defaults | recipe.stacker_params)
    predicted, like = _stacked(trials), search.prepared.data.take(validation_rows(search))
    return _validated(
        search,
        "stack",
        trials,
        np.full(len(trials), 1 / len(trials)),
        lambda rows: fit_stack(predicted[:, rows], like.take(rows), config, recipe.seed),
    )


def _without_idle(choice: Choice) -> Choice:
    if not isinstance(choice.combiner, LinearStacker):
        return choice
    weights = choice.combiner.weights
    used = np.flatnonzero(weights) if weights.any() else np.zeros(1, np.intp)
    return replace(
        choice,
        trials=[choice.trials[index] for index in used],
        combiner=LinearStacker(weights[used], choice.combiner.bias),
        weights=weights[used] / (weights.sum() or 1),
    )


def _affordable_blend(search: Search, seconds: float) -> tuple[list[Trial], Array]:
    trials = search.complete
    weights = search.blender(trials).bagged_weights()
    heaviest = np.argsort(-weights, kind="stable")[:_MOST_MEMBERS]
    kept = sorted([heaviest[0], *(i for i in heaviest[1:] if weights[i] >= _LEAST_WEIGHT)])
    trials, weights = [trials[index] for index in kept], weights[kept] / weights[kept].sum()
    while len(trials) > 1 and search.refit_seconds(trials) > seconds:
        # Drop the member whose absence costs the least loss per second saved.
        now, cost = search.blender(trials).loss(weights), search.refit_seconds(trials)
        options = []
        for dropped in trials:
            rest = [trial for trial in trials if trial is not dropped]
            blender = search.blender(rest)
            rest_weights = blender.weights()
            harm = (blender.loss(rest_weights) - now) / (cost - search.refit_seconds(rest))
            options.append((harm, rest, rest_weights))
        _, trials, weights = min(options, key=lambda option: option[0])
        trials = [trial for trial, weight in zip(trials, weights, strict=True) if weight]
        weights = weights[weights > 0]
    return trials, weights
