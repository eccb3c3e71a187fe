"""What a search tries next: the most promising start, and then Optuna's proposals."""

import statistics
from dataclasses import dataclass, replace

from lotcast.models.member import Config
from lotcast.training.portfolio import Candidate
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.planning import typical_fit_seconds
from lotcast.transformers import PLAIN_TRANSFORMERS

FASTEST_LEARNING_RATE = 0.25
_TRIALS_PER_DIMENSION = 12
#: How many places a start moves back if its learner, or a transformer of it, has earned no weight.
_LEARNER_SETBACK = 10
_TRANSFORMER_SETBACK = 4
_UNTRIED_LEAD = 2


@dataclass(frozen=True)
class Proposal:
    """A trial to begin."""

    learner: str
    #: The most seconds that one fit may take, and what it is expected to.
    allowance: float
    expected: float
    #: A start from the portfolio. Without one, the learner's study chooses the configuration.
    start: Candidate | None = None


class Proposer:
    """Chooses whose trial comes next. `running` lists the learner of each open trial."""

    def __init__(self, history: TrialHistory) -> None:
        prepared = history.plan.prepared
        self._history, self._portfolio = history, prepared.portfolio
        self._named = bool(prepared.problem.recipe.learners)
        self._outputs = prepared.data.outputs
        self._plain_seconds = typical_fit_seconds(
            int(history.plan.fit_rows), prepared.data.width, 1
        )
        done = {trial.start for trial in history.trials}
        self._waiting = [
            item for item in enumerate(self._portfolio.candidates) if item[1].key not in done
        ]

    def next_start(self, running: list[str], allowance: float, is_needed: bool) -> Proposal | None:
        """The most promising start that fits the allowance, or any if one `is_needed`."""
        if self._portfolio.tunes:
            self._waiting.sort(key=lambda item: item[0] + self._setback(item[1].config, running))
        booster_seconds = self._booster_seconds()
        for index, (_, start) in enumerate(self._waiting):
            learner = start.config.learner
            is_boosted = self._portfolio.specs[learner].boosted
            expected = start.cost * (booster_seconds if is_boosted else self._plain_seconds)
            # A booster can hurry, which the others cannot.
            fits = expected < allowance * (4 if is_boosted else 1.5)
            if (is_needed or fits) and not self._history.has_failed(learner):
                del self._waiting[index]
                if is_boosted and self._portfolio.tunes:
                    start = replace(start, config=hurried(start.config, expected / allowance))
                return Proposal(learner, allowance, min(expected, allowance), start)
        return None

    def _setback(self, config: Config, running: list[str]) -> float:
        """Places back in the order of starts, or forward if its parts have earned weight."""
        history = self._history
        if not history.of(config.learner) and config.learner not in running:
            # Learners that the user named all get a turn before any gets a second.
            return -_UNTRIED_LEAD * (1 + 100 * self._named)
        # What fails on the target says nothing about its logarithm.
        alike = [t for t in history.trials if t.config.takes_logarithm == config.takes_logarithm]
        records = [(_LEARNER_SETBACK, [t for t in alike if t.config.learner == config.learner])] + [
            (_TRANSFORMER_SETBACK, [t for t in alike if name in t.config.transformers])
            for name in set(config.transformers) - PLAIN_TRANSFORMERS
        ]
        return sum(places * (-history.weight(trials) or 1) for places, trials in records if trials)

    def _booster_seconds(self) -> float:
        """Boosters need more rounds on some tables than on others. The first one shows it."""
        first: Candidate = self._portfolio.candidates[0]
        rate = first.config.params.get("learning_rate")
        for trial in self._history.trials:
            if rate and trial.start == first.key and trial.state == "complete":
                haste: float = trial.config.params["learning_rate"] / rate
                return max(1.25 * trial.fit_seconds * haste / first.cost, 0.01)
        return self._plain_seconds * self._outputs

    def next_tuned(self, running: list[str], allowance: float) -> Proposal | None:
        """A trial for the learner with the most weight in the blend per second of tuning."""
        history, options = self._history, []
        if not self._portfolio.tunes or history.has_stalled():
            return None
        for learner, spec in self._portfolio.specs.items():
            trials = history.of(learner)
            tuned = [trial for trial in trials if trial.start is None]
            timed = [t.busy_seconds / len(t.fold_losses) for t in trials if t.fold_losses]
            is_spent = len(tuned) >= _TRIALS_PER_DIMENSION * len(spec.space)
            if not timed or is_spent or history.has_failed(learner):
                continue
            if (usual := statistics.median(timed)) <= allowance:
                # A trial also costs its logging, which keeps the quickest learners in check.
                planned = (1 + running.count(learner)) * usual * len(history.plan.folds)
                seconds = planned + sum(trial.busy_seconds + 0.4 for trial in tuned)
                options.append(((history.weight(trials) + 0.03) / seconds, usual, learner))
        if not options:
            return None
        _, usual, learner = max(options)
        return Proposal(learner, min(allowance, 4 * usual + 0.1), usual)


def hurried(config: Config, factor: float) -> Config:
    """A booster that is `factor` times short of time takes longer steps, so as to converge."""
    rate = config.params["learning_rate"]
    faster = max(rate, min(round(rate * factor, 4), FASTEST_LEARNING_RATE))
    return (
        replace(config, params=config.params | {"learning_rate": faster}) if factor > 1 else config
    )
