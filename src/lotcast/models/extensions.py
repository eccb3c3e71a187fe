"""The extensions that a model uses, and the packages that they come from."""

from importlib import metadata
from typing import Any

from lotcast.core.extensions import ExtensionRegistry
from lotcast.learners import LEARNERS
from lotcast.learners.estimator import FittedEstimator
from lotcast.metrics.scores import METRICS
from lotcast.models.ensemble import Stack
from lotcast.models.member import Member
from lotcast.models.model import FittedModel
from lotcast.transformers import LOG_TARGET, TRANSFORMERS

#: Per kind and name, the package as `name==version`, or None for a module that is in none.
Extensions = dict[str, dict[str, str | None]]


def _members(model: FittedModel) -> list[Member]:
    combiner = model.ensemble.combiner
    stacker = [combiner.learner] if isinstance(combiner, Stack) else []
    return [*(fit for fits in model.ensemble.members for fit in fits), *stacker]


def _pins(modules: set[str]) -> list[str]:
    providers = metadata.packages_distributions() if modules else {}
    return [f"{p}=={metadata.version(p)}" for module in modules for p in providers.get(module, [])]


def _package(registry: ExtensionRegistry[Any], name: str) -> str | None:
    if (entry := registry.installed().get(name)) and entry.dist:
        return f"{entry.dist.name}=={entry.dist.version}"
    # A model that is saved again may lack its metric's package.
    return registry.expected.get(name) or next(iter(_pins({name.partition(".")[0]})), None)


def extensions_of(model: FittedModel) -> Extensions:
    """The learners, transformers and metric of the model that are not built in."""
    configs = [member.config for member in _members(model)]
    used: list[tuple[ExtensionRegistry[Any], set[str]]] = [
        (LEARNERS, {config.learner for config in configs}),
        (TRANSFORMERS, {name for config in configs for name in config.transformers} - {LOG_TARGET}),
        (METRICS, {model.card.score.metric}),
    ]
    return {
        registry.kind: {n: _package(registry, n) for n in sorted(names - set(registry.built_in))}
        for registry, names in used
    }


def import_extensions(extensions: Extensions) -> None:
    """Import those that predicting needs. A missing metric is an error only once it is used."""
    for registry in (LEARNERS, TRANSFORMERS, METRICS):
        for name, package in extensions.get(registry.kind, {}).items():
            if package:
                registry.expected[name] = package
            if registry is not METRICS:
                registry[name]


def extra_requirements(model: FittedModel) -> set[str]:
    """What predicting needs beyond Lotcast's own requirements, each as `name==version`."""
    used = extensions_of(model)
    packages = [*used["learner"].values(), *used["transformer"].values()]
    estimators = [m.predictor for m in _members(model) if isinstance(m.predictor, FittedEstimator)]
    libraries = {library for estimator in estimators for library in estimator.libraries}
    return {*filter(None, packages), *_pins(libraries)}
