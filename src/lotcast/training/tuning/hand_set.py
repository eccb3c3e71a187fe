"""The recipe key `final`: search for the record, then ship a configuration set by hand."""

from dataclasses import replace

from lotcast.core.errors import UserError
from lotcast.training.budget import Budget
from lotcast.training.tuning.context import Steps, TuningContext
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.lineup import run_lineup
from lotcast.training.tuning.planning import plan_folds, plan_one_split
from lotcast.training.tuning.scheduler import Scheduler
from lotcast.training.tuning.search_result import SearchResult

_SEARCH_SHARE = 0.4
#: Of the time after the search, for finding the round count. Two fits follow.
_STOPPING_SHARE = 0.25


def search_then_hand_set(tuning: TuningContext) -> Steps:
    """The result holds one trial: that of `final`, which only finds its round count."""
    prepared, budget, cores = tuning.prepared, tuning.budget, tuning.workers.count
    shorter = Budget(_SEARCH_SHARE * budget.seconds, budget.clock)
    # None of its trials will be fitted again.
    plan = replace(plan_folds(prepared, shorter, cores, ()), shipped=[], held_out=[])
    tried = yield from Scheduler(replace(tuning, budget=shorter), plan).steps()

    first, best = prepared.portfolio.candidates[0].config, tried.best
    defaults = prepared.portfolio.specs[first.learner].defaults
    config = replace(first, params=defaults | prepared.problem.recipe.final)
    seconds = _STOPPING_SHARE * max(budget.left_for_fits, 0)
    needed = best.fit_seconds * config.params.get("max_rounds", best.rounds or 1)
    rows = plan.fit_rows * seconds * cores * (best.rounds or 1) / needed
    plan = plan_one_split(prepared, int(max(rows, 5_000)), tuning.walk)
    # Not journalled: another run would have another sample.
    history = TrialHistory(plan, None, first_number=len(tried.trials))
    split, limit = plan.folds[0], max(2 * seconds, 1)
    (trial,) = yield from run_lineup(tuning, history, {"final": config}, split, limit, cores)
    if trial.error:
        raise UserError(f"The recipe's `final` failed: {trial.error}. Check its parameters.")
    return SearchResult(plan, [trial], tried.resumed, [_outcome_of(tried)])


def _outcome_of(tried: SearchResult) -> str:
    plan, best = tried.plan, tried.best
    space = plan.prepared.portfolio.specs[best.config.learner].space
    settings = ", ".join(
        f"{key} {value}" for key, value in best.config.params.items() if key in space
    )
    done, planned = len(tried.complete), len(plan.prepared.portfolio.candidates)
    extent = f"{done} of {planned}" if done < planned else str(done)
    return (
        f"The search finished {extent} configurations on {plan.fit_rows:,.0f} rows a fold. "
        f"The best had {settings} ({plan.loss_name} {plan.shown_loss(best.loss or 0):.5g}). "
        "The model follows `final` instead."
    )
