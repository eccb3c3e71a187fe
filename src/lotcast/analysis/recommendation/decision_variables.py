"""The values that each varied column may take."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError, suggestion
from lotcast.models.imputation.conditionals import MOST_LEVELS
from lotcast.models.model import FittedModel
from lotcast.models.preprocessing import CategoryColumn
from lotcast.models.wording import figure

_GRID_POINTS = 5_000
#: Another category counts as a change of this many standard deviations.
_CATEGORY_DISTANCE = 1.5


@dataclass(frozen=True)
class DecisionVariable:
    """A column that the search sets, and the values that it may take."""

    name: str
    feature: int
    #: Allowed values as the model sees them, ascending, and the same as the user writes them.
    positions: Array
    settings: list[Any]
    #: The standard deviation in training, or None for categories.
    spread: float | None

    def nearest(self, positions: Array) -> Array:
        """The index of the allowed value nearest to each position."""
        return np.searchsorted((self.positions[1:] + self.positions[:-1]) / 2, positions)

    def distance(self, first: Array, second: Array) -> Array:
        """The distance between positions, in standard deviations."""
        if self.spread is None:
            return np.asarray(_CATEGORY_DISTANCE * (first != second))
        return np.asarray(np.abs(first - second) / self.spread)


def number(value: object, what: str) -> float:
    """The value as a finite number. If it is none, the error names `what`."""
    try:
        parsed = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise UserError(f"{what} must be a number, such as 12.5, not {str(value)!r}.")
    return parsed


def category_code(column: CategoryColumn, value: object) -> int:
    """The code of a category. One that training never saw is refused."""
    code = column.encode(pd.Series([value], dtype=object))[0]
    if np.isnan(code):
        raise UserError(
            f"{column.name!r} was never {str(value)!r} in training. "
            f"{suggestion(str(value), column.levels)}"
        )
    return int(code)


def make_variable(
    model: FittedModel, name: str, bounds: Any, step: Any, current: Any
) -> DecisionVariable:
    """The decision variable for a column. `current` stays allowed even between two steps."""
    preprocessor = model.preprocessor
    feature = preprocessor.sources.index(name)
    seen = model.findings.domain.sample[:, feature]
    seen = seen[~np.isnan(seen)]
    if preprocessor.kinds[name] == "date" or not len(seen):
        cause = "holds dates" if len(seen) else "is nearly always empty"
        raise UserError(f"{name!r} {cause}, so it is no setting. Take it out of --vary.")
    if preprocessor.kinds[name] == "number":
        return _number_variable(model, feature, seen, bounds, step, current)
    if step is not None:
        raise UserError(f"{name!r} holds categories, which have no steps. Use --bounds {name}=A,B.")
    column, codes = preprocessor.categories[feature - len(preprocessor.numbers)], seen
    if bounds is not None:
        is_list = isinstance(bounds, str) and bounds not in column.levels
        allowed = bounds.split(",") if is_list else np.atleast_1d(bounds).tolist()
        codes = np.array([category_code(column, value) for value in allowed])
    if not len(codes := np.unique(codes).astype(np.float64)):
        raise UserError(f"The bounds of {name!r} allow no category. List at least one.")
    return DecisionVariable(
        name, feature, codes, [column.levels[int(code)] for code in codes], None
    )


def _number_variable(
    model: FittedModel, feature: int, seen: Array, bounds: Any, step: Any, current: Any
) -> DecisionVariable:
    column, domain = model.preprocessor.numbers[feature], model.findings.domain
    name, spread = column.name, float(seen.std(dtype=np.float64)) or 1.0
    # By way of text, which gives back the decimal that a float32 stands for.
    least, most, *values = (
        np.array([domain.low[feature], domain.high[feature], *np.unique(seen)])
        .astype(str)
        .astype(np.float64)
        + column.offset
    )
    low, high = _limits(name, bounds)
    if step is not None and (step := number(step, f"The step of {name!r}")) <= 0:
        raise UserError(f"The step of {name!r} must be above zero, not {step:g}.")
    if step is not None or len(values) > MOST_LEVELS:
        step = step or _natural_step(np.array(values), spread)
        across = np.linspace(max(low, least), min(high, most), _GRID_POINTS)
        values = np.unique(np.round(np.concatenate([values, across]) / step)) * step
    allowed = np.array([float(f"{value:.14g}") for value in values])
    slack = 1e-6 * spread
    allowed = allowed[(allowed >= least - slack) & (allowed <= most + slack)]
    allowed = np.unique(allowed if current is None else np.append(allowed, current))
    allowed = allowed[(allowed >= low) & (allowed <= high)]
    if not len(allowed):
        raise UserError(
            f"No value of {name!r} that the process has run fits the bounds and step. It ran from "
            f"{figure(least, spread)} to {figure(most, spread)}. Widen them, or use a finer --step."
        )
    settings = [int(value) if value.is_integer() else value for value in allowed.tolist()]
    return DecisionVariable(name, feature, allowed - column.offset, settings, spread)


def _limits(name: str, bounds: Any) -> tuple[float, float]:
    if bounds is None:
        return -math.inf, math.inf
    ends = bounds.split(":") if isinstance(bounds, str) else np.atleast_1d(bounds).tolist()
    if len(ends) != 2:
        raise UserError(f"The bounds of {name!r} must be LOW:HIGH, LOW: or :HIGH, not {bounds!r}.")
    low, high = (
        unbounded if end in (None, "") else number(end, f"A bound of {name!r}")
        for end, unbounded in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low > high:
        raise UserError(f"The bounds of {name!r} are the wrong way round. Give {high:g}:{low:g}.")
    return low, high


def _natural_step(values: Array, spread: float) -> float:
    """The last digit that the column was recorded with, but no finer than makes a difference."""
    finest = math.floor(math.log10(min(spread, np.subtract(*np.quantile(values, [0.8, 0.2]))) / 20))
    for power in range(min(finest + 3, 0), finest, -1):
        steps = values / 10.0**power
        if np.allclose(steps, steps.round(), rtol=0, atol=1e-3):
            return float(10.0**power)
    return float(10.0**finest)
