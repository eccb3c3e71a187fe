"""The trials on one set of rows: what to try next, and what it would cost to keep."""

import math
import statistics
from collections.abc import Iterable

import numpy as np
import optuna

from lotcast.core.arrays import Rows
from lotcast.metrics.losses import outcomes
from lotcast.models.member import Config
from lotcast.training.ensembling.blending import Blender
from lotcast.training.fitting.jobs import Job, Outcome
from lotcast.training.ingestion.folds import Split
from lotcast.training.ingestion.steps import Prepared
from lotcast.training.tuning.attempt import RunningTrial
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.proposals import Proposer, Standing
from lotcast.training.tuning.trials import Journal, Trial

#: The largest part of a search's time that one trial may take, its later refits included.
_TRIAL_SHARE = 0.28
_MOST_RESERVED = 0.65
_SEED_SHARE = 0.15
_TRIALS_BEFORE_SEEDS = 12
_QUICK_FIT_SECONDS = 0.15
#: Tuning ends when the blend has gained less than this over the latter half of its trials.
_LEAST_GAIN = 5e-4
_PATIENCE_TRIALS = 60
#: On fewer rows, choosing among many trials gains this many rows' share of the loss by luck alone.
_FEW_ROWS, _LUCKY_ROWS = 1_500, 8
_PATIENCE_ON_FEW_ROWS = 40


class Search:
    def __init__(self, assignment: SearchPlan, prepared: Prepared, journal: Journal) -> None:
        self.assignment, self.prepared, self._journal = assignment, prepared, journal
        self._truths = [prepared.data.target[fold.test] for fold in assignment.folds]
        self.truth = np.concatenate(self._truths)
        self.absolute = prepared.problem.metric.name == "mae"
        self.fit_rows = statistics.fmean(len(fold.train) for fold in assignment.folds)
        self.trials: list[Trial] = []
        #: The current blend, by trial number.
        self.weights: dict[int, float] = {}
        self.blend_losses: list[float] = []
        self.busy_seconds = 0.0
        #: What the user should know about how the search went.
        self.notes: list[str] = []
        self._open: list[RunningTrial] = []
        self._reference: list[float] = []

        resumed = journal.read(assignment.name)
        self.resumed = len(resumed)
        self._next_number = max((trial.number + 1 for trial in resumed), default=0)
        self._proposer = Proposer(prepared, int(self.fit_rows), resumed)
        for trial in resumed:
            handle = self.enqueue(trial.config)
            self._report(handle, trial.fold_losses)
            self._record(trial, handle)

    def enqueue(self, config: Config) -> optuna.Trial:
        return self._proposer.studies[config.learner].enqueue(config)

    def add(self, trial: Trial, handle: optuna.Trial) -> None:
        self._journal.add(self.assignment.name, trial)
        self._record(trial, handle)

    @property
    def complete(self) -> list[Trial]:
        return sorted((t for t in self.trials if t.state == "complete"), key=lambda t: t.number)

    def refit_seconds(self, trials: Iterable[Trial], splits: list[Split] | None = None) -> float:
        """Core seconds to fit these trials again, by default on all that the assignment needs."""
        total = 0.0
        transformers: dict[tuple[str, ...], float] = {}
        ratios = [len(s.train) / self.fit_rows for s in splits or self.assignment.refits]
        for trial in trials:
            spec = self.prepared.portfolio.specs[trial.config.learner]
            # The constant covers building the predictor and sending it back.
            total += sum(0.01 + 1.1 * trial.fit_seconds * ratio**spec.growth for ratio in ratios)
            transformers[tuple(trial.config.transformers)] = trial.transform_seconds * sum(ratios)
        return total + sum(transformers.values())

    def reserved_seconds(self, whole: float) -> float:
        """Core seconds set aside to refit the current blend."""
        chosen = [trial for trial in self.trials if self.weights.get(trial.number)]
        return min(self.refit_seconds(chosen), _MOST_RESERVED * max(whole, 0))

    def _seed_seconds(self, whole: float) -> float:
        """Further seeds of the shipped members pay better than the last few trials would."""
        shipped = [split for split in self.assignment.refits if not len(split.test)]
        if len(shipped) != 1 or len(self.trials) < _TRIALS_BEFORE_SEEDS:
            return 0.0
        chosen = [trial for trial in self.trials if self.weights.get(trial.number)]
        return min(self.refit_seconds(chosen, shipped), _SEED_SHARE * max(whole, 0))

    def owed_seconds(self, whole: float) -> float:
        """Core seconds already spoken for: the reserve, and the rest of the open trials."""
        # A running fit is half done, on average.
        folds = [(len(a.unsent) + a.running / 2, a.seconds_per_fold) for a in self._open]
        reserve = self.reserved_seconds(whole) + self._seed_seconds(whole)
        return reserve + sum(count * seconds for count, seconds in folds)

    def next_job(self, spare: float, whole: float) -> tuple[RunningTrial, int, Job] | None:
        """`spare` core seconds are free for a new trial, of the `whole` that this search has."""
        unfinished = [attempt for attempt in self._open if attempt.unsent]
        # A tuned trial runs fold after fold so that it can be pruned, unless a core would idle.
        ready = [a for a in unfinished if not a.running or (a.proposal.start and a.outcomes)]
        attempt = (
            next(iter(ready), None) or self._begin(spare, whole) or next(iter(unfinished), None)
        )
        if attempt is None:
            return None
        fold = attempt.unsent.pop(0)
        attempt.running += 1
        seed = self.prepared.problem.recipe.seed + fold
        split = self.assignment.folds[fold]
        return (
            attempt,
            fold,
            Job(attempt.proposal.config, split, seed, seconds=attempt.proposal.allowance),
        )

    def _begin(self, spare: float, whole: float) -> RunningTrial | None:
        is_needed = not self.weights and not self._open
        most = self.prepared.problem.recipe.max_trials or math.inf
        if len(self.trials) + len(self._open) >= most and not is_needed:
            return None
        refits = sum(len(s.train) / self.fit_rows for s in self.assignment.refits)
        folds = len(self.assignment.folds)
        allowance = min(spare, _TRIAL_SHARE * whole) / (folds + min(1.2 * refits, 4))
        if is_needed:
            allowance = max(allowance, _QUICK_FIT_SECONDS)
        standing = Standing(
            self.trials, self.weights, [a.proposal.config.learner for a in self._open]
        )
        proposal = self._proposer.next_start(standing, allowance, is_needed)
        if proposal is None and not self._has_stalled():
            proposal = self._proposer.next_tuned(standing, allowance, folds)
        if proposal is None:
            return None
        self._open.append(RunningTrial(self._next_number, proposal, list(range(folds))))
        self._next_number += 1
        return self._open[-1]

    def _has_stalled(self) -> bool:
        losses, rows = self.blend_losses, float(len(self.truth))
        if self.prepared.data.classes:
            # A rare outcome tells no more than a balanced table with as many of it.
            rows = min(rows, max(4 * (rows - np.bincount(self.truth).max()), 1))
        patience, least_gain = _PATIENCE_TRIALS, _LEAST_GAIN
        if rows < _FEW_ROWS:
            patience, least_gain = _PATIENCE_ON_FEW_ROWS, _LUCKY_ROWS / rows
        back = max(patience, len(losses) // 2)
        return len(losses) > back and losses[-1] >= losses[-back - 1] * (1 - least_gain)

    def receive(self, attempt: RunningTrial, fold: int, outcome: Outcome) -> Trial | None:
        """Take one fold's result, and return the trial if that ends it."""
        attempt.running -= 1
        self.busy_seconds += outcome.busy_seconds
        if attempt not in self._open:
            return None
        if outcome.error is not None:
            return self._end(attempt, "failed", outcome.error)
        known = len(attempt.fold_losses(self._truths, self.absolute))
        attempt.outcomes[fold] = outcome
        self._report(
            attempt.proposal.handle, attempt.fold_losses(self._truths, self.absolute), known
        )
        if len(attempt.outcomes) == len(self._truths):
            return self._end(attempt, "complete")
        if (
            attempt.proposal.start is None
            and attempt.unsent
            and attempt.proposal.handle.should_prune()
        ):
            return self._end(attempt, "pruned")
        return None

    def abandon(self) -> list[Trial]:
        """End the open trials, for want of time."""
        return [self._end(attempt, "pruned") for attempt in list(self._open)]

    def _report(self, handle: optuna.Trial, losses: list[float], known: int = 0) -> None:
        # Relative to the first result in each fold, since some folds are harder than others.
        self._reference += losses[len(self._reference) :]
        for step in range(known, len(losses)):
            reference = sum(self._reference[: step + 1])
            handle.report(sum(losses[: step + 1]) / reference if reference else 1.0, step)

    def _end(self, attempt: RunningTrial, state: str, error: str | None = None) -> Trial:
        self._open.remove(attempt)
        trial = attempt.conclude(state, self._truths, self.absolute, error)
        self.add(trial, attempt.proposal.handle)
        return trial

    def _record(self, trial: Trial, handle: optuna.Trial) -> None:
        self._proposer.studies[trial.config.learner].finish(handle, trial.state, trial.loss)
        self.trials.append(trial)
        if trial.state != "complete":
            self.blend_losses += self.blend_losses[-1:]
            return
        # The blend so far and the newcomer are enough to steer by.
        rivals = [t for t in self.complete if t is trial or t.start or self.weights.get(t.number)]
        blender = self.blender(rivals)
        weights = blender.weights()
        self.weights = {t.number: w for t, w in zip(rivals, weights, strict=True) if w}
        self.blend_losses.append(blender.loss(weights))

    def blender(self, trials: list[Trial], rows: Rows | slice = slice(None)) -> Blender:
        table = [
            outcomes(self.truth[rows], t.predicted[rows]) for t in trials if t.predicted is not None
        ]
        return Blender(np.array(table), bool(self.prepared.data.classes), self.absolute)
