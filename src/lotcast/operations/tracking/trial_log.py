"""A child run per learner and per trial, written in the background while fits go on."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from lotcast.operations.tracking.run import Run
from lotcast.training.tuning.planning import SearchPlan
from lotcast.training.tuning.trials import Trial

_STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_CURVE_POINTS = 25


class TrialLog:
    """A trial that cannot be written is kept for `finish`, which is safe to repeat."""

    def __init__(self, parent: Run) -> None:
        self._parent = parent
        #: The runs made so far, by the name of their learner or trial.
        self._runs: dict[str, Run] = {}
        self._trials: dict[str, list[tuple[SearchPlan, Trial]]] = {}
        self._unwritten: deque[tuple[SearchPlan, Trial]] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._has_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *ending: object) -> None:
        # A training that fails or is interrupted still logs the trials that it ran.
        self._thread.shutdown()

    def add(self, plan: SearchPlan, trial: Trial) -> None:
        """Log a finished trial, without waiting for the store."""
        self._trials.setdefault(trial.config.learner, []).append((plan, trial))
        self._unwritten.append((plan, trial))
        self._thread.submit(self._write_unless_failed)

    def finish(self) -> None:
        """Write what is left, and end each learner's run with its best trial."""
        self._thread.submit(self._write_all).result()
        for learner, trials in self._trials.items():
            plan, best = min(trials, key=lambda pair: (pair[1].loss is None, pair[1].loss))
            metrics = {"trials": len(trials), **_validation_loss(plan, best)}
            run = self._runs[learner]
            run.log(best.config.params, metrics, tags={"best_trial": best.label})
            status = "FAILED" if all(trial.error for _, trial in trials) else "FINISHED"
            run.end(status, max(trial.ended for _, trial in trials))

    def _write_unless_failed(self) -> None:
        # Each further write to a server that has gone would wait out its own retries.
        if not self._has_failed:
            with suppress(Exception):
                self._write_all()

    def _write_all(self) -> None:
        self._has_failed = True
        while self._unwritten:
            self._write(*self._unwritten[0])
            self._unwritten.popleft()
        self._has_failed = False

    def _child(self, parent: Run, name: str, trial: Trial, **tags: str) -> Run:
        if name not in self._runs:
            tags["learner"] = trial.config.learner
            self._runs[name] = parent.child(name, tags, trial.started)
        return self._runs[name]

    def _write(self, plan: SearchPlan, trial: Trial) -> None:
        learner = self._child(self._parent, trial.config.learner, trial, kind="learner")
        run = self._child(learner, trial.label, trial, kind="trial", state=trial.state)
        curve = trial.curve[:: len(trial.curve) // _CURVE_POINTS + 1] if trial.rounds else []
        run.log(
            params={**trial.config.params, "views": ",".join(trial.config.transformers) or "none"},
            metrics={"seconds": trial.busy_seconds, "rounds": trial.rounds}
            | _validation_loss(plan, trial),
            series={
                "fold_loss": dict(enumerate(map(plan.shown_loss, trial.fold_losses))),
                "learning_curve": {int(rounds): value for rounds, value in curve},
            },
            tags={"error": trial.error} if trial.error else None,
        )
        run.end(_STATUS[trial.state], trial.ended)


def _validation_loss(plan: SearchPlan, trial: Trial) -> dict[str, float]:
    if trial.loss is None:
        return {}
    return {f"validation_{plan.loss_name}": plan.shown_loss(trial.loss)}
