"""One Optuna study per learner: it takes the starting configurations, then proposes and prunes."""

from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from lotcast.learners.spec import Dimension, LearnerSpec, Range
from lotcast.models.member import Config
from lotcast.training.tuning.trials import Trial

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
_TRANSFORMERS = "transformers"


def _distribution(dimension: Dimension) -> BaseDistribution:
    if not isinstance(dimension, Range):
        return CategoricalDistribution(dimension)
    if dimension.is_whole:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    return FloatDistribution(float(dimension.low), float(dimension.high), log=dimension.log)


def _nearest(value: Any, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return value if value in distribution.choices else distribution.choices[0]
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    if not isinstance(value, int | float):
        return distribution.low
    return type(distribution.low)(min(max(value, distribution.low), distribution.high))


class Study:
    """Knows its running trials by their number in the whole search."""

    def __init__(self, learner: str, spec: LearnerSpec, starts: list[Config], seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._learner = learner
        self._running: dict[int, optuna.Trial] = {}
        #: The first loss seen in each fold.
        self._reference: list[float] = []
        self._space = {name: _distribution(dimension) for name, dimension in spec.space.items()}
        #: Per choice of transformers, the start whose other parameters a tuned trial inherits.
        self._bases = {",".join(start.transformers): start for start in reversed(starts)}
        self._space[_TRANSFORMERS] = CategoricalDistribution(sorted(self._bases))
        self._study = optuna.create_study(
            study_name=learner,
            sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=seed % 2**32),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )

    def enqueue(self, number: int, config: Config) -> None:
        """Begin a trial whose configuration is given."""
        given = {**config.params, _TRANSFORMERS: ",".join(config.transformers)}
        self._study.enqueue_trial(
            {name: _nearest(given.get(name), space) for name, space in self._space.items()}
        )
        self._running[number] = self._study.ask(self._space)

    def propose(self, number: int) -> Config:
        """Begin a trial whose configuration the sampler chooses."""
        trial = self._running[number] = self._study.ask(self._space)
        params = dict(trial.params)
        base = self._bases[params.pop(_TRANSFORMERS)]
        return Config(self._learner, base.transformers, base.params | params)

    def report(self, number: int, fold_losses: list[float], known: int = 0) -> None:
        """Tell the pruner the losses past the first `known`."""
        # Relative to the first result in each fold, since some folds are harder than others.
        self._reference += fold_losses[len(self._reference) :]
        for step in range(known, len(fold_losses)):
            loss, reference = sum(fold_losses[: step + 1]), sum(self._reference[: step + 1])
            self._running[number].report(loss / reference if reference else 1.0, step)

    def should_prune(self, number: int) -> bool:
        """Whether the trial is behind the median of the earlier ones."""
        return self._running[number].should_prune()

    def finish(self, trial: Trial) -> None:
        """Tell the sampler how a trial ended."""
        self._study.tell(self._running.pop(trial.number), trial.loss, _STATES[trial.state])
