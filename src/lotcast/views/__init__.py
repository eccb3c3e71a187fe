"""Views of the features, fitted inside folds. Each is a module here with a `fit` function."""

import importlib
import pkgutil
from functools import cache
from typing import Protocol

from lotcast.arrays import Matrix
from lotcast.dataset import Dataset
from lotcast.errors import UserError, suggestion

#: They only put the columns into a form that a learner takes, and most starts need one.
PLAIN_VIEWS = {"encode", "standardize"}


class View(Protocol):
    """A fitted view: a `stored` dataclass, whose rows do not affect each other."""

    def transform(self, features: Matrix) -> Matrix: ...


@cache
def view_names() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return [module.name for module in modules if not module.name.startswith("_")]


def check_view(name: str) -> None:
    if name not in view_names():
        raise UserError(f"There is no view {name!r}. {suggestion(name, view_names())}")


def fit_view(name: str, train: Dataset) -> tuple[View | None, Dataset]:
    """The fitted view, or None if it changes nothing, and the training rows under it.

    Those may differ from `transform`'s result: a row must not see its own target.
    """
    fitted: tuple[View | None, Dataset] = importlib.import_module(f"{__name__}.{name}").fit(train)
    return fitted
