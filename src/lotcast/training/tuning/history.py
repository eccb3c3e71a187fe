"""The finished trials of a search, and the blend of them that steers what is tried next."""

import numpy as np

from lotcast.training.tuning.blending import Blender
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.trials import Journal, Trial

_MOST_FAILURES = 2
#: Tuning ends when the blend has gained less than this over the latter half of its trials.
_LEAST_GAIN = 5e-4
_PATIENCE_TRIALS = 60
#: On fewer rows, choosing among many trials gains this many rows' share of the loss by luck alone.
_FEW_ROWS, _LUCKY_ROWS = 1_500, 8
_PATIENCE_ON_FEW_ROWS = 40


class TrialHistory:
    """Starts with what an interrupted run left in the journal, and adds each new trial to it."""

    def __init__(self, plan: SearchPlan, journal: Journal | None, first_number: int = 0) -> None:
        self.plan, self._journal = plan, journal
        self._truth = np.concatenate(plan.truths)
        self.trials: list[Trial] = []
        #: The current blend, by trial number.
        self.weights: dict[int, float] = {}
        self._blend_losses: list[float] = []
        for trial in journal.read() if journal is not None else []:
            self._record(trial)
        self.resumed = len(self.trials)
        self._numbered = max((trial.number for trial in self.trials), default=first_number - 1)

    def new_number(self) -> int:
        """A number that no trial of this search has had."""
        self._numbered += 1
        return self._numbered

    def add(self, trial: Trial) -> None:
        """Record a finished trial, in the journal too."""
        if self._journal is not None:
            self._journal.add(trial)
        self._record(trial)

    def _record(self, trial: Trial) -> None:
        self.trials.append(trial)
        if trial.state != "complete":
            self._blend_losses += self._blend_losses[-1:]
            return
        # The blend so far and the newcomer are enough to steer by.
        rivals = [
            t
            for t in sorted(self.trials, key=lambda t: t.number)
            if t.state == "complete" and (t is trial or t.start or t.number in self.weights)
        ]
        blender = Blender.of(self._truth, [t.predicted for t in rivals], self.plan.absolute)
        weights = blender.weights()
        self.weights = {t.number: w for t, w in zip(rivals, weights, strict=True) if w}
        self._blend_losses.append(blender.loss(weights))

    @property
    def members(self) -> list[Trial]:
        """The trials in the current blend."""
        return [trial for trial in self.trials if trial.number in self.weights]

    def of(self, learner: str) -> list[Trial]:
        """One learner's trials."""
        return [trial for trial in self.trials if trial.config.learner == learner]

    def weight(self, trials: list[Trial]) -> float:
        """These trials' share of the current blend."""
        return sum(self.weights.get(trial.number, 0) for trial in trials)

    def has_failed(self, learner: str) -> bool:
        """Whether the learner has failed too often to be tried again."""
        return sum(trial.state == "failed" for trial in self.of(learner)) >= _MOST_FAILURES

    def has_stalled(self) -> bool:
        """Whether recent trials have gained no more than luck would."""
        losses, rows = self._blend_losses, float(len(self._truth))
        if self.plan.prepared.data.classes:
            # A rare outcome tells no more than a balanced table with as many of it.
            rows = min(rows, max(4 * (rows - np.bincount(self._truth).max()), 1))
        patience, least_gain = _PATIENCE_TRIALS, _LEAST_GAIN
        if rows < _FEW_ROWS:
            patience, least_gain = _PATIENCE_ON_FEW_ROWS, _LUCKY_ROWS / rows
        back = max(patience, len(losses) // 2)
        return len(losses) > back and losses[-1] >= losses[-back - 1] * (1 - least_gain)
