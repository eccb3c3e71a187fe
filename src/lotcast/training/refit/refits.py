"""Fit the chosen members again: on all rows to ship, and without held-out rows for the score."""

import time
from concurrent.futures import FIRST_COMPLETED
from dataclasses import replace

import numpy as np

from lotcast.training.budget import Budget
from lotcast.training.context import RunContext
from lotcast.training.ensembling.selection import Choice, Choices
from lotcast.training.fitting.jobs import Job
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.folds import Split
from lotcast.training.refit.large_fits import LargeRefit, fit_for_scores, fit_shipped
from lotcast.training.refit.pending import PendingEnsemble, Refit
from lotcast.training.tuning.cost_model import refit_seconds
from lotcast.training.tuning.planning import SearchPlan, is_large
from lotcast.training.tuning.proposals import hurried
from lotcast.training.tuning.trials import Trial

#: A booster's best round count grows as rows to this power.
_ROUND_GROWTH = 0.6
_MOST_ROUND_GROWTH = 3.0
#: From this ratio of rows on, further rounds cost more than the search set aside.
_SAMPLED = 2
_FEWEST_ROUNDS = 20
#: Time that is left over buys further seeds, about one per this much weight.
_WEIGHT_PER_SEED = 0.12
_MOST_SEEDS = 4


def _job(plan: SearchPlan, trial: Trial, split: Split, seed: int, haste: float) -> Job:
    """`haste` is how many times too slow the refits would be as they were tuned."""
    config, rounds = trial.config, float(trial.rounds)
    spec = plan.prepared.portfolio.specs[config.learner]
    if spec.boosted:
        ratio = len(split.train) / plan.fit_rows
        growth = min(ratio**_ROUND_GROWTH, _MOST_ROUND_GROWTH)
        if ratio > _SAMPLED:
            haste *= max(growth / ratio ** (spec.growth - 1), 1)
        config = hurried(config, haste)
        rounds *= growth * trial.config.params["learning_rate"] / config.params["learning_rate"]
        if haste > 1:
            # Where longer steps cannot save enough, the fit stops early.
            rounds = min(rounds, max(growth * trial.rounds / haste, _FEWEST_ROUNDS))
    seed += plan.prepared.problem.recipe.seed
    return Job(config, split, seed, keep=True, rounds=max(round(rounds), 1) if rounds else None)


def _start(choice: Choice, splits: list[Split], workers: Workers, haste: float) -> PendingEnsemble:
    """One fit per member and split, the slowest first. The fits of a member are averaged."""
    pending, plan = PendingEnsemble(choice, workers), choice.validation.plan
    costs = [refit_seconds(plan, [trial], splits) for trial in choice.trials]
    for index in np.argsort(costs)[::-1]:
        for seed, split in enumerate(splits):
            pending.add(index, _job(plan, choice.trials[index], split, seed, haste))
    return pending


def _budget(choices: Choices, context: RunContext) -> Budget:
    return context.workers.refit_budget(context.budget(choices.search.plan.prepared.problem))


def _haste(choices: Choices, context: RunContext) -> float:
    needed = refit_seconds(choices.search.plan, choices.shipped.trials)
    return needed / max(_budget(choices, context).left_for_fits * context.workers.count, 1.0)


def fits_one_at_a_time(choices: Choices, context: RunContext) -> bool:
    """Whether each fit needs all cores, so that the score must wait for the shipped one."""
    prepared, cores = choices.search.plan.prepared, context.workers.count
    return bool(prepared.problem.recipe.final) or is_large(
        prepared, _budget(choices, context), cores
    )


def refit(choices: Choices, context: RunContext) -> Refit:
    """Fit the shipped ensemble's members on all rows. Time that is left buys further seeds."""
    choice, plan = choices.shipped, choices.search.plan
    if fits_one_at_a_time(choices, context):
        return fit_shipped(choice, context)
    haste = _haste(choices, context)
    pending = _start(choice, plan.shipped, context.workers, haste)
    if len(plan.shipped) > 1 or haste > 1:
        return pending.result()
    # By then the fits for the score are in the queue, and no seed gets ahead of them.
    pending.wait(FIRST_COMPLETED)
    wanted = [
        (weight / seed, index, seed)
        for index, weight in enumerate(choice.weights)
        for seed in range(1, min(_MOST_SEEDS, 1 + int(weight / _WEIGHT_PER_SEED)))
        if plan.prepared.portfolio.specs[choice.trials[index].config.learner].random
    ]
    for _, index, seed in sorted(wanted, reverse=True):
        trial = choice.trials[index]
        spare = _budget(choices, context).left_for_fits - refit_seconds(plan, [trial], plan.shipped)
        job = _job(plan, trial, plan.shipped[0], seed, haste)
        pending.add(index, replace(job, latest_start=time.time() + spare))
    return pending.result()


def fit_held_out(
    choices: Choices, context: RunContext, shipped: Refit | None
) -> list[tuple[Split, Refit]]:
    """An ensemble for each inspected outer split, and then for each split of the gate's walk."""
    plan, folds = choices.search.plan, choices.search.plan.prepared.plan
    splits = [*folds.outer[: folds.inspected], *plan.walk]
    if isinstance(shipped, LargeRefit):
        return fit_for_scores(choices.shipped, context, shipped, splits)
    # The walk lies within the first outer split, so that split's choice has seen none of it.
    work = [
        *zip(choices.held_out, plan.held_out, strict=False),
        *((choices.held_out[0], [split]) for split in plan.walk),
    ]
    haste = _haste(choices, context)
    pending = [_start(choice, parts, context.workers, haste) for choice, parts in work]
    return [(split, fits.result()) for split, fits in zip(splits, pending, strict=True)]
