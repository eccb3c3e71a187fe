"""Learners by name: a module here beside conf/learners/NAME.yaml, or the user's own module."""

import importlib
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, cast

from lotcast.core.errors import UserError, suggestion
from lotcast.core.settings import CONF, check, read_yaml
from lotcast.learners.spec import LearnerSpec

if TYPE_CHECKING:
    from lotcast.learners.base import Learner

_OTHER_NAMES = {"logistic": "linear", "ridge": "linear"}
_recipe_folders: list[Path] = []


@cache
def built_in_learners() -> list[str]:
    return sorted(path.name.removesuffix(".yaml") for path in (CONF / "learners").iterdir())


def learner_name(written: str) -> str:
    """A built-in learner's own name, however it was written. A plug-in's stays as it is."""
    plain = written.casefold().replace("-", "_")
    plain = _OTHER_NAMES.get(plain, plain)
    return plain if plain in built_in_learners() else written


def find_plugins_beside(recipe: Path) -> None:
    _recipe_folders.insert(0, recipe.resolve().parent)


def _import_plugin(name: str) -> ModuleType:
    package = name.partition(".")[0]
    importlib.invalidate_caches()
    if find_spec(package) is None:
        folders = map(str, [*_recipe_folders, Path.cwd()])
        # Last on the path, so that it hides no library. Workers inherit the path.
        sys.path += [folder for folder in folders if PathFinder.find_spec(package, [folder])][:1]
    return importlib.import_module(name)


def get_learner(name: str) -> "Learner":
    """A built-in learner, or a plug-in: any module that has a `fit`."""
    if name in built_in_learners():
        return cast("Learner", importlib.import_module(f"lotcast.learners.{name}"))
    hint = suggestion(name, [*built_in_learners(), *_OTHER_NAMES])
    try:
        module = sys.modules.get(name) or _import_plugin(name)
    except Exception as error:
        raise UserError(
            f"There is no learner {name!r}. {hint} As a plug-in, it cannot be imported "
            f"({type(error).__name__}: {error}). A plug-in is a module that is installed, on "
            "PYTHONPATH, in the working folder or beside the recipe."
        ) from error
    if not callable(getattr(module, "fit", None)):
        raise UserError(
            f"There is no learner {name!r}. {hint} As a plug-in, that module lacks a `fit`."
        )
    return cast("Learner", module)


@cache
def get_spec(name: str) -> LearnerSpec:
    if name in built_in_learners():
        return check(LearnerSpec, read_yaml(CONF / "learners" / f"{name}.yaml"), f"{name}.yaml")
    return check(LearnerSpec, getattr(get_learner(name), "SPEC", {}), f"{name}.SPEC")
