"""What tuning hands on to the ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lotcast.core.errors import UserError
from lotcast.training.budget import Budget
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.trials import Trial


@dataclass(frozen=True)
class SearchResult:
    """The trials of a whole search, or of one learner's study within it."""

    plan: SearchPlan
    trials: list[Trial]
    #: How many trials of the search an interrupted run had finished.
    resumed: int
    #: What the user should know about how the search went.
    notes: list[str]

    @classmethod
    def of(cls, history: TrialHistory, budget: Budget, had_time: bool) -> "SearchResult":
        """End a search. At least one trial must have completed."""
        errors = {trial.config.learner: trial.error for trial in history.trials if trial.error}
        if not history.weights:
            causes = " ".join(f"{learner}: {error}" for learner, error in errors.items())
            raise UserError(
                f"Every learner failed. {causes} "
                "Check the recipe's `configs`, or choose other --learners."
            )
        notes = [f"The learner {n} failed, and the rest went on: {e}" for n, e in errors.items()]
        if not had_time:
            notes.append(
                f"The budget of {budget.seconds:g} s is too small for start-up, so this is one "
                "quick model. Give a larger --budget for a tuned one."
            )
        return cls(history.plan, history.trials, history.resumed, notes)

    @classmethod
    def join(cls, studies: Sequence["SearchResult"]) -> "SearchResult":
        """The studies of one search together, their trials in the order in which they began."""
        trials = [trial for study in studies for trial in study.trials]
        return replace(studies[0], trials=sorted(trials, key=lambda trial: trial.number))

    @property
    def complete(self) -> list[Trial]:
        """The trials that ran on every fold."""
        return [trial for trial in self.trials if trial.state == "complete"]

    @property
    def best(self) -> Trial:
        """The trial with the least validation loss."""
        return min(self.complete, key=lambda trial: trial.loss or 0)
