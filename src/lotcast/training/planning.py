"""Which searches a training runs, on which rows, and with what share of the time."""

from dataclasses import dataclass, replace

import numpy as np

from lotcast.arrays import Rows
from lotcast.training.budget import Budget
from lotcast.training.folds import Split
from lotcast.training.intake import Prepared

MAIN = "main"
_FOLDS = 5
#: Outer folds repeat the whole procedure, with this share of the time each and fewer folds.
_OUTER_SHARE = 0.055
_OUTER_FOLDS = 3
_VALIDATION_ROWS_PER_SECOND = 200
#: A table is sampled until the budget has room for this many fits of the first start.
_FEWEST_FITS = 25


def typical_fit_seconds(rows: int, features: int, outputs: int) -> float:
    """A guess at the first start's fit, until it has been timed."""
    return (0.02 + rows * (features + 8) * 1e-6) * outputs


@dataclass(frozen=True)
class Assignment:
    name: str
    rows: Rows
    folds: list[Split]
    #: Its part of the time of all searches.
    share: float
    #: The rows that its chosen members will be fitted on afterwards.
    refits: list[Split]


def plan_searches(prepared: Prepared, budget: Budget, cores: int) -> list[Assignment]:
    """The last search chooses the shipped model. None of them sees its own outer test rows."""
    plan, data, recipe = prepared.plan, prepared.data, prepared.problem.recipe
    affordable = budget.seconds * cores / _FEWEST_FITS
    most_rows = len(data) * affordable / typical_fit_seconds(len(data), data.width, data.outputs)
    most_rows = max(int(most_rows), 5_000)

    def assign(name: str, rows: Rows, share: float, folds: int, refits: list[Split]) -> Assignment:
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
        return Assignment(name, rows, [_thinned(s, most_rows) for s in splits], share, refits)

    everything = Split("all", plan.rows, plan.rows[:0])
    if len(plan.outer) == 1:
        return [assign(MAIN, plan.outer[0].train, 1.0, _FOLDS, [plan.outer[0], everything])]
    outer = [
        assign(f"{s.name}.search", s.train, _OUTER_SHARE, _OUTER_FOLDS, [s]) for s in plan.outer
    ]
    return [*outer, assign(MAIN, plan.rows, 1 - _OUTER_SHARE * len(outer), _FOLDS, [everything])]


def _thinned(split: Split, most: int) -> Split:
    if len(split.train) <= most:
        return split
    return replace(split, train=np.sort(np.random.default_rng(0).choice(split.train, most, False)))
