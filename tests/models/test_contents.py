import numpy as np
import pytest
from coating_line import coating_line
from support import fit, prepare

import lotcast
from lotcast import UserError
from lotcast.analysis.report import render_report
from lotcast.models.contents import describe_contents
from lotcast.simulate import GRADES, production_line

ROWS = coating_line(600)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("contents") / "model"
    fit(ROWS, lot="lot", keep_rows=False, learners="knn,linear,lightgbm").model.save(path)
    return path


def test_a_model_says_what_it_holds():
    text = describe_contents(fit(ROWS, lot="lot", learners="knn", max_trials=1).model)
    assert "the inputs of all 600 training rows" in text
    assert "In 'knn' it can hold every row with its outcome" in text


def test_without_rows_the_folder_has_no_row_outcome_or_lot(folder):
    with np.load(folder / "model.npz") as arrays:
        stored = np.concatenate([array.astype(np.float32).ravel() for array in arrays.values()])
    for name in ("y", "speed"):
        # Extremes, quantiles and the thresholds of trees may be real values.
        assert np.isin(ROWS[name].to_numpy(np.float32), stored).mean() < 0.02 + 0.1 * (name != "y")
    assert "L0-" not in (folder / "model.json").read_text()
    model = lotcast.load(folder)
    assert "knn" not in {row["learner"] for row in model.card.leaderboard}
    assert any("`keep_rows: false` forbids" in note for note in model.card.notes)
    assert "no row or outcome" in render_report(model)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_without_rows_dead_sensors_reasons_and_settings_still_work(folder):
    model, new = lotcast.load(folder), coating_line(2_000, seed=1)
    for dead, least in (("bath_c", 0.85), ("tool", 0.82)):
        told = model.predict(new.assign(**{dead: np.nan}))
        assert np.sqrt(np.square(told.prediction - new.y).mean()) < 1.25 * least
        assert new.y.between(told.lower, told.upper).mean() == pytest.approx(0.9, abs=0.05)
    assert model.explain(new.head(1).assign(speed=145)).main_reason[0] == "speed"
    found = model.recommend(maximize=True, vary="speed", candidates=1)
    assert found.candidates[0].settings["speed"] > 135
    assert "keeps no training rows" in found.notes[0]


def test_without_rows_nothing_is_tried_that_would_hold_them():
    settings = {"target": "grade", "grades": GRADES, "late": "measured_*", "keep_rows": False}
    configs = [c.config for c in prepare(production_line(), **settings).portfolio.candidates]
    used = {name for config in configs for name in (config.learner, *config.transformers)}
    assert {"lightgbm", "catboost"} <= used
    assert not used & {"gaussian_process", "distribution", "measurements", "neighbours"}
    with pytest.raises(UserError, match="keep_rows: false"):
        prepare(ROWS, learners="svm", keep_rows=False)
