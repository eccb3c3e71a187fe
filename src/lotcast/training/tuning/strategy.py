"""Which way of tuning suits a recipe, a table and a budget."""

from lotcast.training.tuning.brief import Brief
from lotcast.training.tuning.halving import Halving
from lotcast.training.tuning.hand_set import HandSet
from lotcast.training.tuning.planning import is_large
from lotcast.training.tuning.tuner import Tuner


def tuner_for(brief: Brief) -> Tuner | Halving | HandSet:
    recipe = brief.prepared.problem.recipe
    if recipe.final:
        return HandSet(brief)
    asks_for_more = recipe.tuning == "grid" or recipe.ensemble == "stack" or recipe.folds
    if is_large(brief.prepared, brief.budget, brief.workers.count) and not asks_for_more:
        return Halving(brief)
    return Tuner(brief)
