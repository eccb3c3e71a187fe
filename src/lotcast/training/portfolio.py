"""The learners of one training, and the configurations to try before any tuning."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np

from lotcast.dataset import Dataset
from lotcast.errors import UserError, listing
from lotcast.learners import built_in_learners, get_spec
from lotcast.learners.spec import Dimension, LearnerSpec, Params, Range, Shape, Start
from lotcast.member import Config
from lotcast.recipe import Recipe
from lotcast.settings import Value
from lotcast.views import check_view

MAX_GRID_POINTS = 100_000


@dataclass(frozen=True)
class Candidate:
    #: Names it across runs, so that a resumed search does not repeat it.
    key: str
    config: Config
    cost: float


class Portfolio:
    def __init__(self, recipe: Recipe, data: Dataset, metric: str) -> None:
        self._data, self._metric = data, metric
        self.tunes = recipe.tuning == "tpe"
        names = [_canonical(name) for name in recipe.learners]
        for name in [*recipe.configs, *([] if recipe.stacker == "pool" else [recipe.stacker])]:
            get_spec(name)
        names = names or [name for name in built_in_learners() if spec_for(name, recipe).automatic]
        specs = {name: spec_for(name, recipe) for name in names}
        self.specs = {name: spec for name, spec in specs.items() if self._suits(spec.when)}
        if not self.specs:
            raise UserError(
                f"{listing(names)} cannot learn from a table of this kind or size. "
                "Choose other --learners, or leave the choice to Lotcast."
            )
        ranked = sorted(
            (
                (start.rank, number, self._candidate(name, number, start))
                for name, spec in self.specs.items()
                for number, start in enumerate(self._starts(spec, recipe.tuning == "grid"))
            ),
            key=lambda entry: entry[:2],
        )
        self.candidates = [candidate for _, _, candidate in ranked]

    def _starts(self, spec: LearnerSpec, grid: bool) -> list[Start]:
        starts = [start for start in spec.starts if self._suits(start.when)] or [Start()]
        if not grid:
            return starts
        first = starts[0]
        return [
            first.model_copy(update={"rank": rank, "params": first.params | point})
            for rank, point in enumerate(_grid(spec.space))
        ]

    def _candidate(self, learner: str, number: int, start: Start) -> Candidate:
        spec = self.specs[learner]
        views = list(dict.fromkeys([*start.views, *spec.views]))
        for view in views:
            check_view(view)
        config = Config(learner, views, spec.defaults | start.params)
        return Candidate(f"{learner}/{number}", config, start.cost)

    def _suits(self, shape: Shape) -> bool:
        data = self._data
        categories = int(np.count_nonzero(data.cardinalities))
        facts = {
            "classification": bool(data.classes),
            "ordered": data.ordered and data.classes > 2,
            "late": data.late is not None,
            "metric": self._metric,
        }
        return (
            shape.min_rows <= len(data) <= shape.max_rows
            and shape.min_features <= data.width <= shape.max_features
            and categories >= shape.min_categories
            and data.width - categories >= shape.min_numbers
            and data.classes <= shape.max_classes
            and all(getattr(shape, name) in (None, fact) for name, fact in facts.items())
        )


def spec_for(learner: str, recipe: Recipe) -> LearnerSpec:
    """The learner's spec under the recipe's `configs`, whose defaults add to the learner's own."""
    spec = get_spec(learner)
    if (given := recipe.configs.get(learner)) is None:
        return spec
    changes = {key: getattr(given, key) for key in given.model_fields_set}
    return spec.model_copy(update=changes | {"defaults": spec.defaults | given.defaults})


def _canonical(name: str) -> str:
    plain = name.casefold().replace("-", "_")
    return plain if plain in built_in_learners() else name


def _levels(dimension: Dimension) -> list[Value]:
    if not isinstance(dimension, Range):
        return dimension
    low, high = float(dimension.low), float(dimension.high)
    middle = math.sqrt(low * high) if dimension.log else (low + high) / 2
    return [dimension.low, round(middle) if dimension.is_whole else middle, dimension.high]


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
