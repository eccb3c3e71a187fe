"""Readings of a table that are valid, but often not what the user meant."""

import re

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import listing
from lotcast.models.roles import Roles
from lotcast.models.target import Target
from lotcast.recipes.recipe import Recipe

_SENTINEL = re.compile(r"-[1-9]00+|-?999+|-99|-?3276[78]|65535")
_SAMPLE_ROWS = 2_000
_SAMPLE_COLUMNS = 300


def data_warnings(
    frame: pd.DataFrame, truth: Array, target: Target, roles: Roles, recipe: Recipe
) -> list[str]:
    """Notes on numbers that were taken as classes, and on codes that may stand for no value."""
    notes = []
    is_numbered = len(target.classes) > 2 and not isinstance(target.classes[0], str)
    if is_numbered and not (recipe.task or recipe.grades):
        notes.append(
            f"Took the {len(target.classes)} values of {target.name!r} as classes. "
            "For a quantity add --task regression, and for ordered grades --grades."
        )
    every = len(frame) // _SAMPLE_ROWS + 1
    numbers = frame.iloc[::every][roles.features[:_SAMPLE_COLUMNS]].select_dtypes("number")
    columns = {} if target.classes else {target.name: truth[::every]}
    columns |= dict(zip(numbers.columns, numbers.to_numpy(float, na_value=np.nan).T, strict=True))
    suspects = {name: code for name, values in columns.items() if (code := _sentinel(values))}
    for code in dict.fromkeys(suspects.values()):
        names = listing((name for name in suspects if suspects[name] == code), 4)
        notes.append(
            f"{code} recurs in {names}, far from the other values. "
            f"If it stands for no value, add --missing={code}."
        )
    return notes


def _sentinel(values: Array) -> str | None:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 10:
        return None
    spread = np.ptp(np.quantile(distinct[1:-1], [0.25, 0.75]))
    for end, nearest in ((0, 1), (-1, -2)):
        is_apart = abs(distinct[end] - distinct[nearest]) > spread
        if is_apart and counts[end] >= 3 and _SENTINEL.fullmatch(code := f"{distinct[end]:.10g}"):
            return code
    return None
