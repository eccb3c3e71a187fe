"""Feature transformers, fitted inside folds. Each is a module with a `fit` function."""

import pkgutil
from collections.abc import Callable
from typing import Any, Protocol, cast

from lotcast.core.arrays import Matrix
from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError
from lotcast.core.extensions import ExtensionRegistry

#: They only put the columns into a form that a learner takes, and most starts need one.
PLAIN_TRANSFORMERS = {"encode", "standardize"}
#: First among a configuration's transformers, it changes the target instead of the features.
LOG_TARGET = "log_target"
#: The first hides the time from a learner, and the second favours the newest rows.
STEADY, RECENT = "steady", "recent"
#: These choose among the summaries of traces. A start that names none gets the first.
TRACE_SELECTORS = ("plain_and_splits", "plain_and_stepwise", "plain", "stepwise")


class Transformer(Protocol):
    """A fitted transformer: a `stored` dataclass, whose rows do not affect each other."""

    def transform(self, features: Matrix) -> Matrix: ...


_Fit = Callable[[Dataset], tuple[Transformer | None, Dataset]]


def _adopt(name: str, found: Any) -> _Fit:
    if hasattr(found, "get_params") or not callable(getattr(found, "fit", None)):
        raise UserError(f"The transformer {name!r} must be a module with a `fit(train)` function.")
    return cast(_Fit, found.fit)


_MODULES = [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]
TRANSFORMERS = ExtensionRegistry[_Fit](
    "transformer", {name: f"{__name__}.{name}" for name in _MODULES}, _adopt
)


def check_transformer(name: str) -> None:
    """Raise UserError unless there is a transformer of that name."""
    if name not in TRANSFORMERS.built_in:
        TRANSFORMERS[name]


def fit_transformer(name: str, train: Dataset) -> tuple[Transformer | None, Dataset]:
    """The fitted transformer, or None if it changes nothing, and the transformed training rows.

    Those may differ from `transform`'s result: a row must not see its own target.
    """
    return TRANSFORMERS[name](train)
