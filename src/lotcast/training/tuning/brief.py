"""What every way of tuning is given, and what it says when things fall short."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lotcast.core.errors import UserError
from lotcast.training.budget import Budget
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.steps import Prepared
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.trials import Journal, Trial


@dataclass(frozen=True)
class Brief:
    prepared: Prepared
    workers: Workers
    budget: Budget
    journal: Journal
    on_trial: Callable[[Search, Trial], None] = lambda search, trial: None
    #: The gate's splits. Time is kept for fitting the first search's choice on them.
    walk: Sequence[Split] = ()


def require_a_result(search: Search) -> None:
    if not search.complete:
        errors = dict.fromkeys(f"{t.config.learner}: {t.error}" for t in search.trials if t.error)
        raise UserError(
            f"Every learner failed. {' '.join(errors)} "
            "Check the recipe's `configs`, or choose other --learners."
        )


def shortfall_notes(search: Search, budget: Budget, had_time: bool) -> list[str]:
    errors = {trial.config.learner: trial.error for trial in search.trials if trial.error}
    notes = [f"The learner {name} failed, and the rest went on: {e}" for name, e in errors.items()]
    if not had_time:
        notes.append(
            f"The budget of {budget.seconds:g} s is too small for start-up, so this is one quick "
            "model. Give a larger --budget for a tuned one."
        )
    return notes
