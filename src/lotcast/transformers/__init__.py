"""Views of the features, fitted inside folds. Each is a module here with a `fit` function."""

import importlib
import pkgutil
from functools import cache
from typing import Protocol

from lotcast.core.arrays import Matrix
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError, suggestion

#: They only put the columns into a form that a learner takes, and most starts need one.
PLAIN_TRANSFORMERS = {"encode", "standardize"}


class Transformer(Protocol):
    """A fitted view: a `stored` dataclass, whose rows do not affect each other."""

    def transform(self, features: Matrix) -> Matrix: ...


@cache
def transformer_names() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return [module.name for module in modules if not module.name.startswith("_")]


def check_transformer(name: str) -> None:
    if name not in transformer_names():
        raise UserError(
            f"There is no transformer {name!r}. {suggestion(name, transformer_names())}"
        )


def fit_transformer(name: str, train: Dataset) -> tuple[Transformer | None, Dataset]:
    """The fitted view, or None if it changes nothing, and the training rows under it.

    Those may differ from `transform`'s result: a row must not see its own target.
    """
    fitted: tuple[Transformer | None, Dataset] = importlib.import_module(f"{__name__}.{name}").fit(
        train
    )
    return fitted
