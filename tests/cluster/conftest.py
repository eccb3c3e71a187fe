"""One real scheduler and two worker processes, on loopback, for all the cluster tests."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

distributed = pytest.importorskip("distributed")


class Cluster:
    def __init__(self, folder):
        self._folder, self._processes = folder, []
        self._binds = folder / "outward binds"
        self._binds.touch()
        self._env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self.is_confined = sys.platform == "linux" and shutil.which("cc") is not None
        if self.is_confined:
            library, source = folder / "loopback.so", Path(__file__).with_name("loopback.c")
            subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
            self._env |= {"LD_PRELOAD": str(library), "OUTWARD_BINDS": str(self._binds)}

    def start(self):
        self.scheduler = self._start("scheduler", "--port", "0")
        self.workers = [self._start_worker(), self._start_worker()]
        self.client = distributed.Client(
            scheduler_file=str(self._folder / "scheduler.json"), set_as_default=False
        )
        self.address = self.client.scheduler.address
        self.client.wait_for_workers(2, timeout=120)

    def _start(self, *arguments):
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *private]
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen(
                [*command, "--scheduler-file", "scheduler.json"],
                cwd=self._folder,
                env=self._env,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

    def _start_worker(self):
        return self._start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".")

    def kill(self, pid):
        [worker] = [worker for worker in self.workers if worker.pid == pid]
        worker.kill()
        worker.wait()
        self.workers.remove(worker)

    def heal(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.client.nthreads()) > len(self.workers):
            time.sleep(0.05)
        self.workers += [self._start_worker() for _ in range(2 - len(self.workers))]
        self.client.wait_for_workers(2, timeout=120)

    def outward_binders(self):
        """The processes that have asked for any address but 127.0.0.1."""
        return set(map(int, self._binds.read_text().split()))

    def stop(self):
        if hasattr(self, "client"):
            self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.heal()
    return shared_cluster
