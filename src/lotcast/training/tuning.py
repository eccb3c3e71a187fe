"""Share the workers and the budget between the searches of one training."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import replace

import numpy as np

from lotcast.arrays import Rows
from lotcast.errors import UserError
from lotcast.training.attempt import Attempt
from lotcast.training.budget import Budget
from lotcast.training.folds import Split
from lotcast.training.intake import Prepared
from lotcast.training.jobs import Job, Outcome
from lotcast.training.search import Assignment, Search, typical_fit_seconds
from lotcast.training.trials import Journal, Trial
from lotcast.training.workers import Workers

MAIN = "main"
_FOLDS = 5
#: Outer folds repeat the whole procedure, with this share of the time each and fewer folds.
_OUTER_SHARE = 0.055
_OUTER_FOLDS = 3
_VALIDATION_ROWS_PER_SECOND = 200
#: Choosing the ensemble of each search, during which the workers wait.
_SELECTION_SECONDS = 0.15
_GRACE_SECONDS = 0.7
#: A table is sampled until the budget has room for this many fits of the first start.
_FEWEST_FITS = 25


def plan_searches(prepared: Prepared, budget: Budget, cores: int) -> list[Assignment]:
    """The last search chooses the shipped model. None of them sees its own outer test rows."""
    plan, data, recipe = prepared.plan, prepared.data, prepared.problem.recipe
    affordable = budget.seconds * cores / _FEWEST_FITS
    most_rows = len(data) * affordable / typical_fit_seconds(len(data), data.width, data.outputs)
    most_rows = max(int(most_rows), 5_000)

    def assign(name: str, rows: Rows, share: float, folds: int, refits: list[Split]) -> Assignment:
        used = folds = recipe.folds or folds
        if recipe.folds is None and recipe.refit == "all":
            enough = max(_VALIDATION_ROWS_PER_SECOND * budget.seconds, 3_000)
            used = int(np.clip(round(enough * folds / len(rows)), 1, folds))
        splits = plan.inner(rows, name, folds, used, recipe.seed)
        if recipe.refit == "folds":
            refits = [
                replace(part, name=f"{refit.name}/{part.name}", test=refit.test)
                for refit in refits
                for part in plan.inner(refit.train, "part", folds, folds, recipe.seed)
            ]
        return Assignment(name, rows, [_thinned(s, most_rows) for s in splits], share, refits)

    everything = Split("all", plan.rows, plan.rows[:0])
    if len(plan.outer) == 1:
        return [assign(MAIN, plan.outer[0].train, 1.0, _FOLDS, [plan.outer[0], everything])]
    outer = [
        assign(f"{s.name}.search", s.train, _OUTER_SHARE, _OUTER_FOLDS, [s]) for s in plan.outer
    ]
    return [*outer, assign(MAIN, plan.rows, 1 - _OUTER_SHARE * len(outer), _FOLDS, [everything])]


def _thinned(split: Split, most: int) -> Split:
    if len(split.train) <= most:
        return split
    return replace(split, train=np.sort(np.random.default_rng(0).choice(split.train, most, False)))


class Tuner:
    """Keeps every worker busy until only the time for the refits is left."""

    def __init__(
        self,
        prepared: Prepared,
        workers: Workers,
        budget: Budget,
        journal: Journal,
        on_trial: Callable[[Search, Trial], None],
        walk: Sequence[Split] = (),
    ) -> None:
        """Time is kept for fitting the first search's choice on the gate's `walk` as well."""
        assignments = plan_searches(prepared, budget, workers.count)
        assignments[0] = replace(assignments[0], refits=[*assignments[0].refits, *walk])
        self.searches = [Search(assignment, prepared, journal) for assignment in assignments]
        self._workers, self._budget, self._on_trial = workers, budget, on_trial
        self._running: dict[Future[Outcome | None], tuple[Search, Attempt, int, Job]] = {}
        self._crashes: Counter[tuple[Attempt, int]] = Counter()
        workers.share(prepared.data)
        self._whole = self._core_seconds_left()

    def run(self) -> list[Search]:
        while self._fill() and not self._is_overdue():
            done, _ = wait(self._running, timeout=0.2, return_when=FIRST_COMPLETED)
            for future in done:
                self._collect(future)
        for search in self.searches:
            for trial in search.abandon():
                self._on_trial(search, trial)
        if wait(self._running, timeout=_GRACE_SECONDS).not_done:
            self._workers.restart()
        for search in self.searches:
            if not search.complete:
                errors = dict.fromkeys(f"{t.config.learner}: {t.error}" for t in search.trials)
                raise UserError(
                    f"Every learner failed. {' '.join(errors)} "
                    "Check the recipe's `configs`, or choose other --learners."
                )
        self.searches[-1].notes += self._notes()
        return self.searches

    def _notes(self) -> list[str]:
        errors = {t.config.learner: t.error for t in self.searches[-1].trials if t.error}
        notes = [
            f"The learner {name} failed, and the rest went on: {e}" for name, e in errors.items()
        ]
        if self._whole <= 0:
            notes.append(
                f"The budget of {self._budget.seconds:g} s is too small for start-up, so this is "
                "one quick model. Give --budget 30 or more for a tuned one."
            )
        return notes

    def _core_seconds_left(self) -> float:
        seconds = self._budget.left_for_fits - _SELECTION_SECONDS * len(self.searches)
        return seconds * self._workers.count

    def _is_overdue(self) -> bool:
        if not all(search.weights for search in self.searches):
            return False
        reserved = sum(s.reserved_seconds(s.assignment.share * self._whole) for s in self.searches)
        return self._core_seconds_left() < 0.75 * reserved

    def _fill(self) -> bool:
        """Hand out jobs, and say whether any is running."""
        # Short jobs wait in a queue, so that no worker waits for this process.
        is_quick = all(attempt.seconds_per_fold < 0.3 for _, attempt, *_ in self._running.values())
        while len(self._running) < self._workers.count * (2 if is_quick else 1):
            owed = {s: s.owed_seconds(s.assignment.share * self._whole) for s in self.searches}
            spare = self._core_seconds_left() - sum(owed.values())
            for search in sorted(
                owed, key=lambda s: (s.busy_seconds + owed[s]) / s.assignment.share
            ):
                whole = search.assignment.share * self._whole
                own = spare
                if search is not self.searches[-1]:
                    own = min(spare, whole - search.busy_seconds - owed[search])
                if (work := search.next_job(own, whole)) is not None:
                    self._running[self._workers.submit(work[2])] = (search, *work)
                    is_quick = is_quick and work[0].seconds_per_fold < 0.3
                    break
            else:
                break
        return bool(self._running)

    def _collect(self, future: "Future[Outcome | None]") -> None:
        search, attempt, fold, job = work = self._running.pop(future)
        try:
            outcome = future.result()
        except BrokenExecutor:
            # One dying worker fails every running job, so each gets another try.
            self._crashes[attempt, fold] += 1
            if self._crashes[attempt, fold] == 1:
                time.sleep(0.1)
                self._running[self._workers.submit(job)] = work
                return
            outcome = Outcome(error="the worker process died, perhaps for want of memory")
        assert outcome is not None
        if (trial := search.receive(attempt, fold, outcome)) is not None:
            self._on_trial(search, trial)
