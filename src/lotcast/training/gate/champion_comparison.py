"""The part of a comparison that needs the table, and so happens during training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.core.errors import UserError, listing
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.ensemble import Ensemble, choose
from lotcast.models.model import FittedModel
from lotcast.tables import match_columns
from lotcast.tables.row_keys import count_repeats, hash_rows, make_unique
from lotcast.training.evaluation import Evaluation, predict_held_out
from lotcast.training.gate.matching import compare_held_out, mismatch
from lotcast.training.gate.pairs import FEWEST_ROWS, Comparison, Pair
from lotcast.training.gate.record import Record, TrainingManifest
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.steps import Prepared

_MOST_REPEATS = 0.02
#: Each costs one more fit of the ensemble.
_WALK_STEPS = 2


@dataclass(frozen=True)
class Champion:
    run_id: str
    model: FittedModel
    record: Record


@dataclass(frozen=True)
class _Meeting:
    """The challenger's table as the champion sees it."""

    fingerprints: Array
    new_rows: int
    #: Held-out rows that the champion never saw, nor any row of their lot.
    fresh: Rows
    predictions: LabelledPredictions


class ChampionComparison:
    """Made before tuning, so that its work and the fits in `walk` come out of the budget."""

    def __init__(
        self, prepared: Prepared, champion: Champion | None = None, came_later: bool = True
    ) -> None:
        """`came_later` is false for a table that is known to precede the champion's."""
        self._prepared, self._champion = prepared, champion
        self._came_later = came_later or prepared.problem.times is not None
        columns, self._fingerprints = _fingerprint(prepared.problem)
        self._manifest = _manifest(prepared.problem, columns, self._fingerprints)
        self._meeting: _Meeting | str | None = None
        #: Splits to fit on with the first outer split's choice, whose search saw none of their
        #: test rows. They give the challenger credit for what the newest rows taught it.
        self.walk: list[Split] = []
        if champion is not None:
            theirs = champion.record.manifest
            self._meeting = mismatch(self._manifest, theirs) or self._meet(champion)
        if isinstance(self._meeting, _Meeting):
            self.walk = self._walk_splits(self._meeting.fresh)

    def _meet(self, champion: Champion) -> _Meeting | str:
        problem, theirs = self._prepared.problem, champion.record.manifest
        spelling = match_columns(theirs.key_columns, problem.frame.columns)
        if absent := [name for name in theirs.key_columns if name not in spelling.values()]:
            return f"The table lacks {listing(absent)}, so the champion cannot be scored on it."
        frame = problem.frame[list(spelling)].rename(columns=spelling)
        fingerprints = self._fingerprints
        if theirs.key_columns != self._manifest.key_columns:
            fingerprints = make_unique(hash_rows(frame, theirs.key_columns, rounded=True))
        seen = theirs.saw(fingerprints)
        fresh = self._fresh_rows(seen, theirs)
        try:
            predicted = champion.model.predict_array(frame.iloc[fresh])
        except UserError as error:
            return f"The champion cannot read the new rows. {error}"
        chosen = choose(predicted, champion.model.ensemble.threshold)
        predictions = LabelledPredictions(
            problem.truth[fresh], predicted, chosen, problem.target.positive
        )
        return _Meeting(fingerprints, int((~seen).sum()), fresh, predictions)

    def _fresh_rows(self, seen: Array, theirs: TrainingManifest) -> Rows:
        problem, plan = self._prepared.problem, self._prepared.plan
        rows = np.sort(np.concatenate([split.test for split in plan.outer]))
        is_fresh = ~seen[rows] & self._came_later
        if plan.groups is not None and problem.group_keys is not None:
            is_fresh &= np.bincount(plan.groups, seen)[plan.groups[rows]] == 0
            is_fresh &= ~np.isin(problem.group_keys[rows], theirs.lots)
        if problem.times is not None and theirs.horizon is not None:
            is_fresh &= problem.times[rows] >= theirs.horizon
        return np.asarray(rows[is_fresh])

    def _walk_splits(self, fresh: Rows) -> list[Split]:
        plan = self._prepared.plan
        order, last = plan.order, plan.outer[0].test
        rows = np.intersect1d(fresh, last)
        if order is None or len(fresh) < FEWEST_ROWS or not len(rows):
            return []
        times, start = np.unique(order[rows]), order[last].min()
        # Rows at the very start need no further fit: the held-out ensemble is up to date there.
        blocks = _WALK_STEPS + int(times[0] == start)
        cuts = sorted({times[len(times) * step // blocks] for step in range(blocks)} - {start})
        block = np.searchsorted(cuts, order[rows], side="right") - 1
        return [
            Split(f"walk.{step}", plan.rows[order < cut], rows[block == step])
            for step, cut in enumerate(cuts)
        ]

    def record(self, evaluation: Evaluation, walked: Sequence[tuple[Split, Ensemble]]) -> Record:
        """`walked` holds an ensemble for each split in `walk`."""
        recipe, comparison = self._prepared.problem.recipe, None
        if isinstance(self._meeting, str):
            comparison = Comparison.impossible(evaluation.held_out, self._meeting)
        elif self._meeting is not None:
            comparison = self._compare(self._meeting, evaluation, walked)
        return Record(
            manifest=self._manifest,
            held_out=evaluation.held_out,
            fingerprints=self._fingerprints[evaluation.rows],
            leaks=self._prepared.leaks,
            floors=dict(recipe.floors),
            rival=None if self._champion is None else self._champion.run_id,
            comparison=comparison,
        )

    def _compare(
        self, meeting: _Meeting, evaluation: Evaluation, walked: Sequence[tuple[Split, Ensemble]]
    ) -> Comparison:
        assert self._champion is not None
        held_out, rows, champion = evaluation.held_out, evaluation.rows, self._champion.record
        at = _last_places(rows, meeting.fresh)
        predictions, baseline, units = held_out.predictions, held_out.baseline, held_out.units[at]
        if walked:
            later, later_baseline = predict_held_out(self._prepared, walked)
            predictions = LabelledPredictions.join([predictions, later])
            baseline = LabelledPredictions.join([baseline, later_baseline])
            at = _last_places(np.concatenate([rows, *(s.test for s, _ in walked)]), meeting.fresh)
            # The new rows may fill only a few of the held-out rows' stretches of time.
            units = -1 - self._prepared.plan.units(meeting.fresh) // 2
        fresh = Pair(predictions.take(at), meeting.predictions, baseline.take(at), units)
        keys = meeting.fingerprints[rows], champion.fingerprints
        comparison = compare_held_out(
            self._manifest, held_out, champion, keys, meeting.new_rows, fresh
        )
        waits = self._manifest.time is not None and meeting.new_rows and not fresh.is_enough
        return replace(comparison, newer=comparison.newer and self._came_later and not waits)


def _last_places(rows: Rows, wanted: Rows) -> Rows:
    """Where each of the wanted rows last occurs."""
    order = np.argsort(rows, kind="stable")
    return np.asarray(order[np.searchsorted(rows[order], wanted, side="right") - 1])


def _fingerprint(problem: Problem) -> tuple[list[str], Array]:
    """Rows go by their inputs, since ids get reused and renumbered. Ids only break ties."""
    roles = problem.roles
    columns = sorted(roles.features)
    keys = hash_rows(problem.frame, columns, rounded=True)
    labels = {name for name in (roles.id, roles.lot, roles.time) if name}
    if labels and count_repeats(keys) > _MOST_REPEATS * len(keys):
        columns = sorted({*columns, *labels})
        keys = hash_rows(problem.frame, columns, rounded=True)
    return columns, make_unique(keys)


def _manifest(problem: Problem, columns: list[str], fingerprints: Array) -> TrainingManifest:
    roles, times, lots = problem.roles, problem.times, problem.group_keys
    return TrainingManifest(
        target=problem.target,
        metric=problem.metric.name,
        inputs=roles.features,
        lot=roles.lot,
        time=roles.time,
        windowed=problem.recipe.window is not None,
        digest=problem.digest,
        key_columns=columns,
        rows=np.sort(fingerprints.astype(np.uint32)),
        lots=np.empty(0, np.uint64) if roles.lot is None or lots is None else pd.unique(lots),
        horizon=None if times is None else float(np.quantile(times, 0.99, method="lower")),
        latest=None if times is None else float(times.max()),
    )
