"""Which searches a training runs, on which rows, and with what share of the time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.arrays import Rows
from lotcast.core.dataset import Dataset
from lotcast.training.budget import Budget
from lotcast.training.ingestion.folds import LARGE_ROWS, Split, sampled, thinned
from lotcast.training.ingestion.steps import Prepared
from lotcast.transformers.shortlist import KEPT, WIDE

MAIN = "main"
_FOLDS = 5
#: Outer folds repeat the whole procedure, with this share of the time each and fewer folds.
_OUTER_SHARE = 0.055
_OUTER_FOLDS = 3
_VALIDATION_ROWS_PER_SECOND = 200
#: A table is sampled until the budget has room for this many fits of the first start.
_FEWEST_FITS = 25
#: A table is large if a typical fit on all its rows would take this share of all core time.
_LARGE_SHARE = 0.15
#: Every round predicts the validation rows, which must cost less than the round itself.
_ROWS_PER_VALIDATION_ROW, _FEWEST_VALIDATION_ROWS = 10, 5_000
_FEWEST_RARE_OUTCOMES = 100


def typical_fit_seconds(rows: int, features: int, outputs: int) -> float:
    """A guess at the first start's fit, until it has been timed."""
    if features > WIDE:
        features = KEPT + features // 30
    return (0.02 + rows * (features + 8) * 1e-6) * outputs


def affordable_rows(data: Dataset, seconds: float) -> int:
    return int(len(data) * seconds / typical_fit_seconds(len(data), data.width, data.outputs))


def is_large(prepared: Prepared, budget: Budget, cores: int) -> bool:
    """Whether there is time for hardly more than one fit on all rows."""
    data = prepared.data
    if len(data) < LARGE_ROWS or prepared.problem.recipe.refit != "all":
        return False
    return affordable_rows(data, _LARGE_SHARE * budget.seconds * cores) < len(data)


@dataclass(frozen=True)
class SearchPlan:
    name: str
    rows: Rows
    folds: list[Split]
    #: Its part of the time of all searches.
    share: float
    #: The rows that its chosen members will be fitted on afterwards.
    refits: list[Split]


def plan_searches(prepared: Prepared, budget: Budget, cores: int) -> list[SearchPlan]:
    """The last search chooses the shipped model. None of them sees its own outer test rows."""
    plan, data, recipe = prepared.plan, prepared.data, prepared.problem.recipe
    most_rows = max(affordable_rows(data, budget.seconds * cores / _FEWEST_FITS), 5_000)
    if recipe.tuning == "grid" and len(data) >= LARGE_ROWS:
        # The whole grid on a sample tells more than a corner of it on all rows.
        fits = sum(c.cost for c in prepared.portfolio.candidates) * (recipe.folds or 1)
        for_all = affordable_rows(data, 0.5 * budget.seconds * cores / fits)
        most_rows = min(most_rows, max(for_all, LARGE_ROWS // 2))

    def assign(name: str, rows: Rows, share: float, folds: int, refits: list[Split]) -> SearchPlan:
        used = folds = recipe.folds or folds
        if recipe.folds is None and recipe.refit == "all":
            enough = max(_VALIDATION_ROWS_PER_SECOND * budget.seconds, 3_000)
            used = int(np.clip(round(enough * folds / len(rows)), 1, folds))
        splits = plan.inner(rows, name, folds, used, recipe.seed)
        if recipe.refit == "folds":
            refits = [
                replace(part, name=f"{refit.name}/{part.name}", test=refit.test)
                for refit in refits
                for part in plan.inner(refit.train, "part", folds, folds, recipe.seed)
            ]
        return SearchPlan(name, rows, [thinned(s, most_rows) for s in splits], share, refits)

    everything = Split("all", plan.rows, plan.rows[:0])
    if len(plan.outer) == 1:
        refits = [] if recipe.final else [plan.outer[0], everything]
        return [assign(MAIN, plan.outer[0].train, 1.0, _FOLDS, refits)]
    outer = [
        assign(f"{s.name}.search", s.train, _OUTER_SHARE, _OUTER_FOLDS, [s]) for s in plan.outer
    ]
    return [*outer, assign(MAIN, plan.rows, 1 - _OUTER_SHARE * len(outer), _FOLDS, [everything])]


def plan_one_split(prepared: Prepared, most_rows: int, walk: Sequence[Split]) -> SearchPlan:
    """A search with one validation split, which learns from `most_rows` at most."""
    plan = prepared.plan
    rows = plan.outer[0].train
    (split,) = plan.inner(rows, "sample", _FOLDS, 1, prepared.problem.recipe.seed)
    split = thinned(split, most_rows)
    validated = max(len(split.train) // _ROWS_PER_VALIDATION_ROW, _FEWEST_VALIDATION_ROWS)
    if prepared.data.classes:
        # A rare class needs all the rows it has.
        rarest = np.bincount(prepared.data.target).min() / len(prepared.data)
        validated = max(validated, int(_FEWEST_RARE_OUTCOMES / max(rarest, 1e-9)))
    split = replace(split, test=sampled(split.test, validated))
    everything = Split("all", plan.rows, plan.rows[:0])
    return SearchPlan(MAIN, rows, [split], 1.0, [plan.outer[0], everything, *walk])
