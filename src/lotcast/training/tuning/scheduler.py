"""Share the workers and the budget between the learners' studies."""

import math
import time
from collections import Counter
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import replace

from lotcast.core.errors import listing
from lotcast.training.fitting.jobs import WORKER_DIED, Outcome
from lotcast.training.tuning.context import Steps, TuningContext
from lotcast.training.tuning.cost_model import refit_seconds, row_ratios
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.proposals import Proposal, Proposer
from lotcast.training.tuning.running_trial import RunningTrial
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.studies import Study
from lotcast.trees import warm_up

#: Choosing one ensemble, during which the workers wait.
_SELECTION_SECONDS = 0.18
#: More for a second level that is a learner.
_STACKER_SECONDS = 3.0
_GRACE_SECONDS = 0.7
#: Of the search's time: the most for one trial with its refits, for all refits, and for seeds.
_TRIAL_SHARE, _MOST_RESERVED, _SEED_SHARE = 0.28, 0.65, 0.15
_TRIALS_BEFORE_SEEDS = 12
_QUICK_FIT_SECONDS = 0.15
#: Jobs shorter than this wait in a queue, so that no worker waits for this process.
_QUEUED_SECONDS = 0.3


class Scheduler:
    """Keeps every worker busy until only the time for the refits is left."""

    def __init__(self, tuning: TuningContext, plan: SearchPlan) -> None:
        self._tuning, self._plan, self._workers = tuning, plan, tuning.workers
        self._recipe, portfolio = plan.prepared.problem.recipe, plan.prepared.portfolio
        self._history = TrialHistory(plan, tuning.journal)
        self._proposer = Proposer(self._history)
        # With the same seed, a resumed study would propose its first trials again.
        seed = self._recipe.seed + 1_000 * self._history.resumed
        self._studies = {
            name: Study(
                name,
                spec,
                [c.config for c in portfolio.candidates if c.config.learner == name],
                seed,
            )
            for name, spec in portfolio.specs.items()
        }
        for trial in self._history.trials:
            study = self._studies[trial.config.learner]
            study.enqueue(trial.number, trial.config)
            study.report(trial.number, trial.fold_losses)
            study.finish(trial)
        self._open: list[RunningTrial] = []
        self._jobs: dict[Future[Outcome | None], tuple[RunningTrial, int]] = {}
        self._crashes: Counter[tuple[RunningTrial, int]] = Counter()
        self._whole = max(self._core_seconds_left(), 0)

    def steps(self) -> Steps:
        """Run the search."""
        yield from self._tuning.report_resumed(self._history)
        yield from self._fill()
        if self._whole and any(s.boosted for s in self._plan.prepared.portfolio.specs.values()):
            # A machine's first training compiles the scorer, and the search must allow for that.
            warm_up()
        while self._jobs and not self._is_overdue():
            done, _ = wait(self._jobs, timeout=0.2, return_when=FIRST_COMPLETED)
            for future in [future for future in self._jobs if future in done]:
                yield from self._collect(future)
            yield None
            yield from self._fill()
        for trial in list(self._open):
            yield trial.config.learner
            self._end(trial, "pruned")
        if wait(self._jobs, timeout=_GRACE_SECONDS).not_done:
            self._workers.restart()
        result = SearchResult.of(self._history, self._tuning.budget, self._whole > 0)
        tried = {trial.config.learner for trial in result.trials if trial.state != "pruned"}
        untried = [name for name in self._studies if name not in tried]
        if not (untried and self._whole and self._recipe.learners):
            return result
        note = (
            f"The search ended before it had tried {listing(untried)}. "
            "Raise --budget, or the recipe's `max_trials`."
        )
        return replace(result, notes=[*result.notes, note])

    def _core_seconds_left(self) -> float:
        folds = self._plan.prepared.plan
        selections = 1 + len(folds.outer) * folds.is_cross_validated
        seconds = self._tuning.budget.left_for_fits - _SELECTION_SECONDS * selections
        seconds -= _STACKER_SECONDS * (self._recipe.stacker != "pool")
        return seconds * self._workers.count

    def _reserved_seconds(self) -> float:
        """Core seconds set aside to refit the current blend."""
        return min(refit_seconds(self._plan, self._history.members), _MOST_RESERVED * self._whole)

    def _is_overdue(self) -> bool:
        reserved = self._reserved_seconds()
        return bool(self._history.weights) and self._core_seconds_left() < 0.75 * reserved

    def _spare_seconds(self) -> float:
        """Core seconds that neither the refits nor the open trials will need."""
        plan, history = self._plan, self._history
        # A running fit is half done, on average.
        owed = sum((t.unsent + t.running / 2) * t.seconds_per_fold for t in self._open)
        if len(plan.shipped) == 1 and len(history.trials) >= _TRIALS_BEFORE_SEEDS:
            # Further seeds of the shipped members pay better than the last few trials would.
            seeds = refit_seconds(plan, history.members, plan.shipped)
            owed += min(seeds, _SEED_SHARE * self._whole)
        return self._core_seconds_left() - self._reserved_seconds() - owed

    def _has_room(self) -> bool:
        is_quick = all(t.seconds_per_fold < _QUEUED_SECONDS for t, _ in self._jobs.values())
        return len(self._jobs) < self._workers.count * (2 if is_quick else 1)

    def _fill(self) -> Generator[str]:
        """Hand out jobs until every worker has one, or there is nothing left to try."""
        while self._has_room():
            unfinished = [trial for trial in self._open if trial.unsent]
            # A tuned trial runs fold after fold so that it can be pruned, unless a core would idle.
            ready = [t for t in unfinished if not t.running or (t.start and t.outcomes)]
            if not ready and (proposal := self._next_proposal()) is not None:
                yield proposal.learner
                ready = [self._begin(proposal)]
            if (trial := next(iter(ready + unfinished), None)) is None:
                return
            self._submit(trial, trial.sent)
            trial.sent += 1

    def _submit(self, trial: RunningTrial, fold: int) -> None:
        self._jobs[self._workers.submit(trial.job(fold))] = trial, fold

    def _next_proposal(self) -> Proposal | None:
        plan, running = self._plan, [trial.config.learner for trial in self._open]
        is_needed = not self._history.weights and not running
        most = self._recipe.max_trials or math.inf
        if len(self._history.trials) + len(running) >= most and not is_needed:
            return None
        fits = len(plan.folds) + min(1.2 * sum(row_ratios(plan, plan.refits)), 4)
        allowance = min(self._spare_seconds(), _TRIAL_SHARE * self._whole) / fits
        if is_needed:
            allowance = max(allowance, _QUICK_FIT_SECONDS)
        start = self._proposer.next_start(running, allowance, is_needed)
        return start or self._proposer.next_tuned(running, allowance)

    def _begin(self, proposal: Proposal) -> RunningTrial:
        number, study = self._history.new_number(), self._studies[proposal.learner]
        if proposal.start is None:
            config, key = study.propose(number), None
        else:
            config, key = proposal.start.config, proposal.start.key
            study.enqueue(number, config)
        trial = RunningTrial(number, config, key, self._plan, proposal.allowance, proposal.expected)
        self._open.append(trial)
        return trial

    def _collect(self, future: "Future[Outcome | None]") -> Generator[str]:
        """Give one fold's result to its study, which may end the trial."""
        trial, fold = self._jobs.pop(future)
        if trial not in self._open:
            return
        yield trial.config.learner
        try:
            outcome = future.result()
        except BrokenExecutor:
            # One dying worker fails every running job, so each gets another try.
            self._crashes[trial, fold] += 1
            if self._crashes[trial, fold] == 1:
                time.sleep(0.1)
                return self._submit(trial, fold)
            outcome = WORKER_DIED
        assert outcome is not None
        if outcome.error is not None:
            return self._end(trial, "failed", outcome.error)
        study, known = self._studies[trial.config.learner], len(trial.fold_losses())
        trial.outcomes[fold] = outcome
        study.report(trial.number, trial.fold_losses(), known)
        if not (trial.unsent or trial.running):
            self._end(trial, "complete")
        elif trial.start is None and trial.unsent and study.should_prune(trial.number):
            self._end(trial, "pruned")
        return None

    def _end(self, running: RunningTrial, state: str, error: str | None = None) -> None:
        self._open.remove(running)
        trial = running.conclude(state, error)
        self._history.add(trial)
        self._studies[trial.config.learner].finish(trial)
        self._tuning.on_trial(self._plan, trial)
