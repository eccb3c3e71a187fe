import numpy as np
import pandas as pd
import pytest
from support import fit, process_table, run_context

from lotcast.models.ensemble import Ensemble
from lotcast.simulate import GRADES, bonding_line, production_line
from lotcast.training.inspection.drivers import find_drivers
from lotcast.training.inspection.partial_dependence import NO_DIRECTION

ONE_FIT = {"learners": "lightgbm", "max_trials": 1, "holdout": 0.3, "folds": 2}


def by_lead(model):
    return {driver.columns[0]: driver for driver in model.findings.drivers}


@pytest.mark.parametrize("seed", range(3))
def test_true_drivers_rank_first_and_noise_last(seed):
    drivers = fit(bonding_line(seed=seed), "strength", **ONE_FIT).model.findings.drivers
    assert sorted(drivers[0].columns) == ["oven_c", "oven_probe_c"]
    true = {"cure_min", "press_bar", "glue_g", "primer", "humidity_pct"}
    assert {driver.label for driver in drivers[1:6]} == true
    assert {driver.label for driver in drivers[6:]} == {"noise_1", "noise_2", "noise_3"}
    assert [driver.clear for driver in drivers] == [True] * 6 + [False] * 3
    assert sum(driver.share for driver in drivers) == pytest.approx(1)


def test_directions_and_curves_follow_the_truth():
    frame = process_table(1_500).assign(x1=lambda rows: 1e7 - rows.x1)
    drivers = by_lead(fit(frame, **ONE_FIT).model)
    assert drivers["x1"].direction == "y is lower at higher values"
    assert abs(float(drivers["x2"].direction.removeprefix("y is lowest near "))) < 0.5
    assert drivers["tool"].direction.startswith("y is highest for b")
    curve = drivers["x1"].curve
    assert np.polyfit(curve.values, curve.predicted[:, 0], 1)[0] == pytest.approx(-1, abs=0.15)
    assert curve.span[::3] == pytest.approx([frame.x1.min(), frame.x1.max()], abs=1e-3)


def test_grades_are_better_or_worse():
    drivers = by_lead(fit(production_line(), "grade", grades=GRADES, late="measured_*").model)
    assert drivers["cooling_s"].direction == "grade is better at higher values"
    assert drivers["resin"].direction.endswith(", worst for regrind")
    assert not any(name.startswith("measured") for name in drivers)


def test_a_pure_interaction_counts_and_has_no_direction():
    frame = process_table(1_000).assign(y=lambda rows: np.sign(rows.x1 * rows.x2))
    frame["y"] += np.random.default_rng(1).normal(0, 0.5, 1_000)
    drivers = fit(frame, **ONE_FIT).model.findings.drivers
    assert {driver.label for driver in drivers[:2]} == {"x1", "x2"}
    assert {driver.direction for driver in drivers[:2]} == {NO_DIRECTION}


def test_the_driver_of_a_rare_failure_is_found():
    frame = process_table(4_000)
    frame["y"] = np.where(frame.x3 + 0.3 * np.random.default_rng(1).normal(size=4_000) > 2.3, 1, 0)
    first = fit(frame, **ONE_FIT).model.findings.drivers[0]
    assert (first.label, first.direction) == (
        "x3",
        "The chance of y = 1 is higher at higher values",
    )


def test_memorised_noise_is_no_driver():
    frame = process_table(300).assign(y=np.random.default_rng(5).normal(size=300))
    assert not any(d.clear for d in fit(frame, learners="extra_trees").model.findings.drivers)


def test_a_wide_table_needs_few_predictions_and_keeps_little(monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(500, 400))).add_prefix("s")
    frame["y"] = frame.s17 + 1.5 * np.abs(frame.s355) + random.normal(0, 0.5, 500)
    trained = fit(frame, **ONE_FIT)
    counts, predict = [], Ensemble.predict
    monkeypatch.setattr(
        Ensemble, "predict", lambda self, rows: counts.append(len(rows)) or predict(self, rows)
    )
    object.__setattr__(trained.evaluation.prepared.problem, "budget_seconds", 1e-3)
    findings = find_drivers(trained.evaluation, run_context())
    assert {driver.label for driver in findings.drivers[:2]} == {"s17", "s355"}
    assert sum(counts) < 4_000
    assert findings.domain.sample.size <= 250_000
