"""Which way of tuning suits a recipe, a table and a budget."""

from collections.abc import Sequence

from lotcast.training.budget import Budget
from lotcast.training.fitting.workers import Workers
from lotcast.training.intake.folds import Split
from lotcast.training.intake.steps import Prepared
from lotcast.training.tuning.halving import Halving
from lotcast.training.tuning.hand_set import HandSet
from lotcast.training.tuning.lineup import OnTrial
from lotcast.training.tuning.planning import is_large
from lotcast.training.tuning.trials import Journal
from lotcast.training.tuning.tuner import Tuner


def tuner_for(
    prepared: Prepared,
    workers: Workers,
    budget: Budget,
    journal: Journal,
    on_trial: OnTrial,
    walk: Sequence[Split] = (),
) -> Tuner | Halving | HandSet:
    recipe = prepared.problem.recipe
    kind: type[Tuner | Halving | HandSet] = Tuner
    asks_for_more = recipe.tuning == "grid" or recipe.ensemble == "stack" or recipe.folds
    if recipe.final:
        kind = HandSet
    elif is_large(prepared, budget, workers.count) and not asks_for_more:
        kind = Halving
    return kind(prepared, workers, budget, journal, on_trial, walk)
