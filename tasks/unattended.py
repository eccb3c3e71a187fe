"""What a run needs when nobody watches: its turn, retries, and knowing when there is no need."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import State, get_run_logger

from lotcast.operations.faults import is_transient
from lotcast.operations.launch import Launch
from lotcast.operations.workspace.home import Workspace
from lotcast.tasks import stage

RETRY_SECONDS = 15.0
_RETRY_FACTORS = (1, 4, 16)


def _may_pass(task: object, run: object, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and is_transient(state.data)


def attempt(job: Callable[[], State[Any]], retry_seconds: float) -> State[Any]:
    """Run `job` as a task that is tried again after a passing fault, and after no other."""
    endings: list[State[Any]] = []
    stage(
        lambda: endings.append(job()),
        name=job.__name__,
        retries=len(_RETRY_FACTORS),
        retry_delay_seconds=[retry_seconds * factor for factor in _RETRY_FACTORS],
        retry_condition_fn=_may_pass,
    )()
    if endings[0].message:
        get_run_logger().info(endings[0].message)
    return endings[0]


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


@stage
def unchanged_version(launch: Launch) -> str | None:
    """The version from the last finished training, if that had the same data and recipe."""
    from lotcast.operations.tracking.store import client, experiment_id

    finished = "tags.kind = 'training' and attributes.status = 'FINISHED'"
    experiment = experiment_id(launch.intake.problem.name)
    for run in client().search_runs([experiment], finished, max_results=1):
        if run.data.tags.get("fingerprint") == launch.fingerprint:
            for version in client().search_model_versions(f"run_id = '{run.info.run_id}'"):
                return str(version.version)
    return None
