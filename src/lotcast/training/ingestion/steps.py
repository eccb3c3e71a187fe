"""The steps from a recipe to rows that are ready to learn from. Any bad input shows here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa

from lotcast.core.arrays import Matrix
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError, counted, listing
from lotcast.models.preprocessing import Preprocessor, fit_preprocessor
from lotcast.recipes.recipe import Recipe
from lotcast.tables import Table, read_table
from lotcast.training.ingestion.folds import LARGE_ROWS, FoldPlan
from lotcast.training.ingestion.leaks import leaking_features
from lotcast.training.ingestion.memory import MAPPED_CELLS, backed_by, check_room, mapped_matrix
from lotcast.training.ingestion.problem import Problem, define_problem
from lotcast.training.late import late_matrix
from lotcast.training.portfolio import Portfolio


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    plan: FoldPlan
    preprocessor: Preprocessor
    data: Dataset
    portfolio: Portfolio
    #: Columns that give the target away, and that the user has not vouched for.
    leaks: list[str]

    @property
    def notes(self) -> list[str]:
        notes = self.problem.notes + self.portfolio.notes
        return [*notes, leak_warning(self.leaks)] if self.leaks else notes

    def summary(self) -> list[str]:
        """How the table was understood, for the user to check."""
        problem, target = self.problem, self.problem.target
        task = f"classes {listing(target.classes)}" if target.classes else "regression"
        columns = counted(len(problem.roles.features), "column")
        return [
            *self.notes,
            f"Predicting {target.name!r} ({task}) from {columns} "
            f"of {len(self.data):,} rows. Folds: {self.plan.kind}. Metric: {problem.metric.name}.",
        ]


def leak_warning(leaks: list[str]) -> str:
    return (
        f"{listing(leaks)} gives the target away almost perfectly, which is usually a leak. "
        "Promotion waits until you list it under --keep, --late or --ignore."
    )


class Intake:
    """Each step runs once, so a command can check everything before it starts any server."""

    def __init__(
        self,
        recipe: Recipe,
        frame: pd.DataFrame | None = None,
        scratch: Callable[[], Path] | None = None,
    ) -> None:
        """`scratch` gives a folder, in which a large table's matrix then lies."""
        self.recipe = recipe
        self._frame, self._scratch = frame, scratch

    @cached_property
    def table(self) -> Table:
        recipe = self.recipe
        source = recipe.data if self._frame is None else self._frame
        if source is None:
            raise UserError("There is no table to train on. Give DATA, or `data` in the recipe.")
        has_classes = recipe.task == "classification" or recipe.grades or recipe.positive
        as_written = (recipe.id, recipe.lot, recipe.target if has_classes else None)
        table = read_table(
            source,
            recipe.reading,
            labels=recipe.labels,
            target=recipe.target,
            id_column=recipe.id,
            verbatim=[name for name in as_written if name],
        )
        if table.target is None:
            raise UserError(
                "Name the column to predict with --target. "
                f"The columns are {listing(table.frame.columns, 30)}."
            )
        return table

    @cached_property
    def problem(self) -> Problem:
        return define_problem(self.table, self.recipe)

    @cached_property
    def plan(self) -> FoldPlan:
        return FoldPlan(self.problem)

    @cached_property
    def prepared(self) -> Prepared:
        roles = self.problem.roles
        preprocessor = fit_preprocessor(self.problem.frame, roles.features)
        features = self._features(preprocessor)
        problem = self.problem
        data = Dataset(
            features=features,
            target=problem.truth,
            cardinalities=preprocessor.cardinalities,
            classes=len(problem.target.classes),
            ordered=problem.target.ordered,
            groups=self.plan.groups,
            late=late_matrix(problem),
        )
        suspects = dict.fromkeys(preprocessor.sources[index] for index in leaking_features(data))
        leaks = [name for name in suspects if name not in roles.kept]
        portfolio = Portfolio(self.recipe, data, problem.metric.name)
        return Prepared(problem, self.plan, preprocessor, data, portfolio, leaks)

    def _features(self, preprocessor: Preprocessor) -> Matrix:
        """A large table's number columns are then held in the matrix alone."""
        problem, frame = self.problem, self.problem.frame
        classes, shape = len(problem.target.classes), (len(frame), len(preprocessor.sources))
        check_room(frame, preprocessor, classes if classes > 2 else 1, bool(self.recipe.preprocess))
        if self._scratch is None or shape[0] * shape[1] < MAPPED_CELLS or shape[0] < LARGE_ROWS:
            return preprocessor.transform(frame, problem.conventions)
        matrix = mapped_matrix(self._scratch(), *shape)
        preprocessor.transform(frame, problem.conventions, into=matrix)
        self.problem = replace(problem, frame=backed_by(frame, preprocessor, matrix))
        if len(frame) == len(self.table.frame):
            self.table = replace(self.table, frame=self.problem.frame)
        pa.default_memory_pool().release_unused()
        return matrix
