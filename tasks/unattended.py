"""What a run needs when nobody watches: its turn, retries, and knowing when there is no need."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import State, get_run_logger

from lotcast.operations.faults import is_transient
from lotcast.operations.workspace.home import Workspace
from lotcast.training.ingestion.stages import Prepared

RETRY_SECONDS = 15.0
_RETRY_FACTORS = (1, 4, 16)


def with_retries(job: Callable[[], State[Any]], retry_seconds: float) -> State[Any]:
    """Start the whole job again after a transient fault that outlasted its tasks' own retries."""
    waits = [retry_seconds * factor for factor in _RETRY_FACTORS]
    while True:
        try:
            ending = job()
        except Exception as error:
            if not (waits and is_transient(error)):
                raise
            get_run_logger().warning("%s Trying again in %g s.", error, waits[0])
            time.sleep(waits.pop(0))
        else:
            get_run_logger().info(ending.message)
            return ending


@contextmanager
def turn_of(model: str) -> Iterator[float]:
    """Wait for the model's other runs, scheduled or started by hand. Yields the seconds waited."""
    from lotcast.operations.tracking.orphans import close_orphans
    from lotcast.operations.tracking.store import client

    began = time.monotonic()
    with Workspace.current().lock(f"turn-{model}"):
        experiment = client().get_experiment_by_name(model)
        if experiment is not None and close_orphans(experiment.experiment_id):
            get_run_logger().info("Waiting for another run of %s to end.", model)
            while close_orphans(experiment.experiment_id):
                time.sleep(2)
        yield time.monotonic() - began


def unchanged_version(prepared: Prepared) -> str | None:
    """The version from the last finished training, if that had the same data and recipe."""
    from lotcast.operations.tracking.store import client, experiment_id

    finished = "tags.kind = 'training' and attributes.status = 'FINISHED'"
    experiment = experiment_id(prepared.problem.name)
    for run in client().search_runs([experiment], finished, max_results=1):
        if run.data.tags.get("fingerprint") == prepared.fingerprint:
            for version in client().search_model_versions(f"run_id = '{run.info.run_id}'"):
                return str(version.version)
    return None
