"""Find out whether two versions can be compared at all, and on which held-out rows."""

from dataclasses import replace

import numpy as np

from lotcast.core.arrays import Array
from lotcast.core.errors import listing
from lotcast.metrics.held_out import HeldOut
from lotcast.tables import match_columns, text_key
from lotcast.training.gate.pairs import FEWEST_ROWS, Comparison, Pair
from lotcast.training.gate.record import Record, TrainingManifest

#: A table smaller than this share of the champion's, with few new rows, is a part of it.
_LEAST_SIZE = 0.75
_MOST_RELABELLED = 0.5


def mismatch(ours: TrainingManifest, theirs: TrainingManifest) -> str | None:
    """Why the two versions' scores would not mean the same."""
    target, former = ours.target, theirs.target
    if text_key(target.name) != text_key(former.name):
        return f"The target changed from {former.name!r} to {target.name!r}."
    if target.task != former.task:
        return f"The task changed from {former.task} to {target.task}."
    if list(map(text_key, target.classes)) != list(map(text_key, former.classes)):
        return f"The classes changed from {listing(former.classes)} to {listing(target.classes)}."
    if ours.metric != theirs.metric:
        return f"The metric changed from {theirs.metric} to {ours.metric}."
    if ours.metric == "f1" and target.positive != former.positive:
        return "The metric changed: f1 now refers to another class."
    for role, column, before in (("lot", ours.lot, theirs.lot), ("time", ours.time, theirs.time)):
        if before is not None and text_key(column) != text_key(before):
            return (
                f"The champion was scored with {before!r} as the {role} and this version was "
                "not, which flatters it."
            )
    if ours.ends_before(theirs):
        return "Its data ends before the champion's does."
    return None


def new_inputs(ours: TrainingManifest, theirs: TrainingManifest) -> str | None:
    """Why the version cannot replace the champion for callers, if it reads further columns."""
    known = set(match_columns(ours.inputs, theirs.inputs).values())
    if added := [name for name in ours.inputs if name not in known]:
        return (
            f"It needs {listing(added)}, which the champion did not, so callers may lack that "
            "input. List it under --ignore, or promote with --force."
        )
    return None


def same_labels(ours: Array, theirs: Array) -> Array:
    """Per row, whether two tables give it the same label, but for rounding."""
    return np.isclose(ours, theirs, rtol=1e-6, atol=0)


def compare_held_out(
    ours: TrainingManifest,
    held_out: HeldOut,
    champion: Record,
    keys: tuple[Array, Array],
    new_rows: int,
    fresh: Pair,
) -> Comparison:
    """Add the rows that both held out to the `fresh` ones. `keys` name each side's rows."""
    _, here, there = np.intersect1d(*keys, return_indices=True)
    mine, other = held_out.take(here), champion.held_out.take(there)
    # Where the label changed, either may be the wrong one, and each version would win on its own.
    agrees = same_labels(mine.predictions.truth, other.predictions.truth)
    relabelled = np.count_nonzero(~agrees)
    if relabelled > max(_MOST_RELABELLED * len(agrees), FEWEST_ROWS / 2):
        why = (
            f"{relabelled / len(agrees):.0%} of the rows it shares with the champion now have "
            f"another {ours.target.name!r}, which amounts to a changed target."
        )
        return replace(Comparison.impossible(held_out, why), data_problem=why)
    shared = Pair(mine.predictions, other.predictions, other.baseline, mine.units)
    newer = bool(new_rows or relabelled)
    comparison = Comparison(shared.take(np.flatnonzero(agrees)), fresh, newer)
    if caveat := _why_only_fresh(ours, champion.manifest, new_rows):
        return replace(comparison, shared=Pair.none_of(held_out), caveat=caveat)
    return comparison


def _why_only_fresh(ours: TrainingManifest, theirs: TrainingManifest, new_rows: int) -> str | None:
    if theirs.has_groups and not ours.has_groups and ours.lot is None:
        return "The champion's held-out rows were split more strictly, so only newer rows count."
    if len({(side.lot is None, side.time is None, side.has_groups) for side in (ours, theirs)}) > 1:
        return "The champion's held-out rows were split less strictly, so only newer rows count."
    size = len(ours.rows)
    if not ours.windowed and size < _LEAST_SIZE * len(theirs.rows) and new_rows < size / 2:
        return (
            "It learnt from only a part of the champion's rows and may be worse on the rest, "
            "so only newer rows count."
        )
    return None


def compare_records(challenger: Record, champion: Record, came_later: bool) -> Comparison:
    """For two versions that did not meet in training. `came_later` is about their tables."""
    ours, theirs, held_out = challenger.manifest, champion.manifest, challenger.held_out
    if why := mismatch(ours, theirs):
        return Comparison.impossible(held_out, why)
    if ours.digest == theirs.digest:
        keys, new_rows = (held_out.keys, champion.held_out.keys), 0
    elif ours.key_columns == theirs.key_columns:
        keys = challenger.fingerprints, champion.fingerprints
        new_rows = int((~theirs.saw(ours.rows)).sum())
    else:
        why = "It was trained beside another champion, on other rows and columns than this one."
        return Comparison.impossible(held_out, why)
    comparison = compare_held_out(ours, held_out, champion, keys, new_rows, Pair.none_of(held_out))
    # The faulty rows are still in its table, whoever is the champion now.
    fault = challenger.comparison.data_problem if challenger.comparison else None
    if fault and ours.digest != theirs.digest:
        return replace(Comparison.impossible(held_out, fault), data_problem=fault)
    # In time order, what newer rows are worth shows only by walking forward over them.
    return replace(comparison, newer=comparison.newer and came_later and ours.time is None)
