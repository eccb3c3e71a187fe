"""A trial in progress: its folds come back one by one."""

import time
from dataclasses import dataclass, field

import numpy as np

from lotcast.core.arrays import Array, Predictions
from lotcast.metrics.losses import row_losses
from lotcast.training.fitting.jobs import Outcome
from lotcast.training.tuning.proposals import Proposal
from lotcast.training.tuning.trials import Trial


@dataclass(eq=False)
class RunningTrial:
    number: int
    proposal: Proposal
    unsent: list[int]
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    running: int = 0
    started: float = field(default_factory=time.time)

    @property
    def seconds_per_fold(self) -> float:
        done = [outcome.busy_seconds for outcome in self.outcomes.values()]
        return float(np.mean(done)) if done else self.proposal.expected

    def fold_losses(self, truths: list[Array], absolute: bool) -> list[float]:
        """Each fold at its own best round, for as many leading folds as are done."""
        losses: list[float] = []
        while (outcome := self.outcomes.get(len(losses))) is not None:
            predicted = outcome.stages[min(outcome.stages, key=outcome.curve.__getitem__)]
            losses.append(float(row_losses(truths[len(losses)], predicted, absolute).mean()))
        return losses

    def conclude(
        self, state: str, truths: list[Array], absolute: bool, error: str | None = None
    ) -> Trial:
        folds = [self.outcomes[fold] for fold in sorted(self.outcomes)]
        rounds, curve = _common_rounds(folds)
        predicted: Predictions | None = None
        loss = None
        if state == "complete":
            predicted = np.concatenate([_at(fold.stages, rounds) for fold in folds])
            loss = float(row_losses(np.concatenate(truths), predicted, absolute).mean())
        fit_seconds = [f.fit_seconds * (rounds or 1) / (max(f.curve) or rounds or 1) for f in folds]
        return Trial(
            number=self.number,
            config=self.proposal.config,
            start=self.proposal.start,
            state=state,
            predicted=predicted,
            loss=loss,
            fold_losses=self.fold_losses(truths, absolute),
            rounds=rounds,
            curve=curve,
            fit_seconds=float(np.median(fit_seconds or [0])),
            transform_seconds=float(np.median([fold.transform_seconds for fold in folds] or [0])),
            busy_seconds=sum(fold.busy_seconds for fold in folds),
            started=self.started,
            ended=time.time(),
            error=error,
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
