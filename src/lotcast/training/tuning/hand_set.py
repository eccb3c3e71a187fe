"""The recipe key `final`: search for the record, then ship a configuration set by hand."""

from collections.abc import Sequence
from dataclasses import replace

from lotcast.errors import UserError
from lotcast.training.assembly import loss_name, shown_loss
from lotcast.training.budget import Budget
from lotcast.training.fitting.workers import Workers
from lotcast.training.intake.folds import Split
from lotcast.training.intake.steps import Prepared
from lotcast.training.tuning.lineup import OnTrial, run_lineup
from lotcast.training.tuning.planning import plan_one_split
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.trials import Journal
from lotcast.training.tuning.tuner import Tuner

_SEARCH_SHARE = 0.4
#: Of the time after the search, for finding the round count. Two fits follow.
_STOPPING_SHARE = 0.25


class HandSet:
    def __init__(
        self,
        prepared: Prepared,
        workers: Workers,
        budget: Budget,
        journal: Journal,
        on_trial: OnTrial,
        walk: Sequence[Split] = (),
    ) -> None:
        shorter = Budget(_SEARCH_SHARE * budget.seconds, budget.started)
        self._tuner = Tuner(prepared, workers, shorter, journal, on_trial)
        self.searches = self._tuner.searches
        self._workers, self._budget, self._on_trial = workers, budget, on_trial
        self._journal, self._walk = Journal(journal.folder / "final"), walk

    def run(self) -> list[Search]:
        tried = self._tuner.run()[-1]
        prepared, best = tried.prepared, min(tried.complete, key=lambda trial: trial.loss or 0)
        first = prepared.portfolio.candidates[0].config
        defaults = prepared.portfolio.specs[first.learner].defaults
        config = replace(first, params=defaults | prepared.problem.recipe.final)

        seconds = _STOPPING_SHARE * max(self._budget.left_for_fits, 0)
        needed = best.fit_seconds * config.params.get("max_rounds", best.rounds or 1)
        rows = tried.fit_rows * seconds * self._workers.count * (best.rounds or 1) / needed
        assignment = plan_one_split(prepared, int(max(rows, 5_000)), self._walk)
        # A trial kept from a run with another sample would be taken for one on this sample.
        self._journal.clear()
        search = Search(assignment, prepared, self._journal)
        search.resumed = tried.resumed
        (trial,) = run_lineup(
            search,
            {"final": config},
            assignment.folds[0],
            max(2 * seconds, 1),
            self._workers,
            self._on_trial,
            threads=self._workers.count,
        ).values()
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
