"""A child run per learner and per trial, written in the background while fits go on."""

from concurrent.futures import ThreadPoolExecutor

from lotcast.operations.tracking.run import Run
from lotcast.training.assembly import loss_name, shown_loss
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.trials import Trial

_STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_CURVE_POINTS = 25


class TrialLog:
    def __init__(self, parent: Run) -> None:
        self._parent = parent
        self._learners: dict[str, tuple[Run, list[tuple[Search, Trial]]]] = {}
        self._thread = ThreadPoolExecutor(1)
        self._failure: Exception | None = None

    def add(self, search: Search, trial: Trial) -> None:
        self._thread.submit(self._write_unless_failed, search, trial)

    def _write_unless_failed(self, search: Search, trial: Trial) -> None:
        # Each further write to a server that has gone would wait out its own retries.
        if self._failure is None:
            try:
                self._write(search, trial)
            except Exception as error:
                self._failure = error

    def _write(self, search: Search, trial: Trial) -> None:
        learner, loss = trial.config.learner, loss_name(search)
        if learner not in self._learners:
            tags = {"learner": learner, "kind": "learner"}
            self._learners[learner] = (self._parent.child(learner, tags, trial.started), [])
        parent, trials = self._learners[learner]
        trials.append((search, trial))
        tags = {"learner": learner, "kind": "trial", "state": trial.state}
        run = parent.child(trial.label, tags, trial.started)
        metrics = {"seconds": trial.busy_seconds, "rounds": trial.rounds}
        if trial.loss is not None:
            metrics[f"validation_{loss}"] = shown_loss(search, trial.loss)
        curve = trial.curve[:: len(trial.curve) // _CURVE_POINTS + 1] if trial.rounds else []
        run.log(
            params={**trial.config.params, "views": ",".join(trial.config.transformers) or "none"},
            metrics=metrics,
            series={
                "fold_loss": {k: shown_loss(search, v) for k, v in enumerate(trial.fold_losses)},
                "learning_curve": {int(rounds): value for rounds, value in curve},
            },
            tags={"error": trial.error} if trial.error else None,
        )
        run.end(_STATUS[trial.state], trial.ended)

    def abandon(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def close(self) -> None:
        """Wait for the writes, and end each learner's run with its best trial."""
        self._thread.shutdown()
        if self._failure is not None:
            raise self._failure
        for run, trials in self._learners.values():
            search, best = min(trials, key=lambda pair: (pair[1].loss is None, pair[1].loss))
            metrics: dict[str, float] = {"trials": len(trials)}
            if best.loss is not None:
                metrics[f"validation_{loss_name(search)}"] = shown_loss(search, best.loss)
            run.log(best.config.params, metrics, tags={"best_trial": best.label})
            status = "FAILED" if all(trial.error for _, trial in trials) else "FINISHED"
            run.end(status, max(trial.ended for _, trial in trials))
