"""An MLflow run by explicit id, since MLflow's active run belongs to a single thread."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Metric, Param, RunTag

from lotcast.tracking.store import client, experiment_id


def _milliseconds(seconds: float | None) -> int:
    return int(1_000 * (time.time() if seconds is None else seconds))


@dataclass(frozen=True)
class Run:
    id: str
    experiment: str

    @classmethod
    def _create(
        cls, experiment: str, name: str, tags: Mapping[str, str], started: float | None = None
    ) -> "Run":
        run = client().create_run(experiment, _milliseconds(started), dict(tags), name)
        return cls(run.info.run_id, experiment)

    def child(self, name: str, tags: Mapping[str, str], started: float | None = None) -> "Run":
        return self._create(self.experiment, name, {**tags, "mlflow.parentRunId": self.id}, started)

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

    @contextmanager
    def artifacts(self, path: str | None = None) -> Iterator[Path]:
        """Yield a folder, and log what was written into it."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            client().log_artifacts(self.id, folder, path)

    def end(self, status: str = "FINISHED", ended: float | None = None) -> None:
        client().set_terminated(self.id, status, _milliseconds(ended))


@contextmanager
def open_run(model: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A top-level run in the model's experiment, ended with the status that fits."""
    run = Run._create(experiment_id(model), name, tags)
    try:
        yield run
    except BaseException as error:
        run.end("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    run.end()
