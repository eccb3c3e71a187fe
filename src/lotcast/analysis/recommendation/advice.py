"""A few different candidates for better settings, each with its predicted result."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from lotcast.analysis.inspection.background import typical_rows
from lotcast.analysis.recommendation.caveats import aim_notes, extrapolation_notes, request_notes
from lotcast.analysis.recommendation.decision_variables import number
from lotcast.analysis.recommendation.goal import Goal, define_goal
from lotcast.analysis.recommendation.request import RecommendationRequest
from lotcast.analysis.recommendation.search import CONTEXTS, EvolutionarySearch, Ranking
from lotcast.analysis.recommendation.space import Space, define_space
from lotcast.core.arrays import Array
from lotcast.core.errors import UserError
from lotcast.models.model import FittedModel

MOST_CANDIDATES = 10
_FIRST_ROUNDS, _FURTHER_ROUNDS = 18, 6
_SECONDS = 4.5
#: Candidates differ by at least this, in standard deviations of the columns that matter.
_DIFFERENT = 0.4
#: Touching a setting at all costs as much as moving it this many standard deviations.
_TOUCH = 0.5
#: The share of the possible gain that a smallest change must bring.
_MOST, _NEARLY_ALL = 0.9, 0.98
#: As a share of the merit's spread among real runs.
_NEGLIGIBLE = 0.05
#: What a standard deviation away from the usual must gain, as a share of the merit's spread.
_STRAYING = {True: 0.003, False: 0.03}


@dataclass(frozen=True)
class CandidateSettings:
    """One set of settings, and the result to expect of it."""

    settings: dict[str, Any]
    #: The value or the chance, with its 90% interval.
    predicted: float
    lower: float
    upper: float
    #: The columns that differ from the current settings, if those were given.
    changed: list[str]


@dataclass(frozen=True)
class Recommendation:
    """The candidates for a goal, beside the result of the current or usual settings."""

    goal: str
    #: What `predicted` is.
    outcome: str
    is_chance: bool
    #: Best first.
    candidates: list[CandidateSettings]
    #: The current settings, or else the average over real runs, which has no settings.
    reference: CandidateSettings
    #: The median or commonest value of each varied column.
    usual: dict[str, Any]
    fixed: dict[str, Any]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([f"Settings to {self.goal}:", self.to_frame().to_string(), *self.notes])

    def to_json(self) -> dict[str, Any]:
        """The object that `lotcast recommend --json` prints."""
        return asdict(self)

    def to_frame(self) -> pd.DataFrame:
        """A row per candidate: its settings, its predicted result and the interval."""
        results = [(c.predicted, c.lower, c.upper) for c in self.candidates]
        settings = pd.DataFrame([candidate.settings for candidate in self.candidates])
        return pd.concat(
            [settings, pd.DataFrame(results, columns=["predicted", "lower", "upper"])], axis=1
        )


def recommend(model: FittedModel, request: RecommendationRequest) -> Recommendation:
    """Search for a few different settings that best meet the request's goal."""
    if not 1 <= request.candidates <= MOST_CANDIDATES:
        raise UserError(f"Ask for 1 to {MOST_CANDIDATES} candidates, not {request.candidates}.")
    if request.enough is not None and request.current is None:
        raise UserError("--enough is how far to go from the current settings. Give --current too.")
    goal, space = define_goal(model, request), define_space(model, request)
    search, notes = EvolutionarySearch(space, goal), request_notes(space, request)
    points = _choose(space, search, goal, request, notes)
    start = space.rows(space.home[None], search.contexts)[0]
    if not space.current:
        start = np.where(np.isnan(space.given), typical_rows(model, CONTEXTS), space.given)
    candidates = []
    for point in points:
        moved = {space.variables[at].name for at in np.flatnonzero(point != space.home)}
        settings = space.settings(point)
        changed = [name for name in settings if name in moved and space.current]
        forecast = goal.forecast(space.rows(point[None], search.contexts)[0])
        candidates.append(CandidateSettings(settings, *forecast, changed))
    results = np.array([candidate.predicted for candidate in candidates])
    nearest = candidates[np.abs(results - goal.aim).argmin()]
    notes += aim_notes(goal, nearest.predicted, nearest.upper - nearest.lower, request.enough)
    notes += extrapolation_notes(space, goal, points, results)
    reference = CandidateSettings(
        _plain(space.current), *goal.forecast(start.astype(np.float32)), []
    )
    return Recommendation(
        goal.name,
        goal.outcome,
        goal.is_chance,
        candidates,
        reference,
        space.settings(space.usual),
        _plain(space.fixed),
        notes,
    )


def _choose(
    space: Space,
    search: EvolutionarySearch,
    goal: Goal,
    request: RecommendationRequest,
    notes: list[str],
) -> Array:
    """The candidates' points, best first."""
    ranking, floor = _best_result(space, search), search.usual
    if (first := search.best(ranking, _FIRST_ROUNDS, 0.5 * _SECONDS)) is None:
        raise UserError(
            "The process has hardly ever run near the values that --fix, --current, --bounds and "
            "--step allow together, so the model cannot be trusted there. Loosen them."
        )
    chosen = [first]
    if space.current:
        floor = _enough(space, search, search.cautious[first], goal, request, notes)
        ranking, chosen = _smallest_change(space, floor), []
    while len(chosen) < request.candidates:
        unlike = _unlike(space, search.points[chosen], ranking, floor) if chosen else ranking
        until = (0.7 + 0.3 * (len(chosen) + 1) / request.candidates) * _SECONDS
        found = search.best(unlike, _FURTHER_ROUNDS if chosen else _FIRST_ROUNDS, until)
        if found is None:
            break
        chosen.append(found)
    points, cautious = search.points[chosen], search.cautious[chosen]
    ranks = ranking(points, cautious) if space.current else cautious
    return np.asarray(points[np.argsort(-ranks, kind="stable")])


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    return {name: v if isinstance(v, float) else str(v) for name, v in values.items()}


def _best_result(space: Space, search: EvolutionarySearch) -> Ranking:
    """Rank by cautious merit, keeping a column that makes no difference at its usual value."""
    clear = {name for d in space.model.findings.drivers if d.clear for name in d.columns}
    costs = search.scale * np.array([_STRAYING[v.name in clear] for v in space.variables])
    if space.current:
        costs[:] = 0
    return lambda points, cautious: cautious - space.distances(points, space.home) @ costs


def _enough(
    space: Space,
    search: EvolutionarySearch,
    best: float,
    goal: Goal,
    request: RecommendationRequest,
    notes: list[str],
) -> float:
    """The cautious merit that a change must reach."""
    if request.enough is not None:
        wanted = goal.sign * number(request.enough, "--enough")
        if wanted <= (min(best, 1 - goal.least_chance) if goal.is_chance else best):
            return wanted
        notes.append(
            f"No settings that the process has run are sure to reach {request.enough:g}. "
            "These come closest."
        )
    is_home = (search.points == space.home).all(axis=1)
    search.confirm(np.flatnonzero(is_home))
    now = float(np.max(search.cautious[is_home], initial=-np.inf))
    if best - now < _NEGLIGIBLE * search.scale:
        return now
    if goal.kind == "aim":
        return best - _NEGLIGIBLE * search.scale
    if not np.isfinite(now):
        now = min(search.usual, best)
    return now + (_MOST if request.enough is None else _NEARLY_ALL) * (best - now)


def _change(space: Space, points: Array) -> Array:
    distances = space.distances(points, space.home)
    return np.asarray((distances + _TOUCH * (distances > 0)).sum(axis=1))


def _smallest_change(space: Space, enough: float) -> Ranking:
    return lambda points, cautious: np.where(cautious >= enough, -_change(space, points), -np.inf)


def _unlike(space: Space, chosen: Array, ranking: Ranking, floor: float) -> Ranking:
    """Only points that are worth having, and that differ from the chosen where it matters."""
    shares = {d.columns[0]: d.share for d in space.model.findings.drivers if d.clear}
    weights = np.sqrt([shares.get(variable.name, 0) + 1e-6 for variable in space.variables])

    def rank(points: Array, cautious: Array) -> Array:
        distances = [np.square(space.distances(points, point)) @ weights for point in chosen]
        allowed = (np.min(distances, axis=0) >= _DIFFERENT**2 * weights.sum()) & (cautious >= floor)
        for change in chosen - space.home if space.current else []:
            # More of the same is no alternative.
            allowed &= ((points - space.home) * change < change**2).any(axis=1)
        return np.where(allowed, ranking(points, cautious), -np.inf)

    return rank
