"""Tuning on a large table: successive halving on growing samples, with one validation split."""

from collections.abc import Generator
from dataclasses import replace

from lotcast.core.settings import CONF, check, read_yaml
from lotcast.recipes.recipe import Recipe
from lotcast.training.ingestion.folds import Split, thinned
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.portfolio import Candidate, Portfolio
from lotcast.training.tuning.context import Steps, TuningContext
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.lineup import run_lineup
from lotcast.training.tuning.planning import affordable_rows, plan_one_split
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.sizing import PART_ROWS, grown

#: From the largest sample down: how many configurations run, and on what part of that sample.
_RUNGS = ((2, 1), (4, 1 / 3), (10, 1 / 9))
#: Of all core time: a typical fit on the largest sample, the most for a rung, and the final fit.
_TOP_FIT_SHARE, _RUNG_SHARE, _FINAL_SHARE = 0.05, 0.12, 0.65
_FEWEST_ROWS = 5_000
#: The rows for which conf/large.yaml and the learners' starts are written.
_USUAL_ROWS = 100_000


def for_large_tables(prepared: Prepared) -> Prepared:
    """The same rows, with the learners and starts of conf/large.yaml."""
    recipe = prepared.problem.recipe
    large = check(
        Recipe, read_yaml(CONF / "defaults.yaml") | read_yaml(CONF / "large.yaml"), "large.yaml"
    )
    changes = {
        "learners": recipe.learners or large.learners,
        "configs": large.configs | recipe.configs,
    }
    metric, is_sample = prepared.problem.metric.name, prepared.problem.positions is not None
    portfolio = Portfolio(recipe.model_copy(update=changes), prepared.data, metric, is_sample)
    return replace(prepared, portfolio=portfolio)


def successive_halving(tuning: TuningContext) -> Steps:
    """A trial's time is in proportion to the final fit's, so that speed counts as it will there."""
    prepared, budget, cores = tuning.prepared, tuning.budget, tuning.workers.count
    most_rows = affordable_rows(prepared.data, _TOP_FIT_SHARE * budget.seconds * cores)
    plan = plan_one_split(prepared, max(most_rows, _FEWEST_ROWS), tuning.walk)
    history, top = TrialHistory(plan, tuning.journal), plan.folds[0]
    whole = max(budget.left_for_fits, 0) * cores

    def has_time() -> bool:
        return budget.left_for_fits * cores > _FINAL_SHARE * whole

    def ranked(candidates: list[Candidate], split: Split) -> Generator[str, None, list[Candidate]]:
        """Those that did not fail on this split, the best first."""
        rows = len(split.train)
        growth = rows / _USUAL_ROWS if prepared.portfolio.tunes else 1
        configs = {f"{c.key}@{rows}": grown(c.config, growth) for c in candidates}
        seconds = whole * min(
            _FINAL_SHARE * rows / min(len(prepared.data), 2 * PART_ROWS),
            _RUNG_SHARE / max(len(candidates), cores),
        )
        trials = yield from run_lineup(tuning, history, configs, split, seconds)
        pairs = sorted(zip(trials, candidates, strict=True), key=lambda pair: pair[0].fold_losses)
        return [candidate for trial, candidate in pairs if trial.fold_losses]

    yield from tuning.report_resumed(history)
    left = prepared.portfolio.candidates[: prepared.problem.recipe.max_trials if whole else 1]
    for count, part in _RUNGS[:0:-1]:
        rows = int(part * len(top.train))
        if len(left) > _RUNGS[0][0] and rows >= _FEWEST_ROWS and has_time():
            sample = replace(thinned(top, rows), name=f"{top.name}/{rows}")
            left = yield from ranked(left[:count], sample)
    while left and not history.weights:
        count = _RUNGS[0][0] if has_time() else 1
        yield from ranked(left[:count], top)
        left = left[count:]
    result = SearchResult.of(history, budget, whole > 0)
    if prepared.problem.recipe.ensemble != "auto":
        return result
    # One fit with all the time beats two with half of it.
    losers = {trial.number for trial in result.complete} - {result.best.number}
    trials = [replace(t, state="pruned") if t.number in losers else t for t in result.trials]
    return replace(result, trials=trials)
