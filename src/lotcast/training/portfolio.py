"""The learners of one training, and the configurations to try before any tuning."""

import itertools
import math
import random
from dataclasses import dataclass, replace

import numpy as np

from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError, suggestion
from lotcast.core.settings import Value
from lotcast.learners import built_in_learners, get_spec, learner_name
from lotcast.learners.spec import Dimension, LearnerSpec, Params, Range, Shape, Start
from lotcast.models.contents import row_holders
from lotcast.models.member import Config
from lotcast.recipes.recipe import Recipe
from lotcast.transformers import LOG_TARGET, STEADY, TRACE_SELECTORS, check_transformer
from lotcast.transformers.shortlist import WIDE
from lotcast.transformers.standardize import moments
from lotcast.transformers.steady import tells_time

MAX_GRID_POINTS = 100_000
#: From this skewness on, each start is also tried on the logarithm.
_SKEWED = 1.0
#: How many ranks a start's second variant comes after its first.
_VARIANT_DELAY = 0.5
_SCALINGS = {"zscore", "minmax"}
#: Their defaults list every parameter. The other learners pass theirs on to a library.
_SELF_CONTAINED = {"linear", "knn", "svm", "gaussian_process", "neural_network"}


@dataclass(frozen=True)
class Candidate:
    """A starting configuration, and its expected cost as a multiple of a plain LightGBM's."""

    #: Names it across runs, so that a resumed search does not repeat it.
    key: str
    config: Config
    cost: float


class Portfolio:
    """The learners that suit a table as `specs`, and their starts in order as `candidates`.

    `is_sample` says that the table has further rows, whose labels may have no logarithm.
    """

    def __init__(self, recipe: Recipe, data: Dataset, metric: str, is_sample: bool = False) -> None:
        self._data, self._metric, self._preprocess = data, metric, recipe.preprocess
        #: Of the rich summaries of traces, a learner sees only a few.
        self._width = data.width - (0 if data.details is None else int(data.details.sum()))
        self._keeps_rows = recipe.keep_rows
        self.tunes = recipe.tuning == "tpe"
        for name, given in recipe.configs.items():
            in_starts = (key for start in given.starts for key in start.params)
            _check_parameters(name, [*given.defaults, *given.space, *in_starts])
        if recipe.stacker != "pool":
            self._check_stacker(recipe)
        named = list(dict.fromkeys(map(learner_name, recipe.learners)))
        names = named or [name for name in built_in_learners() if spec_for(name, recipe).automatic]
        specs = {name: spec_for(name, recipe) for name in names}
        misfits = {
            name: f"The learner {name} {why}."
            for name, spec in specs.items()
            if (why := self._misfit(spec.when) or self._holds_rows(name, spec.transformers))
        }
        self.specs = {name: spec for name, spec in specs.items() if name not in misfits}
        if not self.specs:
            raise UserError(
                f"{' '.join(misfits.values())} "
                "Choose other --learners, or leave the choice to Lotcast."
            )
        #: Why a learner that the user asked for does not run.
        self.notes = [f"{why} It is left out." for why in misfits.values() if named]
        starts = [
            (start.rank, number, self._candidate(name, number, start))
            for name in self.specs
            for number, start in enumerate(self._starts(name, recipe.tuning == "grid"))
        ]
        if recipe.tuning != "grid" and data.offset is None and tells_time(data).any():
            starts = [(rank + _VARIANT_DELAY, n, c) for rank, n, c in starts] + [
                (rank, n, _after(STEADY, c)) for rank, n, c in starts
            ]
        if recipe.tuning != "grid" and not is_sample and _suits_logarithm(data):
            starts += [(rank + _VARIANT_DELAY, n, _after(LOG_TARGET, c)) for rank, n, c in starts]
        self.candidates = [candidate for *_, candidate in sorted(starts, key=lambda s: s[:2])]

    def _check_stacker(self, recipe: Recipe) -> None:
        _check_parameters(recipe.stacker, list(recipe.stacker_params))
        shape = spec_for(recipe.stacker, recipe).when
        # It learns from a few columns of predictions, on as many rows as it can take.
        task = shape.model_dump(include={"classification", "ordered", "max_classes", "metric"})
        why = "needs late measurements" if shape.late else self._misfit(Shape(**task))
        why = "takes no inputs" if shape.lab_delay else why
        if why := why or self._holds_rows(recipe.stacker, []):
            raise UserError(
                f"{recipe.stacker} cannot be the second level here: it {why}. "
                "Choose another `stacker`."
            )

    def _holds_rows(self, learner: str, transformers: list[str]) -> str | None:
        """Why `keep_rows: false` rules out this learner with these transformers, if it does."""
        holders = row_holders(learner, [*self._preprocess, *transformers])
        if self._keeps_rows or not holders:
            return None
        return f"could hold training rows in {holders[0]!r}, which `keep_rows: false` forbids"

    def _starts(self, learner: str, grid: bool) -> list[Start]:
        spec = self.specs[learner]
        starts = [
            start
            for start in spec.starts
            if not (self._misfit(start.when) or self._holds_rows(learner, start.transformers))
        ] or [Start()]
        if not grid:
            return starts
        first = starts[0]
        return [
            first.model_copy(update={"rank": rank, "params": first.params | point})
            for rank, point in enumerate(_grid(spec.space))
        ]

    def _candidate(self, learner: str, number: int, start: Start) -> Candidate:
        spec = self.specs[learner]
        transformers = list(
            dict.fromkeys([*self._preprocess, *start.transformers, *spec.transformers])
        )
        if self._width > WIDE and not start.when.min_features > WIDE:
            transformers = list(dict.fromkeys(["shortlist", *transformers]))
        if self._data.details is not None:
            selector = next((t for t in transformers if t in TRACE_SELECTORS), TRACE_SELECTORS[0])
            transformers = list(dict.fromkeys([selector, *transformers]))
        if _SCALINGS & set(transformers):
            # The default scaling would undo the chosen one.
            transformers = [
                transformer for transformer in transformers if transformer != "standardize"
            ]
        for transformer in transformers:
            check_transformer(transformer)
        config = Config(learner, transformers, spec.defaults | start.params)
        return Candidate(f"{learner}/{number}", config, start.cost)

    def _misfit(self, shape: Shape) -> str | None:
        """Why this table is not of that shape, if it is not."""
        data = self._data
        categories = int(np.count_nonzero(data.cardinalities))
        counts = {
            "rows": len(data),
            "features": self._width,
            "cells": len(data) * self._width,
            "categories": categories,
            "numbers": self._width - categories,
            "classes": data.classes,
        }
        for what, count in counts.items():
            least, most = getattr(shape, f"min_{what}", 0), getattr(shape, f"max_{what}", count)
            if not least <= count <= most:
                limit = f"at least {least:,}" if count < least else f"at most {most:,}"
                return f"takes {limit} {what}, and the table has {count:,}"
        facts = (
            (shape.classification, bool(data.classes), "classes"),
            (shape.ordered, data.ordered and data.classes > 2, "three or more --grades"),
            (shape.late, data.late is not None, "--late measurements"),
            (shape.timed, data.times is not None, "a --time"),
            (shape.lab_delay, data.offset is not None, "a --lab-delay"),
            (shape.traces, data.details is not None, "--traces"),
        )
        for wanted, fact, what in facts:
            if wanted not in (None, fact):
                return f"{'needs' if wanted else 'does not take'} {what}"
        return None if shape.metric in (None, self._metric) else f"needs --metric {shape.metric}"


def _suits_logarithm(data: Dataset) -> bool:
    """Whether the target is never negative, and skewed towards large values."""
    # A logarithm cannot start from the running forecast, and so would not follow a drift.
    if data.classes or data.offset or data.target.min() < 0:
        return False
    return bool(moments(data.target[:: len(data) // 100_000 + 1, None])[2][0] > _SKEWED)


def _after(transformer: str, candidate: Candidate) -> Candidate:
    config = replace(candidate.config, transformers=[transformer, *candidate.config.transformers])
    return Candidate(f"{candidate.key}/{transformer}", config, candidate.cost)


def spec_for(learner: str, recipe: Recipe) -> LearnerSpec:
    """The learner's spec under the recipe's `configs`, whose defaults add to the learner's own."""
    spec = get_spec(learner)
    if (given := recipe.configs.get(learner)) is None:
        return spec
    # What the recipe sets also beats the learner's own starts.
    starts = [
        start.model_copy(
            update={"params": {k: v for k, v in start.params.items() if k not in given.defaults}}
        )
        for start in spec.starts
    ]
    changes = {"starts": starts} | {key: getattr(given, key) for key in given.model_fields_set}
    return spec.model_copy(update=changes | {"defaults": spec.defaults | given.defaults})


def _check_parameters(learner: str, names: list[str]) -> None:
    known = get_spec(learner).defaults
    for name in names:
        if learner in _SELF_CONTAINED and name not in known:
            raise UserError(f"{learner} has no parameter {name!r}. {suggestion(name, known)}")


def _levels(dimension: Dimension) -> list[Value]:
    if not isinstance(dimension, Range):
        return dimension
    low, high = float(dimension.low), float(dimension.high)
    middle = math.sqrt(low * high) if dimension.log else (low + high) / 2
    middle = round(middle) if dimension.is_whole else middle
    return list(dict.fromkeys([dimension.low, middle, dimension.high]))


def _grid(space: dict[str, Dimension]) -> list[Params]:
    """Shuffled, so that a budget too short for the whole grid still samples all over it."""
    levels = [_levels(dimension) for dimension in space.values()]
    if (size := math.prod(map(len, levels))) > MAX_GRID_POINTS:
        raise UserError(
            f"The grid has {size:,} points, and the limit is {MAX_GRID_POINTS:,}. "
            "List fewer values, or use `tuning: tpe`."
        )
    points = [dict(zip(space, point, strict=True)) for point in itertools.product(*levels)]
    random.Random(0).shuffle(points)
    return points
