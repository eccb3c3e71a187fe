"""The tuning stages: plan one search, then run each learner's study within it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lotcast.core.errors import counted
from lotcast.training.context import RunContext
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.tuning.context import TrialListener, TuningContext
from lotcast.training.tuning.halving import for_large_tables, successive_halving
from lotcast.training.tuning.hand_set import search_then_hand_set
from lotcast.training.tuning.planning import SearchPlan, is_large, plan_folds
from lotcast.training.tuning.scheduler import Scheduler
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.trials import Journal, Trial
from lotcast.training.tuning.turns import Turns


@dataclass(frozen=True)
class Search:
    """A search that is ready to run, once `tune` is called for all its learners at once."""

    learners: list[str]
    turns: Turns


def plan_search(
    prepared: Prepared,
    context: RunContext,
    walk: Sequence[Split] = (),
    journal: Journal | None = None,
    on_trial: TrialListener | None = None,
) -> Search:
    """Give the workers the table, and choose the way of tuning that suits it and the budget."""
    recipe, workers, progress = prepared.problem.recipe, context.workers, context.progress
    budget = workers.tuning_budget(context.budget(prepared.problem))

    def report(plan: SearchPlan, trial: Trial) -> None:
        loss = None if trial.loss is None else plan.shown_loss(trial.loss)
        outcome = f"{trial.label} {trial.state}" + (f": {trial.error}" if trial.error else "")
        progress.trial(trial.config.learner, outcome, plan.loss_name, loss)
        if on_trial is not None:
            on_trial(plan, trial)

    workers.share(prepared.data)
    if journal is not None and (resumed := len(journal)):
        progress.note(f"Resuming after {counted(resumed, 'finished trial')}.")
    tuning = TuningContext(prepared, workers, budget, journal, report, walk)
    asks_for_more = recipe.tuning == "grid" or recipe.ensemble == "stack" or recipe.folds
    if recipe.final:
        steps = search_then_hand_set(tuning)
    elif is_large(prepared, budget, workers.count) and not asks_for_more:
        tuning = replace(tuning, prepared=for_large_tables(prepared))
        steps = successive_halving(tuning)
    else:
        steps = Scheduler(tuning, plan_folds(prepared, budget, workers.count, walk)).steps()
    learners = list(tuning.prepared.portfolio.specs)
    return Search(learners, Turns(steps, learners[0]))


def tune(search: Search, learner: str) -> SearchResult:
    """Run one learner's Optuna study. It shares the workers and the budget with the others."""
    result = search.turns.take(learner)
    return replace(result, trials=[t for t in result.trials if t.config.learner == learner])
