"""Choose an ensemble from a search's trials: a greedy blend or a stack, whichever is better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Array, Predictions, Rows
from lotcast.models.ensemble import Blend, Combiner, Ensemble, LinearStacker, Threshold
from lotcast.models.member import Config, Member
from lotcast.training.context import RunContext
from lotcast.training.ensembling.drift import drift_resistant, towards_forecast
from lotcast.training.ensembling.error_sizes import error_sizes
from lotcast.training.ensembling.out_of_fold import OutOfFold
from lotcast.training.ensembling.stacking import fit_linear_stacker, fit_stack
from lotcast.training.portfolio import spec_for
from lotcast.training.tuning.cost_model import refit_seconds
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.trials import Trial

#: A member with less weight costs more prediction time than it is worth.
_LEAST_WEIGHT = 0.02
_MOST_MEMBERS = 14


@dataclass(frozen=True)
class Choice:
    """An ensemble whose members have yet to be fitted."""

    #: The rows that it was chosen on.
    validation: OutOfFold
    trials: list[Trial]
    #: "blend", "stack" or "best".
    method: str
    combiner: Combiner
    #: Each trial's share in the result, as far as the combiner has one.
    weights: Array
    #: For the validation rows, from combiners that did not see them.
    predicted: Predictions
    calibration: LinearStacker | None = None
    threshold: Threshold | None = None
    limits: Array | None = None

    def ensemble(self, members: list[list[Member]]) -> Ensemble:
        """The ensemble, given the fits of each trial."""
        return Ensemble(members, self.combiner, self.calibration, self.threshold, self.limits)


@dataclass(frozen=True)
class Choices:
    """The ensemble to ship, and those that give its score."""

    search: SearchResult
    shipped: Choice
    #: Per outer split, one that was chosen without the split's test rows.
    held_out: list[Choice]


def stack_or_blend(context: RunContext, *studies: SearchResult) -> Choices:
    """Combine the studies' trials into an ensemble that can be refitted in the time left.

    A small table's rows all steered the search. So the choice is repeated without each fold in
    turn, and the score comes from those choices, which luck in that fold cannot have favoured.
    """
    search = SearchResult.join(studies)
    prepared = search.plan.prepared
    everything = OutOfFold(search.plan, error_sizes=error_sizes(search))
    seconds = context.budget(prepared.problem).left_for_fits * context.workers.count
    shipped = _choose(everything, search.complete, seconds)
    if not prepared.plan.is_cross_validated:
        return Choices(search, shipped, [shipped])
    without = [everything.divide(outer.test)[0] for outer in prepared.plan.outer]
    return Choices(search, shipped, [_choose(rows, search.complete, seconds) for rows in without])


def _choose(validation: OutOfFold, complete: list[Trial], seconds: float) -> Choice:
    recipe = validation.plan.prepared.problem.recipe
    complete = drift_resistant(validation, complete)
    ranked = sorted(complete, key=lambda trial: validation.loss(validation.predictions([trial])[0]))
    if recipe.ensemble == "best":
        return _validated(validation, "best", ranked[:1], np.ones(1), lambda _: Blend(np.ones(1)))

    trials, weights = _affordable_blend(validation, complete, seconds)
    if recipe.ensemble != "stack" and validation.plan.prepared.data.offset is not None:
        # A stacker would pull a running forecast back to the level that training had.
        trials, weights = towards_forecast(validation, complete, trials, weights, _LEAST_WEIGHT)
        return _validated(validation, "blend", trials, weights, lambda _: Blend(weights))
    members, truth, choices = validation.predictions(trials), validation.truth, []

    def blend(at: Rows) -> Blend:
        return Blend(weights if len(at) == len(truth) else validation.blender(trials, at).weights())

    def stack(at: Rows) -> LinearStacker:
        return fit_linear_stacker(
            members[:, at], truth[at], blend(at).weights, validation.sizes[at]
        )

    if recipe.ensemble != "stack":
        choices.append(_validated(validation, "blend", trials, weights, blend))
    if recipe.ensemble != "blend" and recipe.stacker == "pool":
        choices.append(_validated(validation, "stack", trials, weights, stack))
    elif recipe.ensemble != "blend":
        best_of_each = {trial.config.learner: trial for trial in reversed(ranked)}
        first_level = sorted(best_of_each.values(), key=lambda trial: trial.number)
        choices.append(_learner_stack(validation, first_level))
    return _without_idle(min(choices, key=lambda choice: validation.loss(choice.predicted)))


def _validated(
    validation: OutOfFold,
    method: str,
    trials: list[Trial],
    weights: Array,
    fit: Callable[[Rows], Combiner],
) -> Choice:
    predicted = validation.cross_predict(fit, validation.predictions(trials))
    return Choice(validation, trials, method, fit(np.arange(len(predicted))), weights, predicted)


def _learner_stack(validation: OutOfFold, trials: list[Trial]) -> Choice:
    prepared = validation.plan.prepared
    recipe = prepared.problem.recipe
    spec = spec_for(recipe.stacker, recipe)
    config = Config(recipe.stacker, spec.transformers, spec.defaults | recipe.stacker_params)
    members, like = validation.predictions(trials), prepared.data.take(validation.rows)
    return _validated(
        validation,
        "stack",
        trials,
        np.full(len(trials), 1 / len(trials)),
        lambda at: fit_stack(members[:, at], like.take(at), config, recipe.seed),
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


def _affordable_blend(
    validation: OutOfFold, trials: list[Trial], seconds: float
) -> tuple[list[Trial], Array]:
    """The members must be refitted within `seconds` of core time, unless only one is left."""
    plan = validation.plan
    weights = validation.blender(trials).bagged_weights()
    heaviest = np.argsort(-weights, kind="stable")[:_MOST_MEMBERS]
    kept = sorted([heaviest[0], *(i for i in heaviest[1:] if weights[i] >= _LEAST_WEIGHT)])
    trials, weights = [trials[index] for index in kept], weights[kept] / weights[kept].sum()
    while len(trials) > 1 and refit_seconds(plan, trials) > seconds:
        # Drop the member whose absence costs the least loss per second saved.
        now, cost = validation.blender(trials).loss(weights), refit_seconds(plan, trials)
        options = []
        for dropped in trials:
            rest = [trial for trial in trials if trial is not dropped]
            blender = validation.blender(rest)
            rest_weights = blender.weights()
            harm = (blender.loss(rest_weights) - now) / (cost - refit_seconds(plan, rest))
            options.append((harm, rest, rest_weights))
        _, trials, weights = min(options, key=lambda option: option[0])
        trials = [trial for trial, weight in zip(trials, weights, strict=True) if weight]
        weights = weights[weights > 0]
    return trials, weights
