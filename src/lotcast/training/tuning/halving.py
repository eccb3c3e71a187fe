"""Tuning on a large table: successive halving on growing samples, with one validation split."""

from dataclasses import replace

from lotcast.core.settings import CONF, check, read_yaml
from lotcast.recipes.recipe import Recipe
from lotcast.training.fitting.sizing import PART_ROWS, grown
from lotcast.training.ingestion.folds import Split, thinned
from lotcast.training.ingestion.steps import Prepared
from lotcast.training.portfolio import Candidate, Portfolio
from lotcast.training.tuning.brief import Brief, require_a_result, shortfall_notes
from lotcast.training.tuning.lineup import run_lineup
from lotcast.training.tuning.planning import affordable_rows, plan_one_split
from lotcast.training.tuning.search import Search

#: From the largest sample down: how many configurations run, and on what part of that sample.
_RUNGS = ((2, 1), (4, 1 / 3), (10, 1 / 9))
#: Of all core time: a typical fit on the largest sample, the most for a rung, and the final fit.
_TOP_FIT_SHARE, _RUNG_SHARE, _FINAL_SHARE = 0.05, 0.12, 0.65
_FEWEST_ROWS = 5_000
#: The rows for which conf/large.yaml and the learners' starts are written.
_USUAL_ROWS = 100_000


def _for_large_tables(prepared: Prepared) -> Prepared:
    recipe = prepared.problem.recipe
    large = check(
        Recipe, read_yaml(CONF / "defaults.yaml") | read_yaml(CONF / "large.yaml"), "large.yaml"
    )
    changes = {
        "learners": recipe.learners or large.learners,
        "configs": large.configs | recipe.configs,
    }
    metric = prepared.problem.metric.name
    return replace(
        prepared, portfolio=Portfolio(recipe.model_copy(update=changes), prepared.data, metric)
    )


class Halving:
    """A trial's time is in proportion to the final fit's, so that speed counts as it will there."""

    def __init__(self, brief: Brief) -> None:
        prepared, workers, budget = brief.prepared, brief.workers, brief.budget
        rows = affordable_rows(prepared.data, _TOP_FIT_SHARE * budget.seconds * workers.count)
        assignment = plan_one_split(prepared, max(rows, _FEWEST_ROWS), brief.walk)
        self.searches = [Search(assignment, _for_large_tables(prepared), brief.journal)]
        self._brief, self._cores = brief, workers.count
        workers.share(prepared.data)

    def run(self) -> list[Search]:
        search = self.searches[0]
        top = search.assignment.folds[0]
        whole = max(self._brief.budget.left_for_fits, 0) * self._cores
        most = search.prepared.problem.recipe.max_trials
        left = search.prepared.portfolio.candidates[: most if whole else 1]
        for count, part in _RUNGS[:0:-1]:
            rows = int(part * len(top.train))
            if len(left) > _RUNGS[0][0] and rows >= _FEWEST_ROWS and self._has_time(whole):
                split = replace(thinned(top, rows), name=f"{top.name}/{rows}")
                left = self._ranked(left[:count], split, whole)
        while left and not search.complete:
            count = _RUNGS[0][0] if self._has_time(whole) else 1
            self._ranked(left[:count], top, whole)
            left = left[count:]
        require_a_result(search)
        if search.prepared.problem.recipe.ensemble == "auto":
            # One fit with all the time beats two with half of it.
            best = min(search.complete, key=lambda trial: trial.loss or 0)
            search.trials = [
                replace(t, state="pruned") if t.state == "complete" and t is not best else t
                for t in search.trials
            ]
        search.notes += shortfall_notes(search, self._brief.budget, whole > 0)
        return self.searches

    def _has_time(self, whole: float) -> bool:
        return self._brief.budget.left_for_fits * self._cores > _FINAL_SHARE * whole

    def _ranked(self, candidates: list[Candidate], split: Split, whole: float) -> list[Candidate]:
        """Those that did not fail on this split, the best first."""
        search, rows = self.searches[0], len(split.train)
        prepared = search.prepared
        growth = rows / _USUAL_ROWS if prepared.portfolio.tunes else 1
        configs = {f"{c.key}@{rows}": grown(c.config, growth) for c in candidates}
        seconds = whole * min(
            _FINAL_SHARE * rows / min(len(prepared.data), 2 * PART_ROWS),
            _RUNG_SHARE / max(len(candidates), self._cores),
        )
        trials = run_lineup(self._brief, search, configs, split, seconds)
        losses = [trial.fold_losses for trial in trials.values()]
        return [
            candidates[i] for i in sorted(range(len(losses)), key=losses.__getitem__) if losses[i]
        ]
