"""Learners by name: built in, from an entry point, or a module or estimator by its import path."""

import importlib
import pkgutil
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from lotcast.core.errors import UserError
from lotcast.core.extensions import ExtensionRegistry, plain_name
from lotcast.core.settings import CONF, check, read_yaml
from lotcast.learners.spec import LearnerSpec

if TYPE_CHECKING:
    from lotcast.learners.base import Learner

_ALIASES = {"logistic": "linear", "ridge": "linear"}
_recipe_folders: list[Path] = []


@cache
def built_in_learners() -> list[str]:
    """Each is a module here, with its spec in conf/learners/NAME.yaml."""
    return sorted(path.name.removesuffix(".yaml") for path in (CONF / "learners").iterdir())


def learner_name(written: str) -> str:
    """A built-in learner's own name, however it was written. A plug-in's stays as it is."""
    plain = _ALIASES.get(plain_name(written), plain_name(written))
    return plain if plain in built_in_learners() else written


def find_plugins_beside(recipe: Path) -> None:
    """From now on, look for plug-in modules in the recipe's folder too."""
    _recipe_folders.insert(0, recipe.resolve().parent)


def put_on_path(learner: str) -> None:
    """Make a plug-in beside a recipe or in the working folder importable, in later workers too."""
    package = learner.partition(".")[0]
    if not package or learner_name(learner) in [*built_in_learners(), "pool"]:
        return
    importlib.invalidate_caches()
    if package not in sys.modules and find_spec(package) is None:
        folders = map(str, [*_recipe_folders, Path.cwd()])
        # Last on the path, so that it hides no library.
        sys.path += [folder for folder in folders if PathFinder.find_spec(package, [folder])][:1]


def _import(path: str) -> Any:
    put_on_path(path)
    try:
        parent, _, last = path.rpartition(".")
        if parent and hasattr(owner := pkgutil.resolve_name(parent), last):
            return getattr(owner, last)
        return importlib.import_module(path)
    except Exception as error:
        raise UserError(
            f"As a plug-in, it cannot be imported ({type(error).__name__}: {error}). Its module "
            "must be installed, on PYTHONPATH, in the working folder or beside the recipe."
        ) from error


def _adopt(name: str, found: Any) -> "Learner":
    if hasattr(found, "get_params") and not isinstance(found, ModuleType):
        from lotcast.learners.estimator import EstimatorLearner

        return EstimatorLearner(name, found)
    if not callable(getattr(found, "fit", None)):
        raise UserError(
            f"{name!r} is no learner: it lacks a `fit`. Name a built-in learner, a module with "
            "a `fit` function, or a scikit-learn estimator."
        )
    return cast("Learner", found)


LEARNERS: ExtensionRegistry["Learner"] = ExtensionRegistry(
    "learner",
    {name: f"{__name__}.{name}" for name in built_in_learners()},
    _adopt,
    reserved=[*_ALIASES, "pool"],
    fallback=_import,
)


def get_learner(name: str) -> "Learner":
    """The learner of that name. Raises UserError if there is none."""
    return LEARNERS[name]


@cache
def get_spec(name: str) -> LearnerSpec:
    """The learner's defaults, search space and starts, before a recipe changes them."""
    if name in built_in_learners():
        return check(LearnerSpec, read_yaml(CONF / "learners" / f"{name}.yaml"), f"{name}.yaml")
    return check(LearnerSpec, getattr(get_learner(name), "SPEC", {}), f"{name}.SPEC")
