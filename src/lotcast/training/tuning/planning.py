"""Which rows and folds a search uses, and which fits will follow it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lotcast.core.arrays import Array, Rows
from lotcast.core.dataset import Dataset
from lotcast.training.budget import Budget
from lotcast.training.ingestion.folds import FOLDS, LARGE_ROWS, Split, sampled, thinned
from lotcast.training.ingestion.stages import Prepared
from lotcast.transformers.shortlist import KEPT, WIDE

_VALIDATION_ROWS_PER_SECOND = 200
#: A table is sampled until the budget has room for this many fits of the first start.
_FEWEST_FITS = 25
#: A table is large if a typical fit on all its rows would take this share of all core time.
_LARGE_SHARE = 0.15
#: Every round predicts the validation rows, which must cost less than the round itself.
_ROWS_PER_VALIDATION_ROW, _FEWEST_VALIDATION_ROWS = 10, 5_000
_FEWEST_RARE_OUTCOMES = 100
#: One period favours whatever suits its own drift.
_FEWEST_PERIODS = 3


def typical_fit_seconds(rows: int, features: int, outputs: int) -> float:
    """A guess at the first start's fit, until it has been timed."""
    if features > WIDE:
        features = KEPT + features // 30
    return (0.02 + rows * (features + 8) * 1e-6) * outputs


def affordable_rows(data: Dataset, seconds: float) -> int:
    """How many rows a typical fit can take in this time."""
    return int(len(data) * seconds / typical_fit_seconds(len(data), data.width, data.outputs))


def is_large(prepared: Prepared, budget: Budget, cores: int) -> bool:
    """Whether there is time for hardly more than one fit on all rows."""
    data = prepared.data
    if len(data) < LARGE_ROWS or prepared.problem.recipe.refit != "all":
        return False
    return affordable_rows(data, _LARGE_SHARE * budget.seconds * cores) < len(data)


@dataclass(frozen=True)
class SearchPlan:
    """The folds on which every trial is validated, and the fits that the winners will need."""

    prepared: Prepared
    #: All rows whose labels the search may see.
    rows: Rows
    folds: list[Split]
    #: What the shipped members are fitted on. Several fits of a member are averaged.
    shipped: list[Split]
    #: Per held-out split that gets an ensemble of its own, what its members are fitted on.
    held_out: list[list[Split]]
    #: The splits on which the gate walks forward.
    walk: Sequence[Split]

    @property
    def refits(self) -> list[Split]:
        """Every fit that a chosen member will need."""
        return [*self.shipped, *(part for parts in self.held_out for part in parts), *self.walk]

    @cached_property
    def truths(self) -> list[Array]:
        """Per fold, the target of its validation rows."""
        return [self.prepared.data.target[fold.test] for fold in self.folds]

    @cached_property
    def fit_rows(self) -> float:
        """How many rows a trial's fit learns from."""
        return statistics.fmean(len(fold.train) for fold in self.folds)

    @property
    def absolute(self) -> bool:
        """Whether the search minimises absolute errors rather than squared ones."""
        return self.prepared.problem.metric.name == "mae"

    @property
    def loss_name(self) -> str:
        """The metric that the search minimises."""
        return "log_loss" if self.prepared.data.classes else "mae" if self.absolute else "rmse"

    def shown_loss(self, loss: float) -> float:
        """A mean row loss, as the metric that `loss_name` names."""
        return float(np.sqrt(loss)) if self.loss_name == "rmse" else loss


def plan_folds(prepared: Prepared, budget: Budget, cores: int, walk: Sequence[Split]) -> SearchPlan:
    """A cross-validated search. On a table with rows to spare, it never sees the held-out ones."""
    plan, data, recipe = prepared.plan, prepared.data, prepared.problem.recipe
    most_rows = max(affordable_rows(data, budget.seconds * cores / _FEWEST_FITS), 5_000)
    if recipe.tuning == "grid" and len(data) >= LARGE_ROWS:
        # The whole grid on a sample tells more than a corner of it on all rows.
        fits = sum(c.cost for c in prepared.portfolio.candidates) * (recipe.folds or 1)
        for_all = affordable_rows(data, 0.5 * budget.seconds * cores / fits)
        most_rows = min(most_rows, max(for_all, LARGE_ROWS // 2))
    used = count = recipe.folds or FOLDS

    def parts(whole: Split) -> list[Split]:
        if recipe.refit == "all":
            return [whole]
        inner = plan.inner(whole.train, "part", count, count, recipe.seed)
        return [replace(part, name=f"{whole.name}/{part.name}", test=whole.test) for part in inner]

    rows, folds = plan.rows, plan.outer
    if not plan.is_cross_validated:
        rows = plan.outer[0].train
        if recipe.folds is None and recipe.refit == "all":
            enough = max(_VALIDATION_ROWS_PER_SECOND * budget.seconds, 3_000)
            fewest = 1 if plan.order is None else _FEWEST_PERIODS
            used = int(np.clip(round(enough * count / len(rows)), fewest, count))
        folds = plan.inner(rows, "main", count, used, recipe.seed)
    folds = [thinned(fold, most_rows) for fold in folds]
    held_out = [parts(outer) for outer in plan.outer[: plan.inspected]]
    return SearchPlan(prepared, rows, folds, parts(plan.everything), held_out, walk)


def plan_one_split(prepared: Prepared, most_rows: int, walk: Sequence[Split]) -> SearchPlan:
    """A search with one validation split, which learns from `most_rows` at most."""
    plan = prepared.plan
    rows = plan.outer[0].train
    (split,) = plan.inner(rows, "sample", FOLDS, 1, prepared.problem.recipe.seed)
    split = thinned(split, most_rows)
    validated = max(len(split.train) // _ROWS_PER_VALIDATION_ROW, _FEWEST_VALIDATION_ROWS)
    if prepared.data.classes:
        # A rare class needs all the rows it has.
        rarest = np.bincount(prepared.data.target).min() / len(prepared.data)
        validated = max(validated, int(_FEWEST_RARE_OUTCOMES / max(rarest, 1e-9)))
    split = replace(split, test=sampled(split.test, validated))
    return SearchPlan(prepared, rows, [split], [plan.everything], [plan.outer[:1]], walk)
