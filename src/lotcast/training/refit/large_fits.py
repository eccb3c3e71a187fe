"""The last fits on a large table: one at a time, on all cores, sized to the time left.

The shipped fit comes first. Those for the score then get no more rows, rounds or leaves than it
had, so that the score can only be pessimistic.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lotcast.learners._in_parts import STEP_SHARE
from lotcast.learners.base import Trees
from lotcast.models.member import Member
from lotcast.training.context import RunContext
from lotcast.training.ensembling.selection import Choice
from lotcast.training.fitting.jobs import EVERY_ROW, Job
from lotcast.training.ingestion.folds import Split, thinned
from lotcast.training.refit.pending import PendingEnsemble, Refit
from lotcast.training.tuning.sizing import PART_ROWS, Sizing

#: Of the time for these fits, what the ones for the score get at least.
_SCORING_SHARE = 0.14
#: More rows than these would hardly move the score.
_MOST_SCORING_ROWS = 2 * PART_ROWS
#: For drivers, intervals and the gate, which follow these fits instead of running beside them.
_CLOSING_SHARE, _CLOSING_SECONDS_PER_CELL = 0.03, 1e-8


def _rounds_in(member: Member) -> int | None:
    if not isinstance(member.predictor, Trees):
        return None
    forest = member.predictor.forest
    return int(len(forest.tree_outputs) * forest.leaves.shape[1] // len(forest.bias))


@dataclass(frozen=True)
class LargeRefit(Refit):
    """The shipped ensemble of a large table, and the size that its fit had."""

    rows: int
    #: How many times too slow the fit would have been at the tuned learning rate.
    haste: float
    seconds: float


def _seconds_left(choice: Choice, context: RunContext) -> float:
    prepared = choice.validation.plan.prepared
    budget, cells = context.budget(prepared.problem), prepared.data.features.size
    closing = _CLOSING_SHARE * budget.seconds + _CLOSING_SECONDS_PER_CELL * cells
    return max(budget.left_for_fits - closing, 0)


def _sizings(choice: Choice, context: RunContext, rows: int) -> list[tuple[Sizing, float]]:
    """Per member, how it grows and its share of the time."""
    sizings = [Sizing(choice.validation.plan, t, context.workers.count) for t in choice.trials]
    costs = [sizing.seconds(rows) for sizing in sizings]
    return [(sizing, cost / sum(costs)) for sizing, cost in zip(sizings, costs, strict=True)]


def fit_shipped(choice: Choice, context: RunContext) -> LargeRefit:
    """Fit on as many rows and rounds as the time allows."""
    folds, notes = choice.validation.plan.prepared.plan, []
    whole, seconds = len(folds.rows), (1 - _SCORING_SHARE) * _seconds_left(choice, context)
    sizings = _sizings(choice, context, whole)
    rows = min(sizing.affordable_rows(whole, share * seconds) for sizing, share in sizings)
    haste = max(sizing.haste(rows, share * seconds) for sizing, share in sizings)
    split = EVERY_ROW
    if rows < whole:
        split = thinned(replace(folds.everything, name="most"), rows)
        notes.append(f"The budget lets the model learn from {rows:,} of {whole:,} rows.")
    started = time.monotonic()
    fitted = _fit(choice, context, split, seconds, rows, haste)
    for (sizing, _), fits in zip(sizings, fitted.ensemble.members, strict=False):
        done, (_, wanted) = _rounds_in(fits[0]), sizing.fit_for(rows, haste)
        if done and wanted and done < 0.8 * wanted:
            notes.append(f"The budget ended {sizing.trial.label} at {done} of {wanted} rounds.")
    notes = fitted.notes + [f"{note} A larger --budget would give a better one." for note in notes]
    return LargeRefit(fitted.ensemble, choice, notes, rows, haste, time.monotonic() - started)


def fit_for_scores(
    choice: Choice, context: RunContext, shipped: LargeRefit, splits: Sequence[Split]
) -> list[tuple[Split, Refit]]:
    """The splits come back with the rows that were learnt from."""
    plan, fits = choice.validation.plan, []
    for position, split in enumerate(splits):
        seconds = _seconds_left(choice, context) / (len(splits) - position)
        rows = shipped.rows * min(seconds / shipped.seconds, 1)
        if not plan.prepared.problem.recipe.final:
            rows = min(rows, _MOST_SCORING_ROWS)
        sample = thinned(split, int(max(rows, min(plan.fit_rows, shipped.rows))))
        # A little over its share beats being cut short.
        seconds += 0.03 * plan.prepared.problem.budget_seconds
        fitted = _fit(choice, context, sample, seconds, shipped.rows, shipped.haste, shipped)
        if not position and len(sample.train) < len(split.train):
            note = (
                f"The score is that of a fit on {len(sample.train):,} rows, so it may "
                "understate the model."
            )
            fitted = replace(fitted, notes=[*fitted.notes, note])
        fits.append((sample, fitted))
    return fits


def _fit(
    choice: Choice,
    context: RunContext,
    split: Split,
    seconds: float,
    shipped_rows: int,
    haste: float,
    shipped: Refit | None = None,
) -> Refit:
    workers, sizings = context.workers, _sizings(choice, context, shipped_rows)
    if shipped_rows > 2 * PART_ROWS:
        # Only a new process gives back all the memory that earlier fits took.
        workers.restart()
    pending, ends = PendingEnsemble(choice, workers), time.monotonic() + seconds
    most_rounds = [_rounds_in(fits[0]) for fits in shipped.ensemble.members] if shipped else []
    for index, (sizing, share) in enumerate(sizings):
        config, rounds = sizing.fit_for(len(split.train) or shipped_rows, haste)
        if rounds and len(most_rounds) == len(sizings) and (most := most_rounds[index]):
            most = math.ceil(most * STEP_SHARE) if sizing.is_in_parts(shipped_rows) else most
            rounds = min(rounds, most)
        own = (ends - time.monotonic()) * share / sum(share for _, share in sizings[index:])
        seed = sizing.plan.prepared.problem.recipe.seed
        pending.add(index, Job(config, split, seed, True, rounds, own, threads=workers.count))
        pending.wait()
    return pending.result()
