"""What a search tries next: the most promising start, and then Optuna's proposals."""

import statistics
from dataclasses import dataclass, replace

import optuna

from lotcast.models.member import Config
from lotcast.training.ingestion.steps import Prepared
from lotcast.training.portfolio import Candidate
from lotcast.training.tuning.planning import typical_fit_seconds
from lotcast.training.tuning.studies import Study
from lotcast.training.tuning.trials import Trial
from lotcast.transformers import PLAIN_TRANSFORMERS

FASTEST_LEARNING_RATE = 0.25
_MOST_FAILURES = 2
_TRIALS_PER_DIMENSION = 12
#: How many places a start moves back if its learner, or a view of it, has earned no weight.
_LEARNER_SETBACK = 10
_TRANSFORMER_SETBACK = 4
_UNTRIED_LEAD = 2


@dataclass(frozen=True)
class Proposal:
    config: Config
    #: The portfolio's key, or None if Optuna proposed it.
    start: str | None
    handle: optuna.Trial
    #: The most seconds that one fit may take, and what it is expected to.
    allowance: float
    expected: float


@dataclass(frozen=True)
class Standing:
    """How a search has gone so far."""

    trials: list[Trial]
    #: The current blend, by trial number.
    weights: dict[int, float]
    #: The learner of each open trial.
    running: list[str]

    def of(self, learner: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.config.learner == learner]

    def weight(self, trials: list[Trial]) -> float:
        return sum(self.weights.get(trial.number, 0) for trial in trials)

    def has_failed(self, learner: str) -> bool:
        return sum(trial.state == "failed" for trial in self.of(learner)) >= _MOST_FAILURES

    def setback(self, config: Config, named: bool) -> float:
        """Places back in the order of starts, or forward if its parts have earned weight.

        Learners that the user `named` all get a turn before any gets a second.
        """
        if not self.of(config.learner) and config.learner not in self.running:
            return -_UNTRIED_LEAD * (1 + 100 * named)
        records = [(_LEARNER_SETBACK, self.of(config.learner))] + [
            (
                _TRANSFORMER_SETBACK,
                [trial for trial in self.trials if transformer in trial.config.transformers],
            )
            for transformer in set(config.transformers) - PLAIN_TRANSFORMERS
        ]
        return sum(places * (-self.weight(trials) or 1) for places, trials in records if trials)


class Proposer:
    def __init__(self, prepared: Prepared, fit_rows: int, resumed: list[Trial]) -> None:
        self._portfolio = portfolio = prepared.portfolio
        self._named = bool(prepared.problem.recipe.learners)
        self._outputs = prepared.data.outputs
        self._plain_seconds = typical_fit_seconds(fit_rows, prepared.data.width, 1)
        done = {trial.start for trial in resumed}
        self._waiting = [
            item for item in enumerate(portfolio.candidates) if item[1].key not in done
        ]
        # With the same seed, a resumed study would propose its first trials again.
        seed = prepared.problem.recipe.seed + 1_000 * len(resumed)
        self.studies = {
            name: Study(
                name,
                spec,
                [c.config for c in portfolio.candidates if c.config.learner == name],
                seed,
            )
            for name, spec in portfolio.specs.items()
        }

    def next_start(self, standing: Standing, allowance: float, is_needed: bool) -> Proposal | None:
        if self._portfolio.tunes:
            self._waiting.sort(
                key=lambda item: item[0] + standing.setback(item[1].config, self._named)
            )
        booster_seconds = self._booster_seconds(standing)
        for index, (_, candidate) in enumerate(self._waiting):
            config = candidate.config
            is_boosted = self._portfolio.specs[config.learner].boosted
            expected = candidate.cost * (booster_seconds if is_boosted else self._plain_seconds)
            # A booster can hurry, which the others cannot.
            fits = expected < allowance * (4 if is_boosted else 1.5)
            if (is_needed or fits) and not standing.has_failed(config.learner):
                del self._waiting[index]
                if is_boosted and self._portfolio.tunes:
                    config = hurried(config, expected / allowance)
                handle = self.studies[config.learner].enqueue(config)
                return Proposal(config, candidate.key, handle, allowance, min(expected, allowance))
        return None

    def _booster_seconds(self, standing: Standing) -> float:
        """Boosters need more rounds on some tables than on others. The first one shows it."""
        first: Candidate = self._portfolio.candidates[0]
        rate = first.config.params.get("learning_rate")
        for trial in standing.trials:
            if rate and trial.start == first.key and trial.state == "complete":
                haste: float = trial.config.params["learning_rate"] / rate
                return max(1.25 * trial.fit_seconds * haste / first.cost, 0.01)
        return self._plain_seconds * self._outputs

    def next_tuned(self, standing: Standing, allowance: float, folds: int) -> Proposal | None:
        """From the learner with the most weight in the blend per second of tuning so far."""
        options = []
        for learner, spec in self._portfolio.specs.items() if self._portfolio.tunes else ():
            trials = standing.of(learner)
            tuned = [trial for trial in trials if trial.start is None]
            timed = [t.busy_seconds / len(t.fold_losses) for t in trials if t.fold_losses]
            is_spent = len(tuned) >= _TRIALS_PER_DIMENSION * len(spec.space)
            if not timed or is_spent or standing.has_failed(learner):
                continue
            if (usual := statistics.median(timed)) <= allowance:
                # A trial also costs its logging, which keeps the quickest learners in check.
                planned = (1 + standing.running.count(learner)) * usual * folds
                seconds = planned + sum(trial.busy_seconds + 0.4 for trial in tuned)
                options.append(((standing.weight(trials) + 0.03) / seconds, usual, learner))
        if not options:
            return None
        _, usual, learner = max(options)
        handle, config = self.studies[learner].propose()
        return Proposal(config, None, handle, min(allowance, 4 * usual + 0.1), usual)


def hurried(config: Config, factor: float) -> Config:
    """A booster that is `factor` times short of time takes longer steps, so as to converge."""
    rate = config.params["learning_rate"]
    faster = max(rate, min(round(rate * factor, 4), FASTEST_LEARNING_RATE))
    return (
        replace(config, params=config.params | {"learning_rate": faster}) if factor > 1 else config
    )
