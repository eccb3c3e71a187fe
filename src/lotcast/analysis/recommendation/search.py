"""An evolutionary search in batches, which starts from real runs and stays among them."""

import time
from collections.abc import Callable

import numpy as np

from lotcast.analysis.inspection.background import typical_rows
from lotcast.analysis.recommendation.goal import Goal
from lotcast.analysis.recommendation.space import Space
from lotcast.analysis.recommendation.support import Support
from lotcast.core.arrays import Array, Matrix
from lotcast.models.perturbation import BATCH_VALUES

_STARTS, _CHILDREN, _PARENTS = 500, 160, 24
CONTEXTS, _FEW = 100, 8
_CONFIRMATIONS, _FINALISTS = 3, 3
#: The share of a gain that is not believed at the edge of the data.
_EDGE_DISCOUNT = 0.04

#: From points and their cautious merits to what the search raises.
Ranking = Callable[[Array, Array], Array]


class EvolutionarySearch:
    """Searches a space for a goal. It keeps every point tried, so later rankings reuse them."""

    def __init__(self, space: Space, goal: Goal) -> None:
        self._space, self._goal, model = space, goal, space.model
        self._random, self._started = np.random.default_rng(0), time.monotonic()
        is_category = model.preprocessor.cardinalities[space.watched] > 0
        self._support = Support(space.sample[:, space.watched], is_category, len(space.variables))
        #: Training rows that supply the columns which are neither varied nor fixed.
        self.contexts = self._few_contexts = space.sample[:1]
        if space.free.any():
            self.contexts, self._few_contexts = (typical_rows(model, n) for n in (CONTEXTS, _FEW))
        usual = self._merits(space.runs[:100], self._few_contexts)[0]
        #: The mean and the spread of the merit of real runs.
        self.usual, self.scale = float(usual.mean()), float(usual.std()) or 1.0
        self.points = np.empty((0, len(space.variables)))
        #: Per point: its merit less its standard error, or minus infinity in a region without data.
        self.cautious, self._remoteness = np.empty(0), np.empty(0)
        self._confirmed, self._correction = np.empty(0, bool), 0.0
        starts = space.snap(np.vstack([space.home, space.runs]))
        # Those that the bounds and fixed values have not pushed out of the data come first.
        self._try(starts[np.argsort(self.remoteness(starts) > 1, kind="stable")[:_STARTS]])

    def remoteness(self, points: Array) -> Array:
        """Per point, its distance from real runs. Above 1 it is in a region without data."""
        return self._support.remoteness(self._space.watched_values(points))

    def _merits(self, points: Array, contexts: Matrix) -> tuple[Array, Array]:
        """Per point, the mean merit, and its standard error going by the members' disagreement."""
        ensemble, parts = self._space.model.ensemble, []
        for batch in np.array_split(points, len(points) * contexts.size // BATCH_VALUES + 1):
            rows = self._space.rows(batch, contexts).reshape(-1, contexts.shape[1])
            members = ensemble.member_predictions(rows)
            together = ensemble.combine(members, rows)
            variants = [together]
            # One member at a time falls in with the rest, so each counts as much as it weighs.
            for silenced in np.eye(len(members), dtype=bool) if len(members) > 1 else []:
                variants.append(
                    ensemble.combine(np.where(silenced[:, None, None], together, members), rows)
                )
            merits = np.array([self._goal.merit(rows, predicted) for predicted in variants])
            parts.append(merits.reshape(len(variants), len(batch), -1).mean(axis=2))
        merit, *others = np.hstack(parts)
        return merit, np.sqrt(sum((np.square(other - merit) for other in others), 0 * merit))

    def _cautious(self, points: Array, remoteness: Array, contexts: Matrix) -> Array:
        merit, error = self._merits(points, contexts)
        discount = _EDGE_DISCOUNT * remoteness**2 * np.abs(merit - self.usual)
        return np.asarray(merit - error - discount)

    def _try(self, points: Array) -> None:
        points = np.unique(points, axis=0)
        remoteness, cautious = self.remoteness(points), np.full(len(points), -np.inf)
        if (inside := remoteness <= 1).any():
            rough = self._cautious(points[inside], remoteness[inside], self._few_contexts)
            cautious[inside] = rough + self._correction
        self.points = np.vstack([self.points, points])
        self.cautious = np.append(self.cautious, cautious)
        self._remoteness = np.append(self._remoteness, remoteness)
        self._confirmed = np.append(self._confirmed, np.isinf(cautious))

    def confirm(self, positions: Array) -> None:
        """Rate these points again in all contexts, and shift the others by the mean change."""
        if len(positions := positions[~self._confirmed[positions]]):
            fine = self._cautious(
                self.points[positions], self._remoteness[positions], self.contexts
            )
            error = float(np.mean(fine - self.cautious[positions]))
            self.cautious[~self._confirmed] += error
            self._correction += error
            self.cautious[positions], self._confirmed[positions] = fine, True

    def best(self, ranking: Ranking, rounds: int, until: float) -> int | None:
        """The position of the best point after so many further rounds, if any is allowed.

        No round begins later than `until` seconds after the search did.
        """

        def order() -> Array:
            return np.lexsort((self._remoteness, -ranking(self.points, self.cautious)))

        for _ in range(rounds):
            if time.monotonic() - self._started > until:
                break
            tried = {point.tobytes() for point in self.points}
            children = self._children(self.points[order()[:_PARENTS]])
            if new := [child for child in children if child.tobytes() not in tried]:
                self._try(np.array(new))
        for _ in range(_CONFIRMATIONS):
            self.confirm(order()[:_FINALISTS])
        ranks = np.where(self._confirmed, ranking(self.points, self.cautious), -np.inf)
        return int(ranks.argmax()) if np.isfinite(ranks.max()) else None

    def _children(self, parents: Array) -> Array:
        space, random = self._space, self._random
        shape = (_CHILDREN, len(space.variables))

        def some(points: Array) -> Array:
            return np.asarray(points[random.integers(len(points), size=_CHILDREN)])

        def few_variables() -> Array:
            draws = random.random(shape)
            return np.asarray((draws < 0.5 / shape[1]) | (draws == draws.min(axis=1)[:, None]))

        start = parents[(len(parents) * random.random(_CHILDREN) ** 2).astype(int)]
        is_number = np.array([variable.spread is not None for variable in space.variables])
        size = np.exp(random.uniform(np.log(0.03), 0, (_CHILDREN, 1))) * is_number
        # The difference of two real runs points along the data, however correlated the settings.
        step = size * (some(space.runs) - some(space.runs))
        moves = np.array(
            [
                start + step,
                start + step * few_variables(),
                start + size * (space.home - start),
                start + 0.7 * is_number * (some(parents) - some(parents)),
                np.where(few_variables(), some(space.runs), start),
                np.where(few_variables(), space.home, start),
                # One change less, which the others make up for.
                np.where(few_variables(), space.home, start + size * (start - space.home)),
                np.where(random.random(shape) < 0.5, some(parents), start),
            ]
        )
        return space.snap(moves[random.integers(len(moves), size=_CHILDREN), np.arange(_CHILDREN)])
