"""The part of a comparison that needs the table, and so happens during training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lotcast.core.arrays import Array, Rows
from lotcast.core.errors import UserError, listing
from lotcast.metrics.scores import LabelledPredictions
from lotcast.models.ensemble import choose
from lotcast.models.model import FittedModel
from lotcast.models.row_keys import count_repeats, fingerprints, hash_rows, make_unique
from lotcast.tables import match_columns
from lotcast.training.evaluation import Evaluation, predict_held_out
from lotcast.training.gate.data_problems import DataProblem, find_data_problem
from lotcast.training.gate.matching import compare_held_out, mismatch, same_labels
from lotcast.training.gate.new_rows import NewRows
from lotcast.training.gate.pairs import FEWEST_ROWS, Comparison, Pair
from lotcast.training.gate.record import Record, TrainingManifest
from lotcast.training.ingestion.folds import FoldPlan, Split
from lotcast.training.ingestion.problem import Problem
from lotcast.training.ingestion.stages import Prepared
from lotcast.training.traces.champion import given_inputs, with_own_summaries

_MOST_REPEATS = 0.02
#: Each costs one more fit of the ensemble.
_WALK_STEPS = 2
_MOST_CHECKED_ROWS, _MOST_CHECKED_CELLS = 10_000, 2_000_000
#: A champion that took several trainings to replace must not pass for one training's rows.
_STEP_GROWTH = 1.25


@dataclass(frozen=True)
class Champion:
    """The version in use while another is trained."""

    run_id: str
    model: FittedModel
    record: Record
    #: Whether the new table is known to precede this version's.
    has_later_table: bool = False


@dataclass(frozen=True)
class _ChampionPredictions:
    """The challenger's table as the champion sees it."""

    fingerprints: Array
    new_rows: int
    #: Held-out rows that the champion never saw, nor any row of their lot.
    fresh: Rows
    predictions: LabelledPredictions
    data_problem: DataProblem | None


@dataclass(frozen=True)
class ChampionComparison:
    """The champion's half of the comparison. It precedes tuning, so that the budget covers it."""

    champion: Champion | None
    manifest: TrainingManifest
    fingerprints: Array
    #: The champion's predictions, or why it can make none.
    scored: _ChampionPredictions | str | None = None
    #: Further splits to fit on, which credit the challenger with what the newest rows taught it.
    walk: Sequence[Split] = ()


def score_champion(prepared: Prepared, champion: Champion | None) -> ChampionComparison:
    """Predict with the champion the held-out rows that it never saw."""
    columns, keys = _fingerprint(prepared.problem)
    comparison = ChampionComparison(champion, _manifest(prepared.problem, columns, keys), keys)
    if champion is None:
        return comparison
    objection = mismatch(comparison.manifest, champion.record.manifest)
    scored = objection or _predict_fresh(prepared, champion, comparison)
    walk = () if isinstance(scored, str) else _walk_splits(prepared.plan, scored.fresh)
    return replace(comparison, scored=scored, walk=walk)


def _came_later(problem: Problem, champion: Champion) -> bool:
    return not champion.has_later_table or problem.times is not None


def _predict_fresh(
    prepared: Prepared, champion: Champion, ours: ChampionComparison
) -> _ChampionPredictions | str:
    problem, theirs = prepared.problem, champion.record.manifest
    if theirs.has_groups and problem.recipe.split == "random" and problem.roles.lot == theirs.lot:
        return (
            "The champion was scored on whole groups of rows, and --split random flatters this one."
        )
    try:
        problem = with_own_summaries(problem, champion.model)
    except UserError as error:
        return f"The champion cannot read the new traces. {error}"
    spelling = match_columns(theirs.key_columns, problem.frame.columns)
    if absent := [name for name in theirs.key_columns if name not in spelling.values()]:
        return f"The table lacks {listing(absent)}, so the champion cannot be scored on it."
    frame = problem.frame[list(spelling)].rename(columns=spelling)
    keys = ours.fingerprints
    if theirs.key_columns != ours.manifest.key_columns or problem.traces:
        keys = fingerprints(frame, theirs.key_columns)
    seen = theirs.saw(keys)
    try:
        if champion.model.history:
            frame = _with_own_history(problem, champion.model)
        new = _new_rows(problem, champion, frame, keys, seen)
        fault = find_data_problem(new, problem, theirs, ~seen) if len(new) else None
        fresh = _sound_rows(problem, _fresh_rows(prepared, champion, seen), fault)
        predicted = champion.model.predict_array(frame.iloc[fresh])
    except UserError as error:
        return f"The champion cannot read the new rows. {error}"
    chosen = choose(predicted, champion.model.ensemble.threshold)
    labelled = LabelledPredictions(problem.truth[fresh], predicted, chosen, problem.target.positive)
    return _ChampionPredictions(keys, int((~seen).sum()), fresh, labelled, fault)


def _with_own_history(problem: Problem, model: FittedModel) -> pd.DataFrame:
    """The labelled rows with what the model derives from the table's earlier rows."""
    assert model.history is not None
    table = problem.frame if problem.timeline is None else problem.timeline
    spelling = match_columns([*model.kinds, *model.history.reader.results], table.columns)
    wanted = None if problem.timeline is None else table.index.isin(problem.table_rows)
    frame = model.extend(table[list(spelling)].rename(columns=spelling), wanted=wanted)
    return frame.reset_index(drop=True)


def _new_rows(
    problem: Problem, champion: Champion, frame: pd.DataFrame, keys: Array, seen: Array
) -> NewRows:
    held_out, is_changed = champion.record.held_out, ~seen
    _, here, there = np.intersect1d(keys, champion.record.fingerprints, return_indices=True)
    is_changed[here] |= ~same_labels(problem.truth[here], held_out.predictions.truth[there])
    rows = np.flatnonzero(is_changed)
    if problem.times is not None:
        rows = rows[np.argsort(problem.times[rows], kind="stable")]
    stride = len(rows) // min(_MOST_CHECKED_ROWS, _MOST_CHECKED_CELLS // frame.shape[1]) + 1
    rows = rows[::stride]
    return NewRows(champion.model, held_out, rows, frame.iloc[rows], problem.truth[rows], stride)


def _sound_rows(problem: Problem, fresh: Rows, fault: DataProblem | None) -> Rows:
    """The rows on which a stand-in that has learnt from the faulty ones can be tested."""
    if fault is None:
        return fresh
    if not fault.is_over:
        return fresh[:0]
    if problem.times is None:
        return np.asarray(fresh[(fresh < fault.rows[0]) | (fresh > fault.rows[-1])])
    return np.asarray(fresh[problem.times[fresh] > problem.times[fault.rows[-1]]])


def _fresh_rows(prepared: Prepared, champion: Champion, seen: Array) -> Rows:
    problem, plan, theirs = prepared.problem, prepared.plan, champion.record.manifest
    rows = np.sort(np.concatenate([split.test for split in plan.outer]))
    is_fresh = ~seen[rows] & _came_later(problem, champion)
    if plan.groups is not None and problem.group_keys is not None:
        is_fresh &= np.bincount(plan.groups, seen)[plan.groups[rows]] == 0
        is_fresh &= ~np.isin(problem.group_keys[rows], theirs.lots)
    if problem.times is not None and theirs.horizon is not None:
        is_fresh &= problem.times[rows] >= theirs.horizon
    return np.asarray(rows[is_fresh])


def _walk_splits(plan: FoldPlan, fresh: Rows) -> list[Split]:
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


def compare_with_champion(ours: ChampionComparison, evaluation: Evaluation) -> Record:
    """Set the new version's held-out predictions beside the champion's, for the gate to judge."""
    prepared, manifest, comparison = evaluation.prepared, ours.manifest, None
    if isinstance(ours.scored, str):
        comparison = Comparison.impossible(evaluation.held_out, ours.scored)
    elif ours.scored is not None:
        comparison = _compare(ours, ours.scored, evaluation)
        assert ours.champion is not None
        usual, added = ours.champion.record.manifest.step, ours.scored.new_rows
        step = min(added, _STEP_GROWTH * usual) if usual and added else usual or added
        manifest = replace(manifest, step=float(step))
    return Record(
        manifest=manifest,
        held_out=evaluation.held_out,
        fingerprints=ours.fingerprints[evaluation.rows],
        leaks=prepared.leaks,
        floors=dict(prepared.problem.recipe.floors),
        rival=None if ours.champion is None else ours.champion.run_id,
        comparison=comparison,
    )


def _compare(
    ours: ChampionComparison, theirs: _ChampionPredictions, evaluation: Evaluation
) -> Comparison:
    assert ours.champion is not None
    prepared, walked, champion = evaluation.prepared, evaluation.walked, ours.champion.record
    held_out, rows = evaluation.held_out, evaluation.rows
    at = _last_places(rows, theirs.fresh)
    predictions, baseline, units = held_out.predictions, held_out.baseline, held_out.units[at]
    if walked:
        later, later_baseline = predict_held_out(prepared, walked)
        predictions = LabelledPredictions.join([predictions, later])
        baseline = LabelledPredictions.join([baseline, later_baseline])
        at = _last_places(np.concatenate([rows, *(s.test for s, _ in walked)]), theirs.fresh)
        # The new rows may fill only a few of the held-out rows' stretches of time.
        units = -1 - prepared.plan.units(theirs.fresh) // 2
    fresh = Pair(predictions.take(at), theirs.predictions, baseline.take(at), units)
    keys = theirs.fingerprints[rows], champion.fingerprints
    comparison = compare_held_out(ours.manifest, held_out, champion, keys, theirs.new_rows, fresh)
    waits = ours.manifest.time is not None and theirs.new_rows and not fresh.is_enough
    is_newer = comparison.newer and _came_later(prepared.problem, ours.champion) and not waits
    comparison = replace(comparison, newer=is_newer)
    if (fault := theirs.data_problem) is None or comparison.data_problem:
        return comparison
    # In time order, the stand-ins for the shared rows never met the fault.
    if ours.manifest.time is not None:
        comparison = replace(comparison, shared=Pair.none_of(held_out))
    return replace(comparison, data_problem=fault.reason)


def _last_places(rows: Rows, wanted: Rows) -> Rows:
    """Where each of the wanted rows last occurs."""
    order = np.argsort(rows, kind="stable")
    return np.asarray(order[np.searchsorted(rows[order], wanted, side="right") - 1])


def _fingerprint(problem: Problem) -> tuple[list[str], Array]:
    """Rows go by their inputs, since ids get reused and renumbered. Ids only break ties."""
    roles = problem.roles
    columns = sorted(roles.features)
    keys = hash_rows(problem.frame, columns, rounded=True)
    labels = {name for name in (*roles.ids, roles.lot, roles.time) if name}
    if labels and count_repeats(keys) > _MOST_REPEATS * len(keys):
        columns = sorted({*columns, *labels})
        return columns, fingerprints(problem.frame, columns)
    return columns, make_unique(keys)


def _manifest(problem: Problem, columns: list[str], keys: Array) -> TrainingManifest:
    roles, times, lots = problem.roles, problem.times, problem.group_keys
    return TrainingManifest(
        target=problem.target,
        metric=problem.metric.name,
        inputs=given_inputs(problem),
        lot=roles.lot,
        time=roles.time,
        windowed=problem.recipe.window is not None,
        digest=problem.digest,
        key_columns=columns,
        rows=np.sort(keys.astype(np.uint32)),
        lots=np.empty(0, np.uint64) if roles.lot is None or lots is None else pd.unique(lots),
        horizon=None if times is None else float(np.quantile(times, 0.99, method="lower")),
        latest=None if times is None else float(times.max()),
        has_groups=(lots if roles.lot is None else problem.block_keys) is not None,
    )
