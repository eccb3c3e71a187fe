"""Which columns a search sets, which it holds, and what the rest do meanwhile."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lotcast.analysis.recommendation.decision_variables import (
    DecisionVariable,
    category_code,
    make_variable,
    number,
)
from lotcast.analysis.recommendation.request import RecommendationRequest
from lotcast.core.arrays import Array, Matrix
from lotcast.core.errors import UserError, listing, suggestion
from lotcast.models.applicability_domain import standardised
from lotcast.models.column_lists import select_columns
from lotcast.models.model import FittedModel
from lotcast.models.perturbation import features_by_column
from lotcast.tables import match_column, text_key

MOST_VARIED = 40
_MOST_WATCHED_FIXED = 4
#: A free column follows the settings if they explain this much of it, beyond chance.
_FOLLOWS = 0.25
#: From this much, one with a current value is taken for a probe rather than another setting.
_PROBE = 0.72


@dataclass(frozen=True)
class Space:
    """The search space. A point in it holds one position per decision variable."""

    model: FittedModel
    #: Strongest driver first.
    variables: list[DecisionVariable]
    #: Column to value, for the columns that are held, and for those that are varied if known.
    fixed: dict[str, Any]
    current: dict[str, Any]
    #: Current values that follow the varied columns, and so cannot be held.
    probes: dict[str, float]

    @property
    def sample(self) -> Matrix:
        """The features of the training rows that the model keeps."""
        return self.model.findings.domain.sample

    @cached_property
    def varied(self) -> list[int]:
        """The decision variables' positions among the features."""
        return [variable.feature for variable in self.variables]

    @cached_property
    def given(self) -> Array:
        """The features of the fixed and current values and of the probes, and NaN for the rest."""
        preprocessor = self.model.preprocessor
        values = np.full(len(preprocessor.sources), np.nan)
        by_column, known = features_by_column(preprocessor), self.fixed | self.current | self.probes
        for column in preprocessor.numbers:
            values[by_column[column.name]] = known.get(column.name, np.nan) - column.offset
        for category in preprocessor.categories:
            if category.name in known:
                values[by_column[category.name]] = category_code(category, known[category.name])
        for date in preprocessor.dates:
            if date.name in known:
                cell = pd.Series([known[date.name]], name=date.name)
                values[by_column[date.name]] = date.encode(cell, self.model.conventions)[0]
        if (history := self.model.history) and history.latest is not None and not history.segments:
            # Settings are for the process as it has drifted by now.
            values[-len(history.latest) :] = history.latest
        return values

    @cached_property
    def watched(self) -> list[int]:
        """The features whose combination must have been run: varied, then the strongest fixed."""
        preprocessor = self.model.preprocessor
        names = [n for n in _by_strength(self.model, self.fixed) if preprocessor.kinds[n] != "date"]
        return self.varied + [preprocessor.sources.index(n) for n in names[:_MOST_WATCHED_FIXED]]

    @cached_property
    def free(self) -> Array:
        """Per feature, whether it is neither varied nor fixed."""
        free = np.isnan(self.given)
        free[self.varied] = False
        return free

    @cached_property
    def home(self) -> Array:
        """The point that changes are measured from: the current settings, or typical ones."""
        return np.asarray(self.given[self.varied]) if self.current else self.usual

    @cached_property
    def usual(self) -> Array:
        """Each decision variable's median or commonest position."""
        seen = (column[~np.isnan(column)] for column in self.sample[:, self.varied].T)
        typical = [
            np.median(values) if variable.spread else np.bincount(values.astype(np.intp)).argmax()
            for variable, values in zip(self.variables, seen, strict=True)
        ]
        return np.asarray(self.snap(np.array([typical]))[0])

    @cached_property
    def runs(self) -> Array:
        """The points of the training rows."""
        values = self.sample[:, self.varied]
        return np.where(np.isnan(values), self.home, values)

    def snap(self, points: Array) -> Array:
        """Move each point to the nearest allowed values."""
        pairs = zip(self.variables, points.T, strict=True)
        return np.column_stack([v.positions[v.nearest(values)] for v, values in pairs])

    def distances(self, points: Array, other: Array) -> Array:
        """Per point and decision variable, the distance from `other` in standard deviations."""
        triples = zip(self.variables, points.T, other, strict=True)
        return np.column_stack([v.distance(values, value) for v, values, value in triples])

    def settings(self, point: Array) -> dict[str, Any]:
        """A point as column names and values, in the order of the training table."""
        found = {
            variable.name: variable.settings[variable.nearest(value)]
            for variable, value in zip(self.variables, point, strict=True)
        }
        return {name: found[name] for name in self.model.roles.features if name in found}

    def watched_values(self, points: Array) -> Array:
        """Per point, the values of the `watched` features."""
        held = self.given[self.watched[len(self.variables) :]]
        return np.hstack([points, np.tile(held, (len(points), 1))])

    def rows(self, points: Array, contexts: Matrix) -> Matrix:
        """Feature rows per point and context: a training row that supplies the free columns."""
        rows = np.tile(np.where(self.free, contexts, self.given), (len(points), 1, 1))
        rows[:, :, self.varied] = points[:, None]
        followers, slopes = self._following
        shift = self.watched_values(points)[:, None] - contexts[:, self.watched]
        domain = self.model.findings.domain
        followed = rows[:, :, followers] + np.nan_to_num(shift) @ slopes
        rows[:, :, followers] = followed.clip(domain.low[followers], domain.high[followers])
        probes, slopes = self._probing
        rows[:, :, probes] += ((points - self.home) @ slopes)[:, None]
        # A setting is kept for long, so a history sees it in the earlier rows too.
        steady, moved = self.model.preprocessor.steady, ~self.free
        moved[followers] = True
        return rows[:, :, np.where(moved[steady], steady, np.arange(len(steady)))].astype(
            np.float32
        )

    @cached_property
    def _following(self) -> tuple[Array, Array]:
        """Free numbers that move with the watched ones, as a sensor follows its set point."""
        return _followers(self.model, self.watched, np.flatnonzero(self.free), _FOLLOWS)

    @cached_property
    def _probing(self) -> tuple[Array, Array]:
        return _followers(self.model, self.varied, _positions(self.model, self.probes), _PROBE)


def _positions(model: FittedModel, names: Iterable[str]) -> Array:
    return np.array([model.preprocessor.sources.index(name) for name in names], np.intp)


def _followers(
    model: FittedModel, leaders: list[int], others: Array, least: float
) -> tuple[Array, Array]:
    """The numbers among `others` that the `leaders` explain more than `least` of, with slopes."""
    sample, numbers = model.findings.domain.sample, len(model.preprocessor.numbers)
    others, count = others[others < numbers], len(sample)
    causes = standardised(sample[:, leaders]) * (np.array(leaders) < numbers)
    effects = standardised(sample[:, others])
    ridge = 0.002 * count * np.eye(len(leaders))
    slopes = np.linalg.solve(causes.T @ causes + ridge, causes.T @ effects)
    explained = np.square(causes @ slopes).mean(axis=0)
    follows = explained > least + 4 * (1 - least) * len(leaders) / count
    spreads = pd.DataFrame(sample, dtype=float).std().fillna(1).replace(0, 1).to_numpy()
    scale = spreads[others[follows]] / spreads[leaders, None]
    return others[follows], slopes[:, follows] * scale


def _by_strength(model: FittedModel, names: Any) -> list[str]:
    shares = {name: driver.share for driver in model.findings.drivers for name in driver.columns}
    return sorted(names, key=lambda name: -shares.get(name, -1))


def _feature(model: FittedModel, name: str, setting: str) -> str:
    roles = model.roles
    if (found := match_column(name, roles.features)) is not None:
        return found
    if match_column(name, roles.late):
        raise UserError(
            f"{name!r} is a late measurement: it is known only after production, so it is no "
            f"setting. Take it out of {setting}."
        )
    raise UserError(
        f"{setting} names {name!r}, which the model does not use. "
        f"{suggestion(name, roles.features)}"
    )


def _values(model: FittedModel, record: dict[str, Any], setting: str) -> dict[str, Any]:
    named = {_feature(model, str(name), setting): value for name, value in record.items()}
    kinds = model.preprocessor.kinds
    return {
        name: number(value, f"{name!r} in {setting}") if kinds[name] == "number" else value
        for name, value in named.items()
    }


def _current(model: FittedModel, current: Any) -> dict[str, Any]:
    """The current settings. A whole row may be given, with its id, target and missing values."""
    if not isinstance(current, dict):
        frame = model.read_input(current)[0]
        if len(frame) != 1:
            raise UserError(f"--current has {len(frame):,} rows. Give the one to start from.")
        current = {name: frame[name].iloc[0] for name in model.roles.features}
    roles = model.roles
    ids = {*roles.ids} - {*roles.features}
    unused = {model.target.name, *ids, roles.lot, roles.time, *roles.late, *roles.left_out}
    known = {k: v for k, v in current.items() if k not in unused and text_key(v) is not None}
    return _values(model, known, "--current")


def _varied(model: FittedModel, patterns: list[str], offered: list[str]) -> list[str]:
    roles = model.roles
    if patterns:
        others = [*roles.late, *roles.left_out, model.target.name, roles.lot, roles.time]
        table = pd.DataFrame(columns=[*roles.features, *filter(None, dict.fromkeys(others))])
        matches = select_columns(patterns, table, "vary")
        # A glob passes over what is no setting. A name does not.
        named = {text_key(part) for p in patterns for part in (p, *p.split(","))}
        wanted = [n for n in matches if n in offered or text_key(n) in named] or matches
        return [_feature(model, name, "--vary") for name in wanted]
    if len(offered) <= MOST_VARIED:
        return offered
    return [d.columns[0] for d in model.findings.drivers if d.clear and d.columns[0] in offered]


def define_space(model: FittedModel, request: RecommendationRequest) -> Space:
    """Check the request's columns, bounds and steps against the model, and build the space."""
    fixed = _values(model, request.fix, "--fix")
    current = {} if request.current is None else _current(model, request.current)
    bounds = {_feature(model, name, "--bounds"): v for name, v in request.bounds.items()}
    steps = {_feature(model, name, "--step"): v for name, v in request.steps.items()}
    preprocessor = model.preprocessor
    are_empty = np.asarray(np.isnan(model.findings.domain.sample).all(axis=0))
    given = len(preprocessor.sources) - len(preprocessor.derived)
    offered = [
        name
        for name, empty in zip(preprocessor.sources[:given], are_empty, strict=False)
        if name not in fixed
        and not (empty or preprocessor.kinds[name] == "date")
        and (request.current is None or name in current)
    ]
    patterns = [request.vary] if isinstance(request.vary, str) else list(request.vary)
    names = _varied(model, patterns, offered)
    if not patterns:
        names = list(dict.fromkeys([*names, *bounds, *steps]))
    if not names or len(names) > MOST_VARIED:
        raise UserError(
            f"There are {len(names):,} columns to vary. Name from 1 to {MOST_VARIED} with --vary."
        )
    if both := [name for name in names if name in fixed]:
        raise UserError(f"{listing(both)} cannot be both fixed and varied. Choose one.")
    if idle := [name for name in (*bounds, *steps) if name not in names]:
        raise UserError(
            f"{listing(idle)} has bounds or a step but is not varied. Add it to --vary."
        )
    if request.current is not None and (unset := [name for name in names if name not in current]):
        raise UserError(
            f"--current gives no value for {listing(unset)}. Add it, or do not vary it."
        )
    variables = [
        make_variable(model, name, bounds.get(name), steps.get(name), current.get(name))
        for name in _by_strength(model, names)
    ]
    rest = {name: v for name, v in current.items() if name not in names and name not in fixed}
    varied = [variable.feature for variable in variables]
    following, _ = _followers(model, varied, _positions(model, rest), _PROBE)
    probes = {name: rest.pop(name) for name in (preprocessor.sources[at] for at in following)}
    start = {name: current[name] for name in names if name in current}
    return Space(model, variables, rest | fixed, start, probes)
