"""Workers that are the threads of a cluster."""

import importlib
import math
import threading
from concurrent.futures import BrokenExecutor, Future
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lotcast.core.dataset import Dataset
from lotcast.operations.cluster.job_queue import JobQueue, Shared
from lotcast.training.fitting.jobs import Fitter, Job, Outcome
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.folds import Split

if TYPE_CHECKING:
    from distributed import Client


class _WorkerData:
    """A worker's copy of the table. A fitter's cache is not thread-safe, so each has its own."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._local = data, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return _WorkerData, (replace(self._data),)

    def run(self, job: Job) -> Outcome | None:
        if not hasattr(self._local, "fitter"):
            # Now, or it would count as the first fit's time, by which later ones are planned.
            importlib.import_module("lightgbm")
            self._local.fitter = Fitter(replace(self._data))
        fitter: Fitter = self._local.fitter
        return fitter.run(job)


def _run(table: _WorkerData, split: Split, job: Job) -> Outcome | None:
    return table.run(replace(job, split=split))


class ClusterWorkers(Workers):
    """Runs each job on a free thread of a Dask cluster."""

    def __init__(self, client: "Client") -> None:
        self.client = client
        self._pool = JobQueue(client)

    @property
    def count(self) -> int:
        return self._pool.count

    def share(self, data: Dataset) -> None:
        self._table = Shared("table", _WorkerData(data))

    def submit(self, job: Job) -> "Future[Outcome | None]":
        split = job.split
        rows = Shared((split.name, len(split.train), len(split.test)), split)
        no_rows = Split(split.name, split.train[:0], split.test[:0])
        light = replace(job, split=no_rows, latest_start=math.inf)
        return self._pool.submit(_run, self._table, rows, light, latest_start=job.latest_start)

    def restart(self) -> None:
        """Others may be using the workers, so a running fit is left to end. Jobs go round it."""
        self._pool.drop_waiting(BrokenExecutor())

    def close(self) -> None:
        self._pool.close()
