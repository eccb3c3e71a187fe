"""What a run needs when nobody watches: its turn, retries, and knowing when there is no need."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import State, get_run_logger
from prefect.states import Completed, Failed

from lotcast.operations.faults import is_transient
from lotcast.operations.workspace.home import Workspace
from lotcast.tasks.endings import HELD_BACK, ending_of, needs_attention
from lotcast.training.ingestion.stages import Prepared

RETRY_SECONDS = 15.0
_RETRY_FACTORS = (1, 4, 16)


@dataclass(frozen=True)
class Unchanged:
    """A version that has this run's data and recipe already."""

    version: int
    tags: dict[str, str]

    def ending(self) -> State[Any]:
        """Skipped, unless the fault that held the version back is still there."""
        since = f"The data and the recipe are unchanged since version {self.version}"
        if self.tags.get("gate_decision") != "promoted" and needs_attention(
            self.tags.get("gate_cause")
        ):
            held = f"{since}, which is held back. {self.tags['gate_reason']}"
            return Failed(name=HELD_BACK, message=held)
        return Completed(name="Skipped", message=f"{since}.")


def with_retries(job: Callable[[], State[Any]], retry_seconds: float) -> State[Any]:
    """Start the whole job again after a transient fault that outlasted its tasks' own retries."""

    def tries() -> State[Any]:
        for factor in _RETRY_FACTORS:
            try:
                return job()
            except Exception as error:
                if not is_transient(error):
                    raise
                get_run_logger().warning("%s Trying again in %g s.", error, retry_seconds * factor)
            time.sleep(retry_seconds * factor)
        return job()

    return ending_of(tries)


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


def find_unchanged(prepared: Prepared) -> Unchanged | None:
    """The version from the last finished training, if that had the same data and recipe."""
    from lotcast.operations.tracking import registry
    from lotcast.operations.tracking.store import client, experiment_id

    finished = "tags.kind = 'training' and attributes.status = 'FINISHED'"
    name = prepared.problem.name
    for run in client().search_runs([experiment_id(name)], finished, max_results=1):
        if run.data.tags.get("fingerprint") == prepared.fingerprint:
            for made in client().search_model_versions(f"run_id = '{run.info.run_id}'"):
                if made.name == name:
                    return Unchanged(
                        int(made.version), registry.find_version(f"{name}/{made.version}").tags
                    )
    return None
