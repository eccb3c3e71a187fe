"""The trials on one set of rows: what to try next, and what it would cost to keep."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import optuna

from lotcast.arrays import Rows
from lotcast.losses import outcomes
from lotcast.member import Config
from lotcast.training.attempt import Attempt
from lotcast.training.blending import Blender
from lotcast.training.folds import Split
from lotcast.training.intake import Prepared
from lotcast.training.jobs import Job, Outcome
from lotcast.training.studies import Study
from lotcast.training.trials import Journal, Trial

#: The largest part of a search's time that one trial may take, its later refits included.
_TRIAL_SHARE = 0.35
_MOST_RESERVED = 0.65
_QUICK_FIT_SECONDS = 0.15
_FASTEST_LEARNING_RATE = 0.3
#: Tuning ends when the blend has gained less than this over the latter half of its trials.
_LEAST_GAIN = 5e-4
_PATIENCE_TRIALS = 40
_MOST_FAILURES = 2


def typical_fit_seconds(rows: int, features: int, outputs: int) -> float:
    """A guess at the first start's fit, until it has been timed."""
    return (0.02 + rows * (features + 8) * 2.5e-7) * outputs


@dataclass(frozen=True)
class Assignment:
    name: str
    rows: Rows
    folds: list[Split]
    #: Its part of the time of all searches.
    share: float
    #: The rows that its chosen members will be fitted on afterwards.
    refits: list[Split]


class Search:
    def __init__(self, assignment: Assignment, prepared: Prepared, journal: Journal) -> None:
        self.assignment, self.prepared, self._journal = assignment, prepared, journal
        data, recipe, portfolio = prepared.data, prepared.problem.recipe, prepared.portfolio
        self._truths = [data.target[fold.test] for fold in assignment.folds]
        self.truth = np.concatenate(self._truths)
        self.absolute = prepared.problem.metric.name == "mae"
        self.fit_rows = statistics.fmean(len(fold.train) for fold in assignment.folds)
        self._unit_seconds = typical_fit_seconds(int(self.fit_rows), data.width, data.outputs)
        self.trials: list[Trial] = []
        #: The current blend, by trial number.
        self.weights: dict[int, float] = {}
        self.blend_losses: list[float] = []
        self.busy_seconds = 0.0
        #: What the user should know about how the search went.
        self.notes: list[str] = []
        self._open: list[Attempt] = []
        self._reference: list[float] = []

        resumed = journal.read(assignment.name)
        self.resumed = len(resumed)
        self._next_number = max((trial.number + 1 for trial in resumed), default=0)
        done = {trial.start for trial in resumed}
        self._waiting = [start for start in portfolio.candidates if start.key not in done]
        self._studies = {}
        for name, spec in portfolio.specs.items():
            starts = [c.config for c in portfolio.candidates if c.config.learner == name]
            # With the same seed, a resumed study would propose its first trials again.
            self._studies[name] = Study(name, spec, starts, recipe.seed + 1_000 * len(resumed))
        for trial in resumed:
            handle = self._studies[trial.config.learner].enqueue(trial.config)
            self._report(handle, trial.fold_losses)
            self._record(trial, handle)

    @property
    def complete(self) -> list[Trial]:
        return sorted((t for t in self.trials if t.state == "complete"), key=lambda t: t.number)

    def refit_seconds(self, trials: Iterable[Trial], splits: list[Split] | None = None) -> float:
        """Core seconds to fit these trials again, by default on all that the assignment needs."""
        total = 0.0
        views: dict[tuple[str, ...], float] = {}
        ratios = [len(s.train) / self.fit_rows for s in splits or self.assignment.refits]
        for trial in trials:
            spec = self.prepared.portfolio.specs[trial.config.learner]
            # The constant covers building the predictor and sending it back.
            total += sum(0.01 + 1.1 * trial.fit_seconds * ratio**spec.growth for ratio in ratios)
            views[tuple(trial.config.views)] = trial.view_seconds * sum(ratios)
        return total + sum(views.values())

    def reserved_seconds(self, whole: float) -> float:
        """Core seconds set aside to refit the current blend."""
        chosen = [trial for trial in self.trials if self.weights.get(trial.number)]
        return min(self.refit_seconds(chosen), _MOST_RESERVED * max(whole, 0))

    def owed_seconds(self, whole: float) -> float:
        """Core seconds already spoken for: the reserve, and the rest of the open trials."""
        # A running fit is half done, on average.
        folds = [(len(a.unsent) + a.running / 2, a.seconds_per_fold) for a in self._open]
        return self.reserved_seconds(whole) + sum(count * seconds for count, seconds in folds)

    def next_job(self, spare: float, whole: float) -> tuple[Attempt, int, Job] | None:
        """`spare` core seconds are free for a new trial, of the `whole` that this search has."""
        unfinished = [attempt for attempt in self._open if attempt.unsent]
        # A tuned trial runs fold after fold so that it can be pruned, unless a core would idle.
        ready = [a for a in unfinished if not a.running or (a.start and a.outcomes)]
        attempt = (
            next(iter(ready), None) or self._begin(spare, whole) or next(iter(unfinished), None)
        )
        if attempt is None:
            return None
        fold = attempt.unsent.pop(0)
        attempt.running += 1
        seed = self.prepared.problem.recipe.seed + fold
        split = self.assignment.folds[fold]
        return attempt, fold, Job(attempt.config, split, seed, seconds=attempt.allowance)

    def _begin(self, spare: float, whole: float) -> Attempt | None:
        most = self.prepared.problem.recipe.max_trials or math.inf
        if len(self.trials) + len(self._open) >= most and (self.weights or self._open):
            return None
        refits = sum(len(s.train) / self.fit_rows for s in self.assignment.refits)
        fits = len(self.assignment.folds) + min(1.2 * refits, 4)
        allowance = min(spare, _TRIAL_SHARE * whole) / fits
        is_needed = not self.weights and not self._open
        if is_needed:
            allowance = max(allowance, _QUICK_FIT_SECONDS)
        for candidate in list(self._waiting):
            config, expected = candidate.config, candidate.cost * self._unit_seconds
            if self._has_failed(config.learner):
                continue
            if is_needed or expected < 2.5 * allowance:
                self._waiting.remove(candidate)
                config = self._hurried(config, expected / allowance)
                handle = self._studies[config.learner].enqueue(config)
                return self._open_attempt(config, candidate.key, handle, allowance, expected)
        if (learner := self._most_promising(allowance)) is None:
            return None
        handle, config = self._studies[learner].propose()
        expected = self._typical_seconds(learner)
        return self._open_attempt(
            config, None, handle, min(allowance, 4 * expected + 0.1), expected
        )

    def _open_attempt(
        self, config: Config, start: str | None, handle: optuna.Trial, most: float, usual: float
    ) -> Attempt:
        folds = list(range(len(self.assignment.folds)))
        attempt = Attempt(self._next_number, config, start, handle, most, min(usual, most), folds)
        self._next_number += 1
        self._open.append(attempt)
        return attempt

    def _hurried(self, config: Config, factor: float) -> Config:
        """A booster that is short of time takes longer steps, and so still converges."""
        spec = self.prepared.portfolio.specs[config.learner]
        if factor <= 1 or not spec.boosted or not self.prepared.portfolio.tunes:
            return config
        rate = config.params["learning_rate"]
        faster = round(max(rate, min(rate * factor, _FASTEST_LEARNING_RATE)), 4)
        return replace(config, params=config.params | {"learning_rate": faster})

    def _of(self, learner: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.config.learner == learner]

    def _has_failed(self, learner: str) -> bool:
        return sum(trial.state == "failed" for trial in self._of(learner)) >= _MOST_FAILURES

    def _typical_seconds(self, learner: str) -> float:
        done = [t.busy_seconds / len(t.fold_losses) for t in self._of(learner) if t.fold_losses]
        return statistics.median(done) if done else math.inf

    def _most_promising(self, allowance: float) -> str | None:
        """The learner with the most weight in the blend per second of tuning so far."""
        portfolio = self.prepared.portfolio
        if not portfolio.tunes or self._has_stalled():
            return None
        promise = {}
        for learner, spec in portfolio.specs.items():
            usual = self._typical_seconds(learner)
            if not spec.space or usual > allowance or self._has_failed(learner):
                continue
            trials = self._of(learner)
            tuned = [trial for trial in trials if trial.start is None]
            if len(tuned) >= 12 * len(spec.space):
                continue
            weight = sum(self.weights.get(trial.number, 0) for trial in trials)
            planned = 1 + sum(attempt.config.learner == learner for attempt in self._open)
            seconds = sum(trial.busy_seconds + 0.2 for trial in tuned)
            promise[learner] = (weight + 0.02) / (seconds + planned * usual * len(self._truths))
        return max(promise, key=promise.__getitem__, default=None)

    def _has_stalled(self) -> bool:
        losses = self.blend_losses
        back = max(_PATIENCE_TRIALS, len(losses) // 2)
        return len(losses) > back and losses[-1] >= losses[-back - 1] * (1 - _LEAST_GAIN)

    def receive(self, attempt: Attempt, fold: int, outcome: Outcome) -> Trial | None:
        """Take one fold's result, and return the trial if that ends it."""
        attempt.running -= 1
        self.busy_seconds += outcome.busy_seconds
        if attempt not in self._open:
            return None
        if outcome.error is not None:
            return self._end(attempt, "failed", outcome.error)
        known = len(attempt.fold_losses(self._truths, self.absolute))
        attempt.outcomes[fold] = outcome
        self._report(attempt.handle, attempt.fold_losses(self._truths, self.absolute), known)
        if len(attempt.outcomes) == len(self._truths):
            return self._end(attempt, "complete")
        if attempt.start is None and attempt.unsent and attempt.handle.should_prune():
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

    def _end(self, attempt: Attempt, state: str, error: str | None = None) -> Trial:
        self._open.remove(attempt)
        trial = attempt.conclude(state, self._truths, self.absolute, error)
        self._journal.add(self.assignment.name, trial)
        self._record(trial, attempt.handle)
        return trial

    def _record(self, trial: Trial, handle: optuna.Trial) -> None:
        self._studies[trial.config.learner].finish(handle, trial.state, trial.loss)
        self.trials.append(trial)
        if trial.state != "complete":
            self.blend_losses += self.blend_losses[-1:]
            return
        first = self.prepared.portfolio.candidates[0]
        if trial.start == first.key:
            haste = trial.config.params.get("learning_rate", 1) / first.config.params.get(
                "learning_rate", 1
            )
            self._unit_seconds = max(trial.fit_seconds * 1.25 * haste / first.cost, 0.01)
        # The blend so far and the newcomer are enough to steer by.
        rivals = [t for t in self.complete if t is trial or t.start or self.weights.get(t.number)]
        blender = self.blender(rivals)
        weights = blender.weights()
        self.weights = {t.number: w for t, w in zip(rivals, weights, strict=True) if w}
        self.blend_losses.append(blender.loss(weights))

    def blender(self, trials: list[Trial], rows: Rows | slice = slice(None)) -> Blender:
        table = [outcomes(self.truth[rows], t.scores[rows]) for t in trials if t.scores is not None]
        return Blender(np.array(table), bool(self.prepared.data.classes), self.absolute)
