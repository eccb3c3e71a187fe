"""The recipe key `final`: search for the record, then ship a configuration set by hand."""

from dataclasses import replace

from lotcast.core.errors import UserError
from lotcast.training.assembly import loss_name, shown_loss
from lotcast.training.budget import Budget
from lotcast.training.tuning.brief import Brief
from lotcast.training.tuning.lineup import run_lineup
from lotcast.training.tuning.planning import plan_one_split
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.trials import Journal
from lotcast.training.tuning.tuner import Tuner

_SEARCH_SHARE = 0.4
#: Of the time after the search, for finding the round count. Two fits follow.
_STOPPING_SHARE = 0.25


class HandSet:
    def __init__(self, brief: Brief) -> None:
        shorter = Budget(_SEARCH_SHARE * brief.budget.seconds, brief.budget.started)
        self._brief, self._tuner = brief, Tuner(replace(brief, budget=shorter, walk=()))
        self.searches = self._tuner.searches

    def run(self) -> list[Search]:
        brief, tried = self._brief, self._tuner.run()[-1]
        cores, journal = brief.workers.count, Journal(brief.journal.folder / "final")
        prepared, best = tried.prepared, min(tried.complete, key=lambda trial: trial.loss or 0)
        first = prepared.portfolio.candidates[0].config
        defaults = prepared.portfolio.specs[first.learner].defaults
        config = replace(first, params=defaults | prepared.problem.recipe.final)

        seconds = _STOPPING_SHARE * max(brief.budget.left_for_fits, 0)
        needed = best.fit_seconds * config.params.get("max_rounds", best.rounds or 1)
        rows = tried.fit_rows * seconds * cores * (best.rounds or 1) / needed
        assignment = plan_one_split(prepared, int(max(rows, 5_000)), brief.walk)
        # A trial kept from a run with another sample would be taken for one on this sample.
        journal.clear()
        search = Search(assignment, prepared, journal)
        search.resumed = tried.resumed
        split, limit = assignment.folds[0], max(2 * seconds, 1)
        trial = run_lineup(brief, search, {"final": config}, split, limit, cores)["final"]
        if trial.error:
            raise UserError(f"The recipe's `final` failed: {trial.error}. Check its parameters.")
        search.notes.append(_outcome_of(tried))
        return [search]


def _outcome_of(tried: Search) -> str:
    best = min(tried.complete, key=lambda trial: trial.loss or 0)
    portfolio = tried.prepared.portfolio
    space = portfolio.specs[best.config.learner].space
    settings = ", ".join(
        f"{key} {value}" for key, value in best.config.params.items() if key in space
    )
    done, planned = len(tried.complete), len(portfolio.candidates)
    extent = f"{done} of {planned}" if done < planned else str(done)
    return (
        f"The search finished {extent} configurations on {tried.fit_rows:,.0f} rows a fold. "
        f"The best had {settings} ({loss_name(tried)} {shown_loss(tried, best.loss or 0):.5g}). "
        "The model follows `final` instead."
    )
