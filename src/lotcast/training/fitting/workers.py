"""Worker processes: one single-threaded fit per core, all on one memory-mapped table."""

import dataclasses
import gc
import importlib
import os
import pickle
import shutil
import signal
import tempfile
import threading
from abc import ABC, abstractmethod
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import loky

from lotcast.core import private_api
from lotcast.core.processes import exit_with_parent
from lotcast.core.resources import free_memory, usable_cores

if TYPE_CHECKING:
    from lotcast.core.dataset import Dataset
    from lotcast.training.budget import Budget
    from lotcast.training.fitting.jobs import Fitter, Job, Outcome

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
#: The last fit on a large table has threads, and on a busy machine their spinning starves it.
_SHORT_SPIN = {"GOMP_SPINCOUNT": "20000"}
#: Fits allocate and free the same large arrays all the time: glibc should keep the memory.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
#: Loky would take a mapped table for a leak, and restart the worker with a warning.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_MOST_WORKERS = 16
#: What the command and Prefect's server have yet to load, and a worker with its cached folds.
_OTHER_BYTES, _WORKER_BYTES = 500_000_000, 500_000_000

_Fields = tuple[tuple[str, Any], ...]


def worker_count(cores: int, memory: int) -> int:
    """One worker for each core, or fewer if their memory would run out."""
    return max(min(cores, (memory - _OTHER_BYTES) // _WORKER_BYTES, _MOST_WORKERS), 1)


def _start_worker(parent: int) -> None:
    # The parent decides what Ctrl-C means, and a worker must not outlive it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent)
    # Standard output may be reserved for JSON, and some libraries print there.
    os.dup2(2, 1)
    gc.disable()
    for module in ("lotcast.training.fitting.jobs", "lightgbm"):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()


@lru_cache(maxsize=1)
def _fitter(files: _Fields, plain: bytes) -> "Fitter":
    import numpy as np

    from lotcast.core.dataset import Dataset
    from lotcast.training.fitting.jobs import Fitter

    arrays: dict[str, Any] = {
        # Copy on write: the pages stay shared, yet the arrays count as writable.
        name: np.asarray(np.load(path, mmap_mode="c"))
        for name, path in files
    }
    return Fitter(Dataset(**pickle.loads(plain) | arrays))


def _run(files: _Fields, plain: bytes, job: "Job") -> "Outcome | None":
    return _fitter(files, plain).run(job)


def outcome_of(
    future: "Future[Outcome | None]", job: "Job", workers: "Workers"
) -> "Outcome | None":
    """One dying worker fails every running job, so each gets another try."""
    from lotcast.training.fitting.jobs import WORKER_DIED

    with suppress(BrokenExecutor):
        return future.result()
    with suppress(BrokenExecutor):
        return workers.submit(job).result()
    return WORKER_DIED


class Workers(ABC):
    """Where fits run: on this machine, or on a cluster."""

    #: Labelled rows that the workers add to every fit that is kept.
    extra_rows = 0

    @property
    @abstractmethod
    def count(self) -> int:
        """How many fits run at once."""

    @abstractmethod
    def share(self, data: "Dataset") -> None:
        """Give the workers the table that all later jobs refer to."""

    @abstractmethod
    def submit(self, job: "Job") -> "Future[Outcome | None]":
        """Queue a job."""

    @abstractmethod
    def restart(self) -> None:
        """Give up on whatever is running: the one way past a fit that ignores its deadline."""

    def tuning_budget(self, budget: "Budget") -> "Budget":
        """The budget by which the search is planned."""
        return budget

    def refit_budget(self, budget: "Budget") -> "Budget":
        """The budget by which the fits after the search are planned."""
        return budget


class LocalWorkers(Workers):
    """Starts at once, so that the workers load their libraries while other start-up goes on."""

    def __init__(self, scratch: Path) -> None:
        self._count = worker_count(usable_cores(), free_memory())
        self._folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=scratch))
        self._files: _Fields = ()
        self._plain = b""
        # Two stages may find at the same moment that a worker has died.
        self._replacing = threading.RLock()
        self._start()

    @property
    def count(self) -> int:
        return self._count

    def _start(self) -> None:
        self._pool = loky.ProcessPoolExecutor(
            self.count,
            context=private_api.loky_context(),
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env=_ONE_THREAD | _SHORT_SPIN | _KEEP_MEMORY | _NO_RESTARTS,
        )
        self._ready = self._pool.submit(int)

    def share(self, data: "Dataset") -> None:
        import numpy as np

        fields = {f.name: getattr(data, f.name) for f in dataclasses.fields(data) if f.init}
        files = {}
        for name, value in fields.items():
            if not isinstance(value, np.ndarray):
                continue
            if isinstance(value.base, np.memmap) and value.base.shape == value.shape:
                files[name] = value.base.filename
            else:
                files[name] = str(self._folder / f"{name}.npy")
                np.save(self._folder / name, value)
        self._files = tuple(files.items())
        # As bytes, by which a worker can tell that it has these rows already.
        self._plain = pickle.dumps({k: value for k, value in fields.items() if k not in files})
        self._ready.result()

    def submit(self, job: "Job") -> "Future[Outcome | None]":
        with self._replacing:
            try:
                future = self._pool.submit(_run, self._files, self._plain, job)
            except BrokenExecutor:
                self.restart()
                return self.submit(job)
        return cast("Future[Outcome | None]", future)

    def restart(self) -> None:
        with self._replacing:
            self._pool.shutdown(wait=False, kill_workers=True)
            self._start()

    def close(self) -> None:
        self._pool.shutdown(wait=True, kill_workers=True)
        shutil.rmtree(self._folder, ignore_errors=True)
