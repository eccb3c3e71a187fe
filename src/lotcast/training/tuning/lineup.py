"""Trials whose configurations are known beforehand, run side by side."""

from collections.abc import Generator
from dataclasses import replace

from lotcast.models.member import Config
from lotcast.training.fitting.workers import outcome_of
from lotcast.training.ingestion.folds import Split
from lotcast.training.tuning.context import TuningContext
from lotcast.training.tuning.history import TrialHistory
from lotcast.training.tuning.running_trial import RunningTrial
from lotcast.training.tuning.trials import Trial


def run_lineup(
    tuning: TuningContext,
    history: TrialHistory,
    configs: dict[str, Config],
    split: Split,
    seconds: float,
    threads: int = 1,
) -> Generator[str, None, list[Trial]]:
    """Give each fit `seconds`. What a resumed search has under the same key does not run again.

    Trials on any split but the search's own are recorded as pruned, and cannot be chosen.
    """
    plan, workers = history.plan, tuning.workers
    state = "complete" if split is plan.folds[0] else "pruned"
    trials = {trial.start: trial for trial in history.trials}
    begun = [
        RunningTrial(history.new_number(), config, key, plan, seconds, seconds)
        for key, config in configs.items()
        if key not in trials
    ]
    jobs = [replace(running.job(0), split=split, threads=threads) for running in begun]
    for running, job, future in zip(begun, jobs, list(map(workers.submit, jobs)), strict=True):
        yield running.config.learner
        outcome = outcome_of(future, job, workers)
        assert outcome is not None
        running.outcomes = {} if outcome.error else {0: outcome}
        trial = running.conclude("failed" if outcome.error else state, outcome.error)
        history.add(trial)
        tuning.on_trial(plan, trial)
        trials[trial.start] = trial
    return [trials[key] for key in configs]
