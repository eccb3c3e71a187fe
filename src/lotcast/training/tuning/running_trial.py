"""A trial in progress: its folds come back one by one."""

import time
from dataclasses import dataclass, field

import numpy as np

from lotcast.core.arrays import Predictions
from lotcast.metrics.losses import row_losses
from lotcast.models.member import Config
from lotcast.training.fitting.jobs import Job, Outcome
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.trials import Trial


@dataclass(eq=False)
class RunningTrial:
    """A trial that has folds still to send to the workers, or to get back."""

    number: int
    config: Config
    #: The portfolio's key, or None if Optuna proposed it.
    start: str | None
    plan: SearchPlan
    #: The most seconds that one fit may take, and what it is expected to.
    allowance: float
    expected: float
    sent: int = 0
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    started: float = field(default_factory=time.time)

    @property
    def unsent(self) -> int:
        """How many folds have yet to go to a worker."""
        return len(self.plan.folds) - self.sent

    @property
    def running(self) -> int:
        """How many folds are with the workers."""
        return self.sent - len(self.outcomes)

    @property
    def seconds_per_fold(self) -> float:
        """As measured, or else as expected."""
        done = [outcome.busy_seconds for outcome in self.outcomes.values()]
        return float(np.mean(done)) if done else self.expected

    def job(self, fold: int) -> Job:
        """The fit of one fold."""
        seed = self.plan.prepared.problem.recipe.seed + fold
        return Job(self.config, self.plan.folds[fold], seed, seconds=self.allowance)

    def fold_losses(self) -> list[float]:
        """Each fold at its own best round, for as many leading folds as are done."""
        losses: list[float] = []
        while (outcome := self.outcomes.get(len(losses))) is not None:
            predicted = outcome.stages[min(outcome.stages, key=outcome.curve.__getitem__)]
            truth = self.plan.truths[len(losses)]
            losses.append(float(row_losses(truth, predicted, self.plan.absolute).mean()))
        return losses

    def conclude(self, state: str, error: str | None = None) -> Trial:
        """The finished trial, with what its folds have given so far."""
        truths, absolute = self.plan.truths, self.plan.absolute
        folds = [self.outcomes[fold] for fold in sorted(self.outcomes)]
        rounds, curve = _common_rounds(folds)
        predicted: Predictions | None = None
        loss, factor = None, 1.0
        if state == "complete":
            predicted = np.concatenate([_at(fold.stages, rounds) for fold in folds])
            truth = np.concatenate(truths)
            if self.config.takes_logarithm and not absolute and predicted.sum() > 0:
                # The mean logarithm gives too low a mean, which would bias every lot's.
                factor = float(truth.sum() / predicted.sum())
                predicted = factor * predicted
            loss = float(row_losses(truth, predicted, absolute).mean())
        fit_seconds = [f.fit_seconds * (rounds or 1) / (max(f.curve) or rounds or 1) for f in folds]
        return Trial(
            number=self.number,
            config=self.config,
            start=self.start,
            state=state,
            predicted=predicted,
            loss=loss,
            fold_losses=self.fold_losses(),
            rounds=rounds,
            curve=curve,
            fit_seconds=float(np.median(fit_seconds or [0])),
            transform_seconds=float(np.median([fold.transform_seconds for fold in folds] or [0])),
            busy_seconds=sum(fold.busy_seconds for fold in folds),
            started=self.started,
            ended=time.time(),
            error=error,
            factor=factor,
        )


def _at(stages: dict[int, Predictions], rounds: int) -> Predictions:
    return stages[_reached(stages, rounds)]


def _reached(stages: dict[int, Predictions], rounds: int) -> int:
    return max((stage for stage in stages if stage <= rounds), default=min(stages))


def _common_rounds(folds: list[Outcome]) -> tuple[int, list[list[float]]]:
    """One round count for all folds. Each fold's own best would flatter the predictions."""
    if not folds:
        return 0, []
    choices = sorted({rounds for fold in folds for rounds in fold.stages})
    best = min(choices, key=lambda r: sum(f.curve[_reached(f.stages, r)] for f in folds))
    shared = sorted(set.intersection(*(set(fold.curve) for fold in folds)))
    return best, [[r, float(np.mean([fold.curve[r] for fold in folds]))] for r in shared]
