"""Learners by name: a module here beside conf/learners/NAME.yaml, or the user's own module."""

import importlib
from functools import cache
from typing import TYPE_CHECKING, cast

from lotcast.errors import UserError, suggestion
from lotcast.learners.spec import LearnerSpec
from lotcast.settings import CONF, check, read_yaml

if TYPE_CHECKING:
    from lotcast.learners.base import Learner


@cache
def built_in_learners() -> list[str]:
    return sorted(path.name.removesuffix(".yaml") for path in (CONF / "learners").iterdir())


def get_learner(name: str) -> "Learner":
    """A built-in learner, or a plug-in: any importable module that has a `fit`."""
    if name in built_in_learners():
        return cast("Learner", importlib.import_module(f"lotcast.learners.{name}"))
    unknown = f"There is no learner {name!r}. {suggestion(name, built_in_learners())}"
    try:
        module = importlib.import_module(name)
    except (ImportError, TypeError) as error:
        raise UserError(f"{unknown} As a plug-in, it cannot be imported: {error}.") from error
    if not callable(getattr(module, "fit", None)):
        raise UserError(f"{unknown} As a plug-in, that module lacks a `fit` function.")
    return cast("Learner", module)


@cache
def get_spec(name: str) -> LearnerSpec:
    if name in built_in_learners():
        return check(LearnerSpec, read_yaml(CONF / "learners" / f"{name}.yaml"), f"{name}.yaml")
    return check(LearnerSpec, getattr(get_learner(name), "SPEC", {}), f"{name}.SPEC")
