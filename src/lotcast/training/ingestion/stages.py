"""The stages from a recipe to rows that are ready to learn from. Any bad input shows here."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from lotcast.core.arrays import Rows
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError, counted, listing
from lotcast.models.column_lists import select_columns
from lotcast.models.preprocessing import Preprocessor, fit_preprocessor
from lotcast.recipes.recipe import Recipe
from lotcast.tables import Source, Table, check_url, is_url, read_table
from lotcast.tables.locations import require_files
from lotcast.traces.joined import Joined
from lotcast.traces.summarizer import Mapper, map_here
from lotcast.training.ingestion.folds import LARGE_ROWS, FoldPlan
from lotcast.training.ingestion.late import late_matrix
from lotcast.training.ingestion.leaks import late_suspects
from lotcast.training.ingestion.memory import MAPPED_CELLS, backed_by, check_room, mapped_matrix
from lotcast.training.ingestion.problem import Problem, WildRows, define_problem
from lotcast.training.ingestion.wild_labels import find_wild_labels
from lotcast.training.portfolio import Portfolio

_ELSEWHERE = ("data", "labels", "traces", "cluster")
_DECISIVE_LIBRARIES = ("lotcast", "numpy", "scikit-learn")


@dataclass(frozen=True)
class Ingested:
    """A table as it was read, and the recipe to train on it with."""

    recipe: Recipe
    table: Table
    #: If the table is a sample for a cluster: where its rows are in the whole one.
    positions: Rows | None = None
    #: Where the partitions of traces are summarised.
    mapper: Mapper = map_here
    #: Once their summaries are in the table.
    traces: Sequence[Joined] = ()


@dataclass(frozen=True)
class Prepared:
    """Rows that are ready to learn from, with their folds and the learners to try."""

    problem: Problem
    plan: FoldPlan
    preprocessor: Preprocessor
    data: Dataset
    portfolio: Portfolio
    #: Columns that give the target away, and that the user has not vouched for.
    leaks: list[str]

    @property
    def notes(self) -> list[str]:
        """What the user should know about the table and the learners."""
        notes = self.problem.notes + self.portfolio.notes
        return [*notes, leak_warning(self.leaks)] if self.leaks else notes

    @cached_property
    def fingerprint(self) -> str:
        """Equal only for the same rows, settings and code, wherever the files lie."""
        problem = self.problem
        recipe = problem.resolved_recipe | {"budget": problem.budget_seconds}
        settings = [
            {key: value for key, value in recipe.items() if key not in _ELSEWHERE},
            {name: spec.model_dump(mode="json") for name, spec in self.portfolio.specs.items()},
            list(problem.frame.columns),
            list(problem.roles.features),
            [version(library) for library in _DECISIVE_LIBRARIES],
        ]
        text = problem.digest + json.dumps(settings, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]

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
    """Why these columns hold promotion back, and what to do about it."""
    gives, it = ("gives", "it") if len(leaks) == 1 else ("give", "them")
    return (
        f"{listing(leaks)} {gives} the target away almost perfectly, which is usually a leak. "
        f"Promotion waits until you list {it} under --keep, --late or --ignore."
    )


def check_sources(recipe: Recipe, frame: pd.DataFrame | None = None) -> Source:
    """The table to train on. Nothing is read, so this can come before any server starts."""
    for location in (recipe.data, recipe.labels, *recipe.traces):
        if isinstance(location, str):
            (check_url if is_url(location) else require_files)(location)
    source = recipe.data if frame is None else frame
    if source is None:
        raise UserError("There is no table to train on. Give DATA, or `data` in the recipe.")
    return source


def ingest(recipe: Recipe, frame: pd.DataFrame | None = None) -> Ingested:
    """Read the table and its labels."""
    has_classes = recipe.task == "classification" or recipe.grades or recipe.positive
    as_written = (recipe.lot, recipe.target if has_classes else None)
    table = read_table(
        check_sources(recipe, frame),
        recipe.reading,
        labels=recipe.labels,
        target=recipe.target,
        id_columns=recipe.ids,
        verbatim=[name for name in as_written if name],
    )
    if table.target is None:
        raise UserError(
            "Name the column to predict with --target. "
            f"The columns are {listing(table.frame.columns, 30)}."
        )
    return Ingested(recipe, table)


def validate(ingested: Ingested) -> Problem:
    """Check the table against the recipe, and settle the task and each column's role."""
    problem = define_problem(ingested.table, ingested.recipe, ingested.traces)
    return replace(problem, positions=ingested.positions)


def screen_labels(ingested: Ingested, problem: Problem) -> Problem:
    """Leave out wild labels, unless `keep` lists the target. The rest must be within `range`."""
    recipe, target = problem.recipe, problem.target
    is_trusted = target.classes or target.name in select_columns(recipe.keep, problem.frame, "keep")
    if not is_trusted and len(rows := find_wild_labels(problem)):
        wild = WildRows(problem.frame.iloc[rows], problem.table_rows[rows], problem.truth[rows])
        # Once more, since wild labels hide whatever else is measured on the target.
        table = replace(ingested.table, frame=ingested.table.frame.drop(index=wild.table_rows))
        problem = replace(validate(replace(ingested, table=table)), wild=wild)
    _check_range(problem)
    return problem


def row_number(problem: Problem, table_row: int) -> int:
    """What the user calls one of `table_rows`: its place in the whole table, counted from 1."""
    return 1 + int(table_row if problem.positions is None else problem.positions[table_row])


def _check_range(problem: Problem) -> None:
    if (limits := problem.recipe.range) is None:
        return
    target = problem.target
    if target.classes:
        raise UserError(
            f"`range` limits a numeric target, and {target.name!r} was read as the classes "
            f"{listing(target.classes)}. Drop `range`, or give --task regression."
        )
    if len(outside := np.flatnonzero(~limits.holds(problem.truth))):
        pairs = zip(problem.truth[outside[:5]], problem.table_rows[outside[:5]], strict=True)
        shown = (f"{value:g} in row {row_number(problem, row)}" for value, row in pairs)
        low, high = limits.limits
        raise UserError(
            f"{target.name!r} lies outside its `range` of {low:g} to {high:g} in "
            f"{counted(len(outside), 'row')}, such as {', '.join(shown)}. "
            "Correct or empty those labels, or widen `range`."
        )


def preprocess(problem: Problem, plan: FoldPlan, scratch: Path | None = None) -> Prepared:
    """Turn the columns into a matrix of numbers, look for leaks, and list the learners to try.

    A large table's matrix lies in the folder `scratch`, and holds its number columns alone.
    """
    frame, roles, classes = problem.frame, problem.roles, len(problem.target.classes)
    preprocessor, history = fit_preprocessor(frame, roles.features), problem.history
    preprocessor = history.preprocessor(preprocessor) if history else preprocessor
    rows, width = len(frame), len(preprocessor.sources)
    check_room(frame, preprocessor, classes if classes > 2 else 1, bool(problem.recipe.preprocess))
    if scratch is None or rows * width < MAPPED_CELLS or rows < LARGE_ROWS:
        features = preprocessor.transform(frame, problem.conventions)
    else:
        features = mapped_matrix(scratch, rows, width)
        preprocessor.transform(frame, problem.conventions, into=features)
        problem = replace(problem, frame=backed_by(frame, preprocessor, features))
    offset = history.offset(preprocessor) if history else None
    if history and offset and problem.times is not None:
        offset.detach(features)
        latest = features[problem.times.argmax(), offset.position - 1 :].copy()
        problem = replace(problem, history=replace(history, latest=latest))
    details = np.isin(preprocessor.sources, [name for j in problem.traces for name in j.details])
    data = Dataset(
        features=features,
        target=problem.truth,
        cardinalities=preprocessor.cardinalities,
        classes=classes,
        ordered=problem.target.ordered,
        groups=plan.groups,
        late=late_matrix(problem),
        times=plan.order,
        offset=offset,
        details=details if details.any() and not details.all() else None,
    )
    # What a history derives is known in time, however well it predicts.
    own = slice(width - len(preprocessor.derived))
    given = replace(data, features=features[:, own], cardinalities=data.cardinalities[own])
    leaks, questions = late_suspects(given, preprocessor.sources, roles.kept)
    problem = replace(problem, notes=problem.notes + questions)
    if problem.groups_may_recur:
        data = replace(data, groups=None)
    portfolio = Portfolio(problem.recipe, data, problem.metric.name, problem.positions is not None)
    return Prepared(problem, plan, preprocessor, data, portfolio, leaks)
