"""An MLflow run by explicit id, since MLflow's active run belongs to a single thread."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from lotcast.core import private_api
from lotcast.core.files import partial_folder
from lotcast.operations.servers.connection import is_inside_flow
from lotcast.operations.tracking.orphans import (
    CLAIM,
    FLOW_RUN,
    PARENT,
    close_family,
    close_orphans,
    place,
)
from lotcast.operations.tracking.store import client, experiment_id
from lotcast.operations.workspace.claims import new_claim
from lotcast.operations.workspace.home import Workspace


def _milliseconds(seconds: float | None) -> int:
    return int(1_000 * (time.time() if seconds is None else seconds))


@dataclass(frozen=True)
class Run:
    """One MLflow run, with the ids of the run and of its experiment."""

    id: str
    experiment: str

    @classmethod
    def _create(
        cls, experiment: str, name: str, tags: Mapping[str, str], started: float | None = None
    ) -> "Run":
        run = client().create_run(experiment, _milliseconds(started), dict(tags), name)
        return cls(run.info.run_id, experiment)

    def child(self, name: str, tags: Mapping[str, str], started: float | None = None) -> "Run":
        return self._create(self.experiment, name, {**tags, PARENT: self.id}, started)

    def log(
        self,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float] | None = None,
        series: Mapping[str, Mapping[int, float]] | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> None:
        """One batch. Keys must suit MLflow, so they never hold a column's name."""
        now = _milliseconds(None)
        points = {key: {0: value} for key, value in (metrics or {}).items()} | dict(series or {})
        client().log_batch(
            self.id,
            [
                Metric(k, float(v), now, step)
                for k, line in points.items()
                for step, v in line.items()
            ],
            [Param(key, str(value)[:6_000]) for key, value in (params or {}).items()],
            [RunTag(key, str(value)[:5_000]) for key, value in (tags or {}).items()],
        )

    def log_table(self, name: str, digest: str) -> None:
        """The UI shows it as the run's dataset, and can group runs by it."""
        client().log_inputs(self.id, [DatasetInput(Dataset(name, digest, "code", '{"tags": {}}'))])

    @contextmanager
    def artifacts(self, path: str | None = None) -> Iterator[Path]:
        """Yield a folder, and log what was written into it."""
        home = private_api.mlflow_local_folder(client().get_run(self.id).info.artifact_uri)
        with tempfile.TemporaryDirectory() if home is None else partial_folder(home) as scratch:
            (folder := Path(scratch, "artifacts")).mkdir()
            yield folder
            if home is None:
                client().log_artifacts(self.id, str(folder), path)
            else:
                # Moved, where MLflow would copy: a disk that fills up leaves no half of a file.
                shutil.copytree(
                    folder, home / (path or ""), copy_function=os.replace, dirs_exist_ok=True
                )

    def end(self, status: str = "FINISHED", ended: float | None = None) -> None:
        client().set_terminated(self.id, status, _milliseconds(ended))


@contextmanager
def open_run(model: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A top-level run in the model's experiment, ended with the status that fits.

    If this process is killed, the model's next run ends it.
    """
    workspace, experiment = Workspace.current(), experiment_id(model)
    close_orphans(experiment)
    if is_inside_flow():
        from prefect.runtime import flow_run

        tags = {**tags, FLOW_RUN: flow_run.id} if flow_run.id else tags
    with new_claim(workspace, place(workspace)) as claimed:
        run = Run._create(experiment, name, {**tags, CLAIM: claimed})
        try:
            yield run
        except BaseException as error:
            # The store may be what failed, and the first error is the one to show.
            with suppress(MlflowException):
                close_family(
                    run.id, experiment, "FAILED" if isinstance(error, Exception) else "KILLED"
                )
            raise
        run.end()
