"""Start what a training runs on: local workers or a cluster, a scratch folder and the display."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial, update_wrapper

import pandas as pd

from lotcast.operations.cluster.connection import connect
from lotcast.operations.cluster.sampling import ingest_for_cluster
from lotcast.operations.cluster.workers import ClusterWorkers
from lotcast.operations.servers.connection import is_inside_flow
from lotcast.operations.workspace.claims import scratch_folder
from lotcast.operations.workspace.home import Workspace
from lotcast.recipes.recipe import Recipe
from lotcast.training.budget import Clock
from lotcast.training.context import RunContext
from lotcast.training.fitting.workers import LocalWorkers
from lotcast.training.ingestion.stages import Ingested, Prepared, ingest
from lotcast.training.progress import Progress


@contextmanager
def open_context(recipe: Recipe, clock: Clock, quiet: bool = False) -> Iterator[RunContext]:
    """The context of one training. Its parts stop when the block ends."""
    with ExitStack() as parts:
        scratch = parts.enter_context(scratch_folder(Workspace.current()))
        workers = (
            LocalWorkers(scratch)
            if recipe.cluster is None
            else ClusterWorkers(parts.enter_context(connect(recipe.cluster)))
        )
        parts.callback(workers.close)
        yield RunContext(clock, workers, parts.enter_context(Progress(clock, quiet, _log)), scratch)


def _log(line: str) -> None:
    """To the log of the task that is running."""
    if is_inside_flow():
        from prefect import get_run_logger

        get_run_logger().info(line)


def ingest_stage(context: RunContext) -> Callable[[Recipe, pd.DataFrame | None], Ingested]:
    """`ingest`, which on a cluster reads only a sample of a table too large for one worker."""
    if not isinstance(context.workers, ClusterWorkers):
        return ingest
    return update_wrapper(partial(ingest_for_cluster, context.workers.client), ingest)


@contextmanager
def spread_over_workers(context: RunContext, prepared: Prepared) -> Iterator[RunContext]:
    """If `prepared` is a sample, a context whose workers hold the other rows."""
    if prepared.problem.positions is None or not isinstance(context.workers, ClusterWorkers):
        yield context
        return
    from lotcast.operations.cluster.whole_table import WholeTableWorkers

    budget = context.budget(prepared.problem)
    with closing(WholeTableWorkers(context.workers.client, prepared, budget)) as workers:
        yield replace(context, workers=workers)
