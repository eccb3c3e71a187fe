"""What every way of tuning is given."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from lotcast.training.budget import Budget
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.trials import Journal, Trial

#: A search, step by step. Before it works on a learner's study it yields that learner's name, so
#: that the work happens in the learner's own task. It yields None while it waits for the workers.
Steps = Generator[str | None, None, SearchResult]
TrialListener = Callable[[SearchPlan, Trial], None]


@dataclass(frozen=True)
class TuningContext:
    """The rows, the workers and the time that a search has, and where its trials go."""

    prepared: Prepared
    workers: Workers
    budget: Budget
    journal: Journal | None
    on_trial: TrialListener
    #: The gate's splits, for whose fits the search must leave time.
    walk: Sequence[Split]

    def report_resumed(self, history: TrialHistory) -> Generator[str]:
        """Announce the trials that an interrupted run had finished."""
        for trial in history.trials:
            yield trial.config.learner
            self.on_trial(history.plan, trial)
