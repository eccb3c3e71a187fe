import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import fit, process_table

import lotcast
from lotcast.core.errors import UserError
from lotcast.operations.batch import predict_to_file
from lotcast.tables import ReadOptions

EVERY_LEARNER = {"learners": [], "max_trials": 10, "holdout": 0.2}


def mixed_table(rows=300, seed=0, classes=3):
    frame = process_table(rows, seed, classes)
    random = np.random.default_rng(seed)
    frame.loc[random.random(rows) < 0.1, "x1"] = np.nan
    frame.loc[random.random(rows) < 0.1, "tool"] = None
    return frame.assign(
        serial=[f"{number:05}" for number in range(rows)],
        is_night=random.random(rows) < 0.5,
        operator=random.choice([f"op{number}" for number in range(30)], rows),
        made=pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(0, 9_000, rows), "h"),
    ).rename(columns={"x2": 'Größe [µm], "a": {b}', "x3": "<温度>"})


@pytest.fixture(scope="module", params=[0, 3], ids=["regression", "classes"])
def model(request):
    return fit(mixed_table(classes=request.param), split="random", **EVERY_LEARNER).model


def test_a_row_predicts_the_same_alone_as_in_a_batch(model):
    rows = mixed_table(700, seed=1)
    batch = model.predict(rows)
    alone = pd.concat([model.predict(rows.iloc[[index]]) for index in range(0, 700, 35)])
    pd.testing.assert_frame_equal(alone, batch.iloc[::35], rtol=1e-10, atol=1e-10)
    record = model.predict(rows.iloc[3].to_dict())
    pd.testing.assert_frame_equal(record.set_axis([3]), batch.iloc[[3]], rtol=1e-10, atol=1e-10)


def test_order_spelling_and_extra_columns_make_no_difference(model):
    rows = mixed_table(40, seed=1)
    changed = rows.assign(extra="x", tool=rows.tool.str.upper() + " ").iloc[:, ::-1]
    changed = changed.rename(columns={"x1": " X1"})
    pd.testing.assert_frame_equal(model.predict(changed), model.predict(rows))


def test_unseen_categories_and_infinities_count_as_missing(model):
    rows = mixed_table(20, seed=1)
    odd, missing = rows.assign(tool="never", x1=np.inf), rows.assign(tool=None, x1=np.nan)
    numbers = [model.predict(part).select_dtypes(float) for part in (odd, missing)]
    pd.testing.assert_frame_equal(*numbers)
    assert np.isfinite(model.predict(rows.assign(x1=1e300)).select_dtypes(float)).all(axis=None)


def test_a_missing_column_is_named_with_its_nearest_match(model):
    with pytest.raises(UserError, match=r"lack 'operator'.*Did you mean 'operater'"):
        model.predict(mixed_table(5).rename(columns={"operator": "operater"}))


def test_predictions_lead_with_the_id_and_keep_the_index(model):
    rows = mixed_table(5, seed=1).set_axis([9, 7, 5, 3, 1])
    predicted = model.predict(rows)
    assert list(predicted.columns[:2]) == ["serial", "prediction"]
    pd.testing.assert_series_equal(predicted.serial, rows.serial)
    assert model.predict(rows.iloc[:0]).columns.equals(predicted.columns)


@pytest.mark.servers
def test_a_saved_model_is_data_and_needs_no_heavy_library(model, tmp_path):
    rows = mixed_table(30, seed=1)
    rows.to_parquet(tmp_path / "rows.parquet")
    model.save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".npz"}
    script = (
        "import lotcast, sys; lotcast.load('model').predict('rows.parquet').to_parquet('out');"
        "assert not {'mlflow', 'prefect', 'lightgbm', 'xgboost', 'catboost'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), model.predict(rows))


@pytest.mark.parametrize("file", ["lotcast.json", "model.json", "model.npz"])
@pytest.mark.parametrize("damage", ["cut", "removed", "changed"])
def test_a_damaged_model_is_refused(model, tmp_path, file, damage):
    model.save(tmp_path / "model")
    path = tmp_path / "model" / file
    raw = path.read_bytes()
    path.unlink()
    if damage != "removed":
        path.write_bytes(raw[: len(raw) // 2] if damage == "cut" else raw.replace(b"1", b"0"))
    with pytest.raises(UserError, match=r"damaged|no Lotcast model"):
        lotcast.load(tmp_path / "model")


def test_a_newer_format_is_refused(model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "model" / "lotcast.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match=r"format 99.*Upgrade Lotcast"):
        lotcast.load(tmp_path / "model")


@pytest.mark.parametrize(
    "labels", [["01", "02", "1"], [True, False], ["青黑色", "红褐色"], [3, 10], ["1.0", "2.0"]]
)
def test_labels_come_back_as_written(labels):
    frame = process_table(200)
    frame["y"] = np.array(labels)[pd.qcut(frame.y, len(labels), labels=False)]
    model = fit(frame, holdout=0.2).model
    predicted = model.predict(frame)
    assert (predicted.prediction == frame.y).mean() > 0.8
    assert {f"p_{label}" for label in labels} < set(predicted.columns)
    assert set(model.predict_proba(frame).columns) == set(labels)


@pytest.mark.parametrize("labels", [[False, True], [0.0, 1.0], ["01", "1"]])
def test_a_written_file_spells_labels_as_training_did(labels, tmp_path):
    frame = process_table(200).assign(y=lambda rows: np.array(labels)[(rows.y > 1).astype(int)])
    predict_to_file(fit(frame, holdout=0.2).model, frame, tmp_path / "out.csv", ReadOptions())
    assert set(pd.read_csv(tmp_path / "out.csv", dtype=str).prediction) == set(map(str, labels))


def test_a_class_with_one_row_and_rows_without_labels_just_work():
    frame = process_table(150, classes=2)
    frame.loc[0, "y"], frame.loc[1:5, "y"] = "scrap", None
    model = fit(frame, learners=[], max_trials=6).model
    assert model.card.rows == 145
    assert "Left out 5 rows with no 'y'." in model.card.notes
    chances = model.predict_proba(frame)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-6)
    assert 0 < chances["scrap"].mean() < 0.05


def test_small_differences_between_large_numbers_survive():
    frame = process_table(400).assign(x1=lambda rows: 1e12 + rows.x1)
    assert fit(frame, holdout=0.2).model.card.score.others["r2"] > 0.8
