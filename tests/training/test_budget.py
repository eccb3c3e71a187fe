"""The budget is a ceiling, whatever the workers do. A driven clock keeps these tests exact."""

from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace

import pytest
from support import InlineWorkers, fit, process_table

from lotcast.training.budget import Budget, Clock
from lotcast.training.fitting.workers import LocalWorkers


class TimedWorkers(InlineWorkers):
    """Every fit takes this long on `clock`, and says so."""

    def __init__(self, seconds):
        self.now, self._seconds = 0.0, seconds
        self.clock = Clock(now=lambda: self.now)

    def submit(self, job):
        outcome, timed = super().submit(job).result(), Future()
        self.now += self._seconds
        timed.set_result(replace(outcome, fit_seconds=self._seconds, busy_seconds=self._seconds))
        return timed


def test_a_clock_leaves_out_the_time_spent_waiting():
    workers = TimedWorkers(0)
    budget = Budget(30, workers.clock)
    workers.now = 25
    workers.clock.leave_out(20)
    assert budget.left == 25 and budget.left_for_fits == pytest.approx(23.1)


@pytest.mark.parametrize(("budget", "holdout"), [(20, 0.2), (40, 0.2), (40, None)])
def test_a_training_fills_its_budget_and_never_passes_it(budget, holdout):
    workers = TimedWorkers(0.4)
    keys = {"learners": "linear,knn", "tuning": "tpe", "max_trials": None, "holdout": holdout}
    trained = fit(process_table(200), workers=workers, clock=workers.clock, budget=budget, **keys)
    assert len(trained.evaluation.choices.search.trials) > 3
    assert 0.6 * budget < workers.now < budget


DYING = """
import os, pathlib
from lotcast.learners import linear

SPEC = {"transformers": ["standardize"]}


def fit(train, params, control):
    stage = "refit" if control.valid is None else "trial"
    mark = pathlib.Path(__file__).with_name(stage)
    if ALWAYS or not mark.exists():
        mark.touch()
        os._exit(1)
    return linear.fit(train, {"penalty": 0.01}, control)
"""


@pytest.mark.parametrize("always", [False, True])
def test_a_dying_worker_costs_at_most_its_own_learner(tmp_path, monkeypatch, always):
    plugin = f"dying_{always}".lower()
    (tmp_path / f"{plugin}.py").write_text(f"ALWAYS = {always}" + DYING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    frame = process_table(300).assign(y=lambda rows: rows.x1 + 0.1 * rows.y)
    with closing(LocalWorkers(tmp_path)) as workers:
        keys = {"learners": f"{plugin},lightgbm", "holdout": 0.3, "folds": 2, "max_trials": 4}
        model = fit(frame, workers=workers, **keys).model
    learners = {fits[0].config.learner for fits in model.ensemble.members}
    assert (plugin in learners) != always
    assert any("worker process died" in note for note in model.card.notes) == always
    assert (tmp_path / "refit").exists() != always
    assert model.card.score.others["r2"] > 0.9
