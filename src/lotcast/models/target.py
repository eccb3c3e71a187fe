"""The column to predict: its task, its classes as the user wrote them, and their codes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array
from lotcast.core.errors import UserError, listing, suggestion
from lotcast.storage import stored
from lotcast.tables import ReadOptions, text_key, to_numbers
from lotcast.tables.keys import key_positions
from lotcast.tables.spelling import is_number
from lotcast.tables.units import unit_of

MAX_CLASSES = 1_000
#: Whole numbers with more distinct values than this mean regression, unless `task` is given.
_MOST_NUMBERED_CLASSES = 10


@stored("target")
@dataclass(frozen=True)
class Target:
    """The column to predict, and its classes if it has any."""

    name: str
    #: Empty for regression.
    classes: list[Any]
    ordered: bool = False
    #: The class that precision, recall and thresholds refer to.
    positive: int | None = None

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return "classification" if self.classes else "regression"

    def encode(self, values: pd.Series, conventions: ReadOptions) -> Array:
        """Values or class positions, with NaN for a row that has no label."""
        if not self.classes:
            numbers = to_numbers(values, conventions)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        codes, labels = pd.factorize(values)
        position = {key: float(at) for key, at in key_positions(self.classes).items()}
        position[None] = np.nan
        if unknown := [label for label in labels if text_key(label) not in position]:
            raise UserError(
                f"Column {self.name!r} holds {listing(unknown)}, which the model never saw. "
                f"Its classes are {listing(self.classes)}. Correct those rows, or train again."
            )
        return np.array([*(position[text_key(label)] for label in labels), np.nan])[codes]

    def labels(self, positions: Array) -> Array:
        """The class labels at these positions."""
        is_text = any(isinstance(label, str) for label in self.classes)
        return np.asarray(np.array(self.classes, object if is_text else None)[positions])

    def position(self, label: object, setting: str) -> int:
        """The position of a class. If there is no such class, the error names `setting`."""
        keys = [text_key(known) for known in self.classes]
        if text_key(label) not in keys:
            raise UserError(
                f"{setting} names {str(label)!r}, which is no class of {self.name!r}. "
                f"{suggestion(str(label), self.classes)}"
            )
        return keys.index(text_key(label))


def infer_target(
    values: pd.Series,
    conventions: ReadOptions,
    task: str | None = None,
    grades: list[str] | None = None,
    positive: str | None = None,
) -> Target:
    """Work out the task, the classes and the positive class, where they are not given."""
    name = str(values.name)
    if pd.api.types.is_datetime64_any_dtype(values):
        raise UserError(f"The target {name!r} holds dates. Predict a number or a class instead.")
    if values.isna().all():
        raise UserError(f"The target {name!r} is empty. Training needs labelled rows.")
    if task == "regression" and (grades or positive):
        raise UserError("`grades` and `positive` need classes. Drop them, or drop task regression.")
    if task is None:
        is_regression = not (grades or positive) and _is_regression(values, conventions)
        task = "regression" if is_regression else "classification"
    if task == "regression":
        return Target(name, [])

    counts = _class_counts(values)
    classes = _in_grade_order(name, list(counts), grades) if grades else _sorted(list(counts))
    if len(classes) < 2:
        raise UserError(
            f"The target {name!r} has only one class, {listing(classes)}. "
            "Add rows with another outcome, or choose another target."
        )
    target = Target(name, classes, ordered=bool(grades))
    if positive is not None:
        return Target(name, classes, target.ordered, target.position(positive, "`positive`"))
    if len(classes) == 2:
        return Target(name, classes, target.ordered, int(counts[classes[1]] <= counts[classes[0]]))
    return target


def _is_regression(values: pd.Series, conventions: ReadOptions) -> bool:
    distinct = pd.Series(values.dropna().unique(), name=values.name)
    if len(distinct) <= 2 or pd.api.types.is_bool_dtype(values):
        return False
    if not pd.api.types.is_numeric_dtype(values):
        text = distinct.astype(str).str.strip()
        are_numbers = all(map(is_number, text))
        units = set() if are_numbers else set(map(unit_of, text))
        has_units = bool(units) and None not in units and len(text) > _MOST_NUMBERED_CLASSES
        if has_units and len(units) > 1:
            raise UserError(
                f"The target {values.name!r} holds numbers with different units: "
                f"{listing(sorted(map(str, units)))}. Convert them to one or, if these are "
                "classes, add --task classification."
            )
        if text.str.match(r"0\d").any() or not (are_numbers or has_units):
            return False
    numbers = np.unique(to_numbers(distinct, conventions))
    return len(numbers) > _MOST_NUMBERED_CLASSES or bool((numbers != numbers.round()).any())


def _class_counts(values: pd.Series) -> Counter[Any]:
    """Rows per class, each under its commonest spelling."""
    spellings = values.value_counts()
    if len(spellings) > MAX_CLASSES:
        raise UserError(
            f"The target {values.name!r} has {len(spellings):,} different values, and the limit "
            f"is {MAX_CLASSES:,} classes. For a numeric target use --task regression."
        )
    commonest: dict[str, Any] = {}
    counts: Counter[Any] = Counter()
    for label, count in zip(spellings.index.tolist(), spellings, strict=True):
        if (key := text_key(label)) is not None:
            written = label.strip() if isinstance(label, str) else label
            counts[commonest.setdefault(key, written)] += count
    if all(isinstance(label, str) and _is_plain_integer(label) for label in counts):
        return Counter({int(label): count for label, count in counts.items()})
    return counts


def _is_plain_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 18 and str(int(text)) == text


def _sorted(labels: list[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: label.casefold() if isinstance(label, str) else label)


def _in_grade_order(name: str, labels: list[Any], grades: list[str]) -> list[Any]:
    order = [text_key(grade) for grade in grades]
    if unlisted := [label for label in labels if text_key(label) not in order]:
        raise UserError(
            f"Column {name!r} holds {listing(unlisted)}, which `grades` does not list. "
            "List every grade, from worst to best."
        )
    return sorted(labels, key=lambda label: order.index(text_key(label)))
