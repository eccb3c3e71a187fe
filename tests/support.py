"""What tests share: the command line as a user runs it, and quick fits without any server."""

import json
import subprocess
import sys
import threading
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lotcast.analysis.model import Model
from lotcast.recipes.recipe import load_recipe
from lotcast.training import pipeline
from lotcast.training.budget import Clock
from lotcast.training.context import RunContext
from lotcast.training.fitting.jobs import Fitter
from lotcast.training.fitting.workers import Workers
from lotcast.training.ingestion.stages import ingest
from lotcast.training.progress import Progress
from lotcast.training.tuning.search_result import SearchResult
from lotcast.training.tuning.stages import plan_search

ROOT = Path(__file__).parent.parent

#: No tuning and ample time: quick, and the same result on a busy machine.
QUICK = {"learners": "lightgbm,linear", "tuning": "off", "max_trials": 2, "budget": 600}


def run_lotcast(*arguments, status=0, **options):
    done = subprocess.run(
        [sys.executable, "-m", "lotcast", *map(str, arguments)],
        capture_output=True,
        text=True,
        **options,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def lotcast_json(*arguments, **options):
    return json.loads(run_lotcast(*arguments, "--json", **options).stdout)


class InlineWorkers(Workers):
    """Runs each job at once in this process."""

    count = 1

    def share(self, data):
        self._fitter, self._lock = Fitter(data), threading.Lock()

    def submit(self, job):
        future = Future()
        with self._lock:
            future.set_result(self._fitter.run(job))
        return future

    def restart(self):
        pass


def run_context(workers=None, clock=None):
    clock = clock or Clock()
    return RunContext(clock, workers or InlineWorkers(), Progress(clock, quiet=True))


def prepare(frame, scratch=None, target="y", **settings):
    return pipeline.prepare(ingest(load_recipe(target=target, **settings), frame), scratch)


def search(prepared, workers=None, clock=None, **keys):
    planned = plan_search(prepared, run_context(workers, clock), **keys)
    return SearchResult.join(pipeline.tune_learners(planned))


def fit(frame, target="y", champion=None, workers=None, clock=None, journal=None, **settings):
    """The training flow's stages without Prefect or MLflow. The model is not registered."""
    context = run_context(workers, clock)
    with threadpool_limits(1):
        prepared = prepare(frame, target=target, **QUICK | settings)
        trained = pipeline.train_model(prepared, context, champion, journal)
    return replace(trained, model=Model.of(trained.model))


def process_table(rows=600, seed=0, classes=0, noise=0.3):
    """Three numbers and a category. `y` depends on all but `x3`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["x1", "x2", "x3"])
    frame["tool"] = random.choice(["a", "b", "c"], rows)
    y = frame.x1 + 0.5 * frame.x2**2 + (frame.tool == "b") + random.normal(0, noise, rows)
    if classes:
        cuts = np.linspace(-0.5, 2.5, classes + 1)[1:-1]
        y = np.array([f"class {number}" for number in range(classes)])[np.digitize(y, cuts)]
    return frame.assign(y=y)
