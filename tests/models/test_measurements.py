import numpy as np
import pandas as pd
import pytest
from awkward_tables import assert_dependable
from rare_failures import rare_failures
from support import fit, process_table
from threadpoolctl import threadpool_limits

from lotcast.core.dataset import Dataset
from lotcast.core.errors import UserError
from lotcast.metrics.losses import row_losses
from lotcast.models.folder import load_model
from lotcast.transformers import fit_transformer

LATE = ["width", "roughness", "finish", "sampled"]


def parts(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["feed", "speed", "hum"])
    feed, speed, noise = frame.feed, frame.speed, random.normal(size=(4, rows))
    frame["width"] = 1e6 + 0.01 * (feed + np.exp(feed / 2) * 0.2 * noise[0])
    frame["roughness"] = np.exp(speed + 0.5 * noise[1])
    frame["finish"] = np.array(["dull", "even", "shiny"])[np.digitize(speed, [-0.5, 0.5])]
    frame["sampled"] = (5 + 2 * np.abs(feed) + 0.2 * noise[2]).where(random.random(rows) < 0.2)
    return frame.assign(y=(frame.width - 1e6) * 100 + np.log(frame.roughness) + 0.1 * noise[3])


@pytest.fixture(scope="module")
def model():
    settings = {"learners": "two_stage", "max_trials": 1, "holdout": 0.2, "folds": 2}
    return fit(parts(2_000, 0), late=LATE, **settings).model


@pytest.fixture(scope="module")
def new():
    return parts(3_000, 1)


def test_predictions_neither_need_nor_use_the_measurements(model, new):
    pd.testing.assert_frame_equal(model.predict(new.drop(columns=LATE)), model.predict(new))
    # The score is that of the settings alone, whose best is 0.57.
    assert 0.5 < model.card.score.value < 0.68


@pytest.mark.parametrize("name", ["width", "roughness", "sampled"])
def test_ranges_hold_nine_in_ten_and_expectations_are_unbiased(model, new, name):
    known = new.dropna(subset=name)
    predicted, truth = model.predict_measurements(known.drop(columns=LATE)), known[name]
    assert (
        0.86 < truth.between(predicted[f"lower_{name}"], predicted[f"upper_{name}"]).mean() < 0.94
    )
    errors = truth - predicted[f"expected_{name}"]
    assert abs(errors.mean()) < 0.05 * truth.std()
    assert errors.std() < 0.75 * truth.std()


def test_ranges_widen_where_the_process_varies_more(model):
    ranges = model.predict_measurements({"feed": [-1.5, 1.5], "speed": [0, 0], "hum": [0, 0]})
    steady, wild = ranges.upper_width - ranges.lower_width
    assert wild > 2 * steady


def test_a_categorical_measurement_gets_its_likeliest_level(model, new):
    predicted = model.predict_measurements(new)
    assert (predicted.expected_finish == new.finish).mean() > 0.95
    assert predicted.chance_finish.between(0.3, 1).all()


def test_saved_measurements_predict_the_same_for_any_number_of_rows(model, new, tmp_path):
    model.save(tmp_path / "model")
    loaded, whole = load_model(tmp_path / "model"), model.predict_measurements(new)
    pd.testing.assert_frame_equal(loaded.predict_measurements(new[7:8]), whole[7:8])
    assert list(loaded.predict_measurements(new[:0])) == list(whole)


def test_a_model_without_measurements_says_so():
    frame = process_table(100)
    with pytest.raises(UserError, match="Train it with --late"):
        fit(frame, learners="linear", holdout=0.2).model.predict_measurements(frame)


def test_ranges_allow_for_drift_when_rows_have_a_time():
    random = np.random.default_rng(0)
    day = np.arange(1_500)
    # The sensor names the week exactly, which helps between known weeks and not past them.
    week = day // 7
    drifting = random.normal(size=week.max() + 1)[week] + random.normal(0, 0.1, len(day))
    frame = pd.DataFrame({"day": day, "wear": week + 0.5, "size": drifting, "y": drifting})
    model = fit(frame[:1_000], time="day", late="size", keep="wear", learners="linear").model
    ranges = model.predict_measurements(frame[1_000:])
    assert frame["size"][1_000:].between(ranges.lower_size, ranges.upper_size).mean() > 0.7


@pytest.mark.parametrize("transformer", ["measurements", "measurements_only"])
def test_the_first_stage_never_learns_from_a_rows_own_lot(transformer):
    random = np.random.default_rng(0)
    lot = np.arange(1_500) // 5
    features = random.normal(size=(300, 3)).astype(np.float32)[lot]
    late = random.normal(size=(300, 1)).astype(np.float32)[lot]
    data = Dataset(features, late[:, 0], np.zeros(3, int), 0, groups=lot, late=late)
    with threadpool_limits(1):
        _, train = fit_transformer(transformer, data)
    assert abs(np.corrcoef(train.features[:, -1], late[:, 0])[0, 1]) < 0.2


def test_the_first_stage_takes_hundreds_of_settings(tmp_path):
    random = np.random.default_rng(0)
    causes = random.normal(size=(500, 4))
    features = np.float32(causes @ random.normal(size=(4, 600)) + random.normal(size=(500, 600)))
    data = Dataset(features, causes[:, 0], np.zeros(600, int), 0, late=np.float32(causes[:, :1]))
    with threadpool_limits(1):
        transformer, _ = fit_transformer("measurements", data.take(np.arange(400)))
    predicted = assert_dependable(transformer, "transform", features[400:], tmp_path)[:, -1]
    assert np.corrcoef(predicted, causes[400:, 0])[0, 1] > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_precise_measurements_clearly_help_with_a_rare_failure(seed):
    frame, new = rare_failures(400, seed), rare_failures(4_000, 99)
    settings = {"holdout": 0.1, "folds": 3, "max_trials": 6}
    losses = {}
    for role, more in {"ignore": "", "late": ",two_stage,distribution"}.items():
        learners = f"lightgbm,linear,extra_trees{more}"
        model = fit(frame, "result", learners=learners, **settings, **{role: "size*"}).model
        truth = model.target.encode(new.result, model.conventions).astype(int)
        losses[role] = row_losses(truth, model.predict_array(new)).mean()
    assert losses["late"] < 0.75 * losses["ignore"]
