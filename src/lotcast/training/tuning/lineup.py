"""Trials whose configurations are known beforehand, run side by side."""

from concurrent.futures import Future

from lotcast.models.member import Config
from lotcast.training.fitting.jobs import Job, Outcome
from lotcast.training.fitting.workers import outcome_of
from lotcast.training.ingestion.folds import Split
from lotcast.training.tuning.attempt import RunningTrial
from lotcast.training.tuning.brief import Brief
from lotcast.training.tuning.proposals import Proposal
from lotcast.training.tuning.search import Search
from lotcast.training.tuning.trials import Trial


def run_lineup(
    brief: Brief,
    search: Search,
    configs: dict[str, Config],
    split: Split,
    seconds: float,
    threads: int = 1,
) -> dict[str, Trial]:
    """Give each fit `seconds`. What a resumed search has under the same key does not run again.

    Trials on any split but the search's own are recorded as pruned, and cannot be chosen.
    """
    state = "complete" if split is search.assignment.folds[0] else "pruned"
    trials = {str(trial.start): trial for trial in search.trials if trial.start in configs}
    seed = search.prepared.problem.recipe.seed
    running: list[tuple[RunningTrial, Job, Future[Outcome | None]]] = []
    for key, config in configs.items():
        if key not in trials:
            job = Job(config, split, seed, seconds=seconds, threads=threads)
            proposal = Proposal(config, key, search.enqueue(config), seconds, seconds)
            running.append((RunningTrial(0, proposal, []), job, brief.workers.submit(job)))
    for attempt, job, future in running:
        outcome = outcome_of(future, job, brief.workers)
        assert outcome is not None
        attempt.number = max((trial.number + 1 for trial in search.trials), default=0)
        attempt.outcomes = {} if outcome.error else {0: outcome}
        ending = "failed" if outcome.error else state
        trial = attempt.conclude(ending, [search.truth], search.absolute, outcome.error)
        search.add(trial, attempt.proposal.handle)
        brief.on_trial(search, trial)
        trials[str(trial.start)] = trial
    return {key: trials[key] for key in configs}
