"""What tests share: the command line as a user runs it, and quick fits without any server."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lotcast.analysis.model import Model
from lotcast.recipes.recipe import load_recipe
from lotcast.training.assembly import assemble
from lotcast.training.budget import Budget
from lotcast.training.ensembling.postprocess import post_process
from lotcast.training.ensembling.selection import choose_ensembles
from lotcast.training.evaluation import evaluate_held_out
from lotcast.training.fitting.jobs import Fitter
from lotcast.training.fitting.refit import Refits
from lotcast.training.gate.champion_comparison import ChampionComparison
from lotcast.training.ingestion.steps import Intake
from lotcast.training.inspection.drivers import find_drivers
from lotcast.training.tuning.brief import Brief
from lotcast.training.tuning.strategy import tuner_for
from lotcast.training.tuning.trials import Journal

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


class InlineWorkers:
    """Runs each job at once in this process."""

    count = 1

    def share(self, data):
        self._fitter = Fitter(data)

    def submit(self, job):
        future = Future()
        future.set_result(self._fitter.run(job))
        return future


def fit(frame, target="y", champion=None, workers=None, **settings):
    """The training flow's stages without Prefect or MLflow. The model is not registered."""
    prepared = Intake(load_recipe(target=target, **QUICK | settings), frame).prepared
    budget = Budget(prepared.problem.recipe.budget, time.monotonic())
    workers = workers or InlineWorkers()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        contest, journal = ChampionComparison(prepared, champion), Journal(Path(folder))
        tuner = tuner_for(Brief(prepared, workers, budget, journal, walk=contest.walk))
        choices = [post_process(c) for c in choose_ensembles(tuner.run(), budget.left_for_fits)]
        refits = Refits(choices, workers, budget, contest.walk)
        held_out = [(split, pending.result()) for split, pending in refits.held_out]
        evaluation = evaluate_held_out(prepared, held_out)
        findings = find_drivers(prepared, evaluation, budget)
        outer = [pending.choice for _, pending in refits.held_out]
        model = assemble(choices[-1], refits.shipped.result(), evaluation, findings, outer)
        record = contest.record(evaluation, [(split, fits.result()) for split, fits in refits.walk])
    return SimpleNamespace(
        model=Model.of(model),
        evaluation=evaluation,
        choices=choices,
        prepared=prepared,
        record=record,
    )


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
