import numpy as np
import pandas as pd
import pytest
from support import fit, lotcast_json, process_table

from lotcast.analysis.monitoring.batch import old_rows

LINEAR = {"learners": "linear", "max_trials": 1, "holdout": 0.2, "folds": 2}


def find(trained, rows):
    return old_rows(trained.model, trained.record.manifest, rows, trained.model.conventions)


@pytest.fixture(scope="module")
def small():
    return fit(process_table(), **LINEAR)


@pytest.mark.parametrize(
    "rounded",
    [
        lambda rows: rows.round({"x1": 2}),
        lambda rows: rows.round({"x1": 0}),
        lambda rows: rows.round(2),
        lambda rows: rows.assign(x2=[float(f"{value:.2g}") for value in rows.x2]),
    ],
)
def test_rounded_training_rows_are_still_old_and_others_new(small, rounded):
    is_old, _ = find(small, rounded(pd.concat([process_table(), process_table(400, seed=1)])))
    assert is_old[:600].all()
    assert is_old[600:].sum() <= 1


@pytest.mark.parametrize(("rows", "digits"), [(1, 3), (5, 3), (30, 0), (2_000, 0), (2_000, 1)])
def test_new_rows_are_new_however_few_or_coarse(small, rows, digits):
    for seed in range(1, 20):
        is_old, untold = find(small, process_table(rows, seed).round(digits))
        assert (is_old.sum(), untold) == (0, 0)


def test_rows_beyond_the_sample_are_found_by_their_place_or_else_counted():
    trained = fit(process_table(6_000), **LINEAR)
    grown = pd.concat([process_table(6_000), process_table(3_000, seed=1)]).round({"x1": 2})
    is_old, untold = find(trained, grown)
    assert is_old[:6_000].all()
    assert is_old[6_000:].sum() + untold < 20
    is_old, untold = find(trained, grown.sample(frac=1, random_state=0))
    assert is_old.sum() + untold == pytest.approx(6_000, rel=0.05)
    exact = pd.concat([process_table(6_000), process_table(3_000, seed=1)])
    np.testing.assert_array_equal(find(trained, exact)[0], np.arange(9_000) < 6_000)


@pytest.mark.servers
def test_evaluate_marks_rounded_training_rows_as_in_sample(small, tmp_path):
    small.model.save(tmp_path / "model")
    process_table().round({"x1": 2}).to_csv(tmp_path / "rows.csv", index=False)
    assert lotcast_json("evaluate", tmp_path / "model", tmp_path / "rows.csv")["in_sample"]
