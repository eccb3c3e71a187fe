"""Fit the chosen members again: without the held-out rows for the score, then on all rows."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lotcast.training.budget import Budget
from lotcast.training.ensembling.selection import Choice
from lotcast.training.fitting.jobs import Job
from lotcast.training.fitting.large_fits import LargeFits
from lotcast.training.fitting.pending import PendingEnsemble
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.folds import Split
from lotcast.training.tuning.planning import is_large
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


def _job(choice: Choice, trial: Trial, split: Split, seed: int, haste: float) -> Job:
    """`haste` is how many times too slow the refits would be as they were tuned."""
    search, config, rounds = choice.search, trial.config, float(trial.rounds)
    spec = search.prepared.portfolio.specs[config.learner]
    if spec.boosted:
        ratio = len(split.train) / search.fit_rows
        growth = min(ratio**_ROUND_GROWTH, _MOST_ROUND_GROWTH)
        if ratio > _SAMPLED:
            haste *= max(growth / ratio ** (spec.growth - 1), 1)
        config = hurried(config, haste)
        rounds *= growth * trial.config.params["learning_rate"] / config.params["learning_rate"]
        if haste > 1:
            # Where longer steps cannot save enough, the fit stops early.
            rounds = min(rounds, max(growth * trial.rounds / haste, _FEWEST_ROUNDS))
    seed += search.prepared.problem.recipe.seed
    return Job(config, split, seed, keep=True, rounds=max(round(rounds), 1) if rounds else None)


def start_fits(
    choice: Choice, splits: list[Split], workers: Workers, haste: float = 1.0
) -> PendingEnsemble:
    """One fit per member and split, the slowest first. The fits of a member are averaged."""
    pending = PendingEnsemble(choice, workers)
    costs = [choice.search.refit_seconds([trial], splits) for trial in choice.trials]
    for index in np.argsort(costs)[::-1]:
        for seed, split in enumerate(splits):
            pending.add(index, _job(choice, choice.trials[index], split, seed, haste))
    return pending


class Refits:
    """Starts every refit at once, so that no core waits. A large table's are done on return."""

    def __init__(
        self, choices: list[Choice], workers: Workers, budget: Budget, walk: Sequence[Split] = ()
    ) -> None:
        prepared = choices[0].search.prepared
        #: Per outer split: its ensemble, which never saw the split's test rows.
        self.held_out: list[tuple[Split, PendingEnsemble]] = []
        #: Likewise for the splits on which the gate walks forward.
        self.walk: list[tuple[Split, PendingEnsemble]] = []
        if is_large(prepared, budget, workers.count) or prepared.problem.recipe.final:
            fits = LargeFits(choices[0], workers, budget)
            self.shipped = fits.shipped()
            scored, *self.walk = fits.for_scores([prepared.plan.outer[0], *walk])
            self.held_out = [scored]
        else:
            self._start_together(choices, workers, budget, walk)

    def _start_together(
        self, choices: list[Choice], workers: Workers, budget: Budget, walk: Sequence[Split]
    ) -> None:
        needed = sum(choice.search.refit_seconds(choice.trials) for choice in choices)
        haste = needed / max(budget.left_for_fits * workers.count, 1.0)
        for choice, outer in zip(choices, choices[0].search.prepared.plan.outer, strict=False):
            splits = [
                split for split in choice.search.assignment.refits if split.test is outer.test
            ]
            self.held_out.append((outer, start_fits(choice, splits, workers, haste)))
        self.walk = [(split, start_fits(choices[0], [split], workers, haste)) for split in walk]
        choice = choices[-1]
        splits = [split for split in choice.search.assignment.refits if not len(split.test)]
        self.shipped = start_fits(choice, splits, workers, haste)
        if len(splits) == 1 and haste <= 1:
            self._add_seeds(choice, splits[0], budget, haste)

    def _add_seeds(self, choice: Choice, split: Split, budget: Budget, haste: float) -> None:
        specs = choice.search.prepared.portfolio.specs
        wanted = [
            (weight / seed, index, seed)
            for index, weight in enumerate(choice.weights)
            for seed in range(1, min(_MOST_SEEDS, 1 + int(weight / _WEIGHT_PER_SEED)))
            if specs[choice.trials[index].config.learner].random
        ]
        for _, index, seed in sorted(wanted, reverse=True):
            trial = choice.trials[index]
            seconds = choice.search.refit_seconds([trial], [split])
            latest = time.time() + budget.left_for_fits - seconds
            job = replace(_job(choice, trial, split, seed, haste), latest_start=latest)
            self.shipped.add(index, job)
