"""The stages of a training, in order. The flow, the tests and the benchmarks all run these.

Each stage is a plain function with a frozen result. It is called through `run`, which the flow
uses to make it a Prefect task.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar

import pyarrow as pa

from lotcast.models.findings import Findings
from lotcast.models.model import FittedModel
from lotcast.training.assembly import assemble
from lotcast.training.context import RunContext
from lotcast.training.ensembling.post_processing import post_process
from lotcast.training.ensembling.selection import stack_or_blend
from lotcast.training.evaluation import Evaluation, evaluate
from lotcast.training.gate.champion_comparison import (
    Champion,
    compare_with_champion,
    score_champion,
)
from lotcast.training.gate.record import Record
from lotcast.training.history.preview import preview_history
from lotcast.training.history.stage import add_history
from lotcast.training.ingestion.folds import split
from lotcast.training.ingestion.stages import (
    Ingested,
    Prepared,
    preprocess,
    screen_labels,
    validate,
)
from lotcast.training.inspection.drivers import find_drivers
from lotcast.training.refit.pending import Refit
from lotcast.training.refit.refits import fits_one_at_a_time, refit
from lotcast.training.refit_check import check_refit
from lotcast.training.traces.stage import join_traces
from lotcast.training.tuning.context import TrialListener
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.stages import Search, plan_search, tune
from lotcast.training.tuning.trials import Journal

_STOP_SECONDS = 1.0

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StageRunner(Protocol):
    """Wraps a stage for one call. `name` replaces the function's own."""

    def __call__(
        self, stage: Callable[Arguments, Result], name: str | None = None
    ) -> Callable[Arguments, Result]: ...


def directly(
    stage: Callable[Arguments, Result], name: str | None = None
) -> Callable[Arguments, Result]:
    """Run stages as the plain functions that they are."""
    return stage


@dataclass(frozen=True)
class Trained:
    """A model that is ready to register, and the evidence on it."""

    model: FittedModel
    evaluation: Evaluation
    #: What the gate judges it by.
    record: Record


def prepare(
    ingested: Ingested, scratch: Path | None = None, run: StageRunner = directly
) -> Prepared:
    """The stages from a table as it was read to rows that are ready to learn from."""
    if ingested.recipe.traces:
        ingested = run(join_traces)(ingested)
    problem = run(screen_labels)(ingested, run(validate)(ingested))
    plan = run(split)(problem)
    if problem.times is not None and problem.recipe.lab_delay is None:
        problem = run(preview_history)(ingested, problem)
    if problem.recipe.has_history:
        problem = run(add_history)(ingested, problem, plan)
    return run(preprocess)(problem, plan, scratch)


def train_model(
    prepared: Prepared,
    context: RunContext,
    champion: Champion | None = None,
    journal: Journal | None = None,
    on_trial: TrialListener | None = None,
    run: StageRunner = directly,
) -> Trained:
    """The stages from prepared rows to a model with its score."""
    progress = context.progress
    # A large table's columns now lie in the matrix, and what the reader held can go back.
    pa.default_memory_pool().release_unused()
    comparison = run(score_champion)(prepared, champion)

    progress.stage("tuning")
    search = run(plan_search)(prepared, context, comparison.walk, journal, on_trial)
    studies = tune_learners(search, run)

    progress.stage("combining")
    choices = run(stack_or_blend)(context, *studies)
    choices = run(post_process, "post-process")(choices)

    def score(shipped: Refit | None = None) -> tuple[Evaluation, Findings]:
        progress.stage("scoring")
        evaluation = run(evaluate)(choices, context, shipped)
        return evaluation, run(find_drivers)(evaluation, context)

    progress.stage("fitting")
    if fits_one_at_a_time(choices, context):
        shipped = run(refit)(choices, context)
        evaluation, findings = score(shipped)
    else:
        (evaluation, findings), shipped = _side_by_side(
            score, partial(run(refit), choices, context)
        )

    progress.stage("refitting")
    shipped = run(check_refit)(shipped, evaluation)
    model = run(assemble)(shipped, evaluation, findings, context)
    return Trained(model, evaluation, run(compare_with_champion)(comparison, evaluation))


def tune_learners(search: Search, run: StageRunner = directly) -> list[SearchResult]:
    """One stage per learner, all at once."""
    tunings = [partial(run(tune, f"tune {name}"), search, name) for name in search.learners]
    return _side_by_side(*tunings, stop=search.turns.stop)


def _side_by_side(*calls: Callable[[], Any], stop: Callable[[], None] = lambda: None) -> list[Any]:
    """Each call in a thread of its own. After a failure or Ctrl-C, the rest are told to `stop`."""
    threads, futures = ThreadPoolExecutor(len(calls)), []
    try:
        futures += [threads.submit(copy_context().run, call) for call in calls]
        # In short waits, since on Windows a long one is deaf to Ctrl-C.
        while (state := wait(futures, 0.2, FIRST_EXCEPTION)).not_done:
            for future in state.done:
                future.result()
        return [future.result() for future in futures]
    finally:
        stop()
        wait(futures, _STOP_SECONDS)
        threads.shutdown(wait=False)
