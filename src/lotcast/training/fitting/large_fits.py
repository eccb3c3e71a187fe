"""The last fits on a large table: one at a time, on all cores, sized to the time left."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from lotcast.learners._in_parts import STEP_SHARE
from lotcast.learners.base import Trees
from lotcast.models.member import Member
from lotcast.training.budget import Budget
from lotcast.training.ensembling.selection import Choice
from lotcast.training.fitting.jobs import EVERY_ROW, Job
from lotcast.training.fitting.pending import PendingEnsemble
from lotcast.training.fitting.sizing import PART_ROWS, Sizing
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.folds import Split, thinned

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


class LargeFits:
    """The shipped fit comes first. Those for the score then get no more rows, rounds or leaves
    than it had, so that the score can only be pessimistic."""

    def __init__(self, choice: Choice, workers: Workers, budget: Budget) -> None:
        self._choice, self._workers, self._budget = choice, workers, budget
        self._prepared = choice.search.prepared
        self._sizings = [Sizing(choice.search, trial, workers.count) for trial in choice.trials]
        self._rows, self._haste, self._took = len(self._prepared.data), 1.0, 0.0
        self._most_rounds: list[int | None] = [None] * len(choice.trials)

    def _seconds_left(self) -> float:
        budget, cells = self._budget, self._prepared.data.features.size
        closing = _CLOSING_SHARE * budget.seconds + _CLOSING_SECONDS_PER_CELL * cells
        return max(budget.left_for_fits - closing, 0)

    def _shares(self) -> list[float]:
        costs = [sizing.seconds(self._rows) for sizing in self._sizings]
        return [cost / sum(costs) for cost in costs]

    def shipped(self) -> PendingEnsemble:
        whole, seconds = self._rows, (1 - _SCORING_SHARE) * self._seconds_left()
        parts = list(zip(self._sizings, self._shares(), strict=True))
        self._rows = min(sizing.affordable_rows(whole, share * seconds) for sizing, share in parts)
        self._haste = max(sizing.haste(self._rows, share * seconds) for sizing, share in parts)
        split, rows = EVERY_ROW, self._prepared.plan.rows
        if self._rows < whole:
            split = thinned(Split("most", rows, rows[:0]), self._rows)
            self._note(f"The budget lets the model learn from {self._rows:,} of {whole:,} rows.")
        started = time.monotonic()
        pending = self._fit(split, self._rows, seconds)
        self._took = time.monotonic() - started
        self._most_rounds = [_rounds_in(fits[0]) for fits in pending.result().members]
        for sizing, done in zip(self._sizings, self._most_rounds, strict=True):
            _, wanted = sizing.fit_for(self._rows, self._haste)
            if done and wanted and done < 0.8 * wanted:
                self._note(f"The budget ended {sizing.trial.label} at {done} of {wanted} rounds.")
        return pending

    def for_scores(self, splits: Sequence[Split]) -> list[tuple[Split, PendingEnsemble]]:
        """Call it after `shipped`. The splits come back with the rows that were learnt from."""
        fits = []
        for position, split in enumerate(splits):
            seconds = self._seconds_left() / (len(splits) - position)
            rows = min(self._rows * seconds / self._took, self._rows)
            if not self._prepared.problem.recipe.final:
                rows = min(rows, _MOST_SCORING_ROWS)
            sample = thinned(split, int(max(rows, min(self._choice.search.fit_rows, self._rows))))
            if not position and len(sample.train) < len(split.train):
                self._choice.search.notes.append(
                    f"The score is that of a fit on {len(sample.train):,} rows, so it may "
                    "understate the model."
                )
            # A little over its share beats being cut short.
            seconds += 0.03 * self._budget.seconds
            fits.append((sample, self._fit(sample, len(sample.train), seconds)))
        return fits

    def _note(self, text: str) -> None:
        self._choice.search.notes.append(f"{text} A larger --budget would give a better one.")

    def _fit(self, split: Split, rows: int, seconds: float) -> PendingEnsemble:
        if self._rows > 2 * PART_ROWS:
            # Only a new process gives back all the memory that earlier fits took.
            self._workers.restart()
        pending = PendingEnsemble(self._choice, self._workers)
        ends, shares = time.monotonic() + seconds, self._shares()
        for index, sizing in enumerate(self._sizings):
            config, rounds = sizing.fit_for(rows, self._haste)
            job = Job(config, split, self._prepared.problem.recipe.seed, True, rounds)
            if rounds and (most := self._most_rounds[index]):
                most = math.ceil(most * STEP_SHARE) if sizing.is_in_parts(self._rows) else most
                job = replace(job, rounds=min(rounds, most))
            own = (ends - time.monotonic()) * shares[index] / sum(shares[index:])
            pending.add(index, replace(job, seconds=own, threads=self._workers.count))
            pending.wait()
        return pending
