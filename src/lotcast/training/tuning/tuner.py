"""Share the workers and the budget between the searches of one training."""

import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import replace

from lotcast.core.errors import listing
from lotcast.training.ensembling import correction
from lotcast.training.fitting.jobs import WORKER_DIED, Job, Outcome
from lotcast.training.tuning.attempt import RunningTrial
from lotcast.training.tuning.brief import Brief, require_a_result, shortfall_notes
from lotcast.training.tuning.planning import plan_searches
from lotcast.training.tuning.search import Search
from lotcast.trees import warm_up

#: Choosing the ensemble of each search, during which the workers wait.
_SELECTION_SECONDS = 0.18
#: More for a second level that is a learner.
_STACKER_SECONDS = 3.0
_GRACE_SECONDS = 0.7


class Tuner:
    """Keeps every worker busy until only the time for the refits is left."""

    def __init__(self, brief: Brief) -> None:
        prepared, workers, budget = brief.prepared, brief.workers, brief.budget
        assignments = plan_searches(prepared, budget, workers.count)
        assignments[0] = replace(assignments[0], refits=[*assignments[0].refits, *brief.walk])
        self.searches = [Search(assignment, prepared, brief.journal) for assignment in assignments]
        self._workers, self._budget, self._on_trial = workers, budget, brief.on_trial
        self._running: dict[Future[Outcome | None], tuple[Search, RunningTrial, int, Job]] = {}
        self._crashes: Counter[tuple[RunningTrial, int]] = Counter()
        workers.share(prepared.data)
        self._whole = self._core_seconds_left()

    def run(self) -> list[Search]:
        if self._fill() and self._whole > 0:
            # A machine's first training compiles the scorer, and the search must allow for that.
            warm_up()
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
            require_a_result(search)
        self.searches[-1].notes += self._notes()
        return self.searches

    def _notes(self) -> list[str]:
        notes = shortfall_notes(self.searches[-1], self._budget, self._whole > 0)
        prepared = self.searches[-1].prepared
        tried = {t.config.learner for t in self.searches[-1].trials if t.state != "pruned"}
        untried = [name for name in prepared.portfolio.specs if name not in tried]
        if untried and self._whole > 0 and prepared.problem.recipe.learners:
            notes.append(
                f"The search ended before it had tried {listing(untried)}. "
                "Raise --budget, or the recipe's `max_trials`."
            )
        return notes

    def _core_seconds_left(self) -> float:
        seconds = self._budget.left_for_fits - _SELECTION_SECONDS * len(self.searches)
        seconds -= correction.SECONDS * correction.may_correct(self.searches[-1])
        if self.searches[-1].prepared.problem.recipe.stacker != "pool":
            seconds -= _STACKER_SECONDS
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
            outcome = WORKER_DIED
        assert outcome is not None
        if (trial := search.receive(attempt, fold, outcome)) is not None:
            self._on_trial(search, trial)
