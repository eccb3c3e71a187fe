"""The one fold plan: which rows are held out for the score, and which validate the search."""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.core.errors import UserError
from lotcast.metrics.uncertainty import TIME_STRETCHES, independent_stretches
from lotcast.recipes.recipe import Recipe
from lotcast.training.ingestion.problem import Problem

#: With fewer held-out rows, lots or rare outcomes than these, a table is cross-validated.
_ENOUGH_HELD_OUT_ROWS = 500
_ENOUGH_HELD_OUT_LOTS = 30
_ENOUGH_RARE_OUTCOMES = 30
_MOST_VALIDATION_ROWS = 100_000
_MOST_CROSS_VALIDATED_ROWS = 10_000
FOLDS = 5
#: In time order, validation covers this share of the rows, from the newest.
_FORWARD_SHARE = 0.6
_GOLDEN = 0.6180339887
#: No table with fewer rows is treated as a large one.
LARGE_ROWS = 50_000
#: With this many rows in a stratum, their hashes are spread as evenly as their ranks.
_EVEN_ROWS = 200_000


@dataclass(frozen=True)
class Split:
    """Rows to learn from, and rows to test on."""

    #: Unique within a training: workers cache by it.
    name: str
    train: Rows
    test: Rows


def sampled(rows: Rows, most: int) -> Rows:
    """Up to `most` of the rows, in order."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, False))


def thinned(split: Split, most: int) -> Split:
    """The split with at most this many training rows."""
    return split if len(split.train) <= most else replace(split, train=sampled(split.train, most))


@dataclass(frozen=True)
class FoldPlan:
    """Whole groups stay together, the past comes before the future, and classes are spread."""

    #: "stratified", "random", "lot", "time" or "lot and time".
    kind: str
    rows: Rows
    #: Per row, the hash that decides its fold.
    keys: Array
    #: Per row, the code of its lot, or of the rows that it errs with.
    groups: Array | None
    #: Per row, its time. A lot counts as made when its last part was.
    order: Array | None
    #: Per row, its class's rank from the rarest.
    strata: Array | None
    #: The score comes from these splits' test rows.
    outer: list[Split] = field(default_factory=list)
    #: How many of them it takes to hold enough rows for finding the drivers.
    inspected: int = 1
    #: Per row, its place along an order that errors follow. Rows less than 1 apart err alike.
    track: Array | None = None

    @property
    def is_cross_validated(self) -> bool:
        """Whether the table is too small to set rows aside, so the search uses `outer` too."""
        return len(self.outer) > 1

    @property
    def everything(self) -> Split:
        """The split that the shipped model learns from."""
        return Split("all", self.rows, self.rows[:0])

    def inner(self, rows: Rows, name: str, folds: int, used: int, seed: int) -> list[Split]:
        """`used` folds of a `folds`-fold validation. Past `folds`, it reshuffles."""
        share = min(1 / folds, _MOST_VALIDATION_ROWS / len(rows))
        if self.order is not None:
            return self.cut(
                rows, name, min(share, _FORWARD_SHARE / min(used, folds)), min(used, folds), 0
            )
        return [
            split
            for repeat, done in enumerate(range(0, used, folds), 1)
            for split in self.cut(
                rows, f"{name}.{repeat}", share, min(folds, used - done), 100 * seed + repeat
            )
        ]

    def cut(
        self, rows: Rows, name: str, share: float, folds: int, salt: int, reserve: int = 1
    ) -> list[Split]:
        """Test parts of `share` each, from the end. Training keeps `reserve` groups or times."""
        place = self._places(rows, salt)
        distinct = np.unique(place)
        cuts = np.searchsorted(distinct, 1 - share * np.arange(1, folds + 1) - 1e-9)
        if self.order is not None:
            cuts = cuts.clip(min=reserve)
        starts = sorted(set(distinct[cuts.clip(max=len(distinct) - 1)]), reverse=True)
        splits = []
        for number, (end, start) in enumerate(itertools.pairwise([np.inf, *starts])):
            is_test = (place >= start) & (place < end)
            is_train = ~is_test if self.order is None else place < start
            if self.track is not None:
                is_train = _beyond_reach(self.track[rows], is_train, is_test)
            splits.append(Split(f"{name}.{number}", rows[is_train], rows[is_test]))
        return splits

    def _places(self, rows: Rows, salt: int) -> Array:
        """Per row, a place between 0 and 1. Rows that must stay together share theirs."""
        if self.order is not None:
            _, block, sizes = np.unique(self.order[rows], return_inverse=True, return_counts=True)
            return np.asarray(((sizes.cumsum() - sizes / 2) / len(rows))[block])
        # By hash, so that a row keeps its place when the table is reordered or grows.
        salted = pd.util.hash_array(self.keys[rows] + np.uint64(salt))
        if self.groups is None and len(rows) >= _EVEN_ROWS:
            return self._places_of_many(rows, salted)
        _, unit = np.unique(salted, return_inverse=True)
        strata = np.zeros(unit.max() + 1, np.intp)
        if self.strata is not None and len(strata) >= 15:
            strata += self.strata.max()
            np.minimum.at(strata, unit, self.strata[rows])
        place = np.empty(len(strata))
        for stratum in np.flatnonzero(np.bincount(strata)):
            members = np.flatnonzero(strata == stratum)
            place[members] = _evenly(len(members), int(stratum))
        return place[unit]

    def _places_of_many(self, rows: Rows, hashes: Array) -> Array:
        """Without sorting, but for the rarer classes."""
        place = hashes * 2.0**-64
        if self.strata is not None:
            strata = self.strata[rows]
            sizes = np.bincount(strata)
            rare = np.flatnonzero((sizes < _EVEN_ROWS)[strata])
            rare = rare[np.lexsort((hashes[rare], strata[rare]))]
            evenly = [_evenly(n, at) for at, n in enumerate(sizes.tolist()) if n < _EVEN_ROWS]
            place[rare] = np.concatenate([[], *evenly])
        return np.asarray(place)

    def units(self, rows: Rows) -> Array:
        """Per row, what an interval resamples: its lot, a stretch of time, or the row itself."""
        if self.order is not None:
            # Neighbours in time err together. Ties keep the order of the table.
            rank = np.argsort(np.argsort(self.order[rows], kind="stable"))
            if self.groups is not None:
                rank = pd.Series(rank).groupby(self.groups[rows]).transform("max").to_numpy()
            return np.asarray(rank * TIME_STRETCHES // len(rows))
        return rows if self.groups is None else pd.factorize(self.keys)[0][rows]

    def independent_units(self, rows: Rows, errors: Array) -> Array:
        """The `units` of rows that may repeat, with longer stretches if the `errors` are slow."""
        distinct, position = np.unique(rows, return_inverse=True)
        units = self.units(distinct)[position]
        return units if self.order is None else independent_stretches(errors, units)


def _beyond_reach(track: Array, is_train: Array, is_test: Array) -> Array:
    """The training rows without those next to a test row, unless that leaves too few."""
    tested = np.sort(track[is_test])
    is_far = np.searchsorted(tested, track - 1, side="right") == np.searchsorted(tested, track + 1)
    return is_far if is_far.sum() >= is_train.sum() / 3 else is_train


def split(problem: Problem) -> FoldPlan:
    """Plan the folds: which rows give the score, and which must stay together."""
    keys = problem.keys if problem.group_keys is None else problem.group_keys
    groups, order = None if problem.group_keys is None else pd.factorize(keys)[0], problem.times
    if order is not None and groups is not None:
        order = pd.Series(order).groupby(groups).transform("max").to_numpy()
    for role, values in (("lot", groups), ("time", order)):
        if values is not None and (count := len(pd.unique(values))) < 3:
            raise UserError(
                f"The rows fall into only {count} {role}s by {getattr(problem.roles, role)!r}. "
                f"An honest score needs at least 3. Bring more, or drop --{role}."
            )
    kinds = [kind for kind in ("lot", "time") if getattr(problem.roles, kind)]
    kind = " and ".join(kinds) or ("stratified" if problem.target.classes else "random")
    strata = _rarity(problem.truth) if problem.target.classes else None
    if problem.block_keys is not None:
        keys = problem.block_keys
    finding = problem.structure and problem.structure.finding
    track = finding.track if finding else None
    plan = FoldPlan(kind, np.arange(len(keys)), keys, groups, order, strata, track=track)
    return _with_outer_splits(plan, problem.recipe)


def _with_outer_splits(plan: FoldPlan, recipe: Recipe) -> FoldPlan:
    count = len(plan.rows)
    enough = [_ENOUGH_HELD_OUT_ROWS / count]
    if plan.groups is not None:
        enough.append(_ENOUGH_HELD_OUT_LOTS / len(pd.unique(plan.keys)))
    if plan.strata is not None and plan.strata.max() == 1:
        enough.append(_ENOUGH_RARE_OUTCOMES / np.count_nonzero(plan.strata == 0))
    # Folds multiply the work, so a large table with few lots or failures gets fewer.
    most = _MOST_CROSS_VALIDATED_ROWS / count
    wanted = min(max(enough), most)
    if recipe.final or recipe.holdout is not None or wanted <= 1 / FOLDS:
        usual = min(max(3_000 / count, 0.1), _MOST_VALIDATION_ROWS / count)
        share, folds = recipe.holdout or min(max(usual, max(enough)), 1 / FOLDS), 1
    else:
        folds = recipe.folds or FOLDS
        share = (1 if plan.order is None else _FORWARD_SHARE) / folds
        folds = recipe.folds or min(math.ceil(most / share), folds)
    # The seed plays no part, so that versions of a model are scored on the same rows.
    outer = plan.cut(plan.rows, "outer", share, folds, salt=0, reserve=2)
    return replace(plan, outer=outer, inspected=min(math.ceil(wanted / share), len(outer)))


def _evenly(count: int, stratum: int) -> Array:
    return (np.arange(count) + (0.5 + stratum * _GOLDEN) % 1) / count


def _rarity(truth: Array) -> Array:
    """Per row, its class's rank from the rarest."""
    return np.argsort(np.argsort(np.bincount(truth), kind="stable"))[truth]
