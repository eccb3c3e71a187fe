"""Late measurements, which are known in training only, as a matrix of numbers."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array, Matrix
from lotcast.models.measurements import LateColumn
from lotcast.models.preprocessing import Preprocessor, fit_preprocessor
from lotcast.training.ingestion.problem import Problem
from lotcast.transformers.measurements import usable_columns

_MOST_LEVELS = 8


def _preprocessor(problem: Problem) -> Preprocessor:
    # When a part was measured says nothing about the part.
    return replace(fit_preprocessor(problem.frame, problem.roles.late), dates=[])


def late_columns(problem: Problem) -> list[LateColumn]:
    """What each column of `late_matrix` holds."""
    reader = _preprocessor(problem)
    return [LateColumn(number.name, number.offset) for number in reader.numbers] + [
        LateColumn(category.name, level=level)
        for category in reader.categories
        for level in category.levels[:_MOST_LEVELS]
    ]


def late_matrix(problem: Problem) -> Matrix | None:
    """The numbers, then an indicator for each common level of each category."""
    if not problem.roles.late:
        return None
    reader = _preprocessor(problem)
    values = reader.transform(problem.frame, problem.conventions)
    parts: list[Array] = [values[:, : len(reader.numbers)]]
    for category, codes in zip(reader.categories, values.T[len(reader.numbers) :], strict=True):
        flags = codes[:, None] == np.arange(min(len(category.levels), _MOST_LEVELS))
        parts.append(np.where(np.isnan(codes)[:, None], np.nan, flags))
    late = np.hstack(parts, dtype=np.float32)
    return late if len(usable_columns(late)) else None
