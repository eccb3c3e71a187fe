import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lot_processes import process_in_lots
from support import fit, lotcast_json, run_lotcast

from lotcast.analysis.labelled import predict_labelled, score_labelled
from lotcast.analysis.lot_scores import score_lots
from lotcast.tables.parts import PART_BYTES


@pytest.fixture(scope="module")
def model():
    return fit(process_in_lots(50, 20, 0, 0.5, 0.5), spec={"lower": -1, "upper": 3.5}).model


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lots")
    model.save(folder / "model")
    process_in_lots(200, 20, 1, 0.5, 0.5).to_parquet(folder / "parts.parquet")
    return folder


@pytest.mark.servers
def test_predict_streams_lots_and_shows_a_bar_on_a_terminal(model, folder):
    pty = pytest.importorskip("pty")
    parts = process_in_lots(PART_BYTES // 4_000, 50, 2).sample(frac=1, random_state=0)
    parts.to_csv(folder / "many.csv", index=False)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "lotcast", "predict", "./model", "many.csv", "--per-lot"]
    with subprocess.Popen(
        [*command, "-o", "lots.parquet"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as running:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", 0) as stream, pytest.raises((OSError, StopIteration)):
            while True:
                shown += next(stream)
        assert f"Wrote {parts.lot.nunique():,} lots".encode() in running.stdout.read()
    assert b"Predicting" in shown
    written = pd.read_parquet(folder / "lots.parquet")
    pd.testing.assert_frame_equal(written, model.predict_lots(parts), check_dtype=False)


@pytest.mark.servers
@pytest.mark.parametrize(
    ("output", "message"), [("parts.parquet", "is an input"), ("out.doc", "tell the format")]
)
def test_predict_checks_the_output_before_it_looks_for_the_model(folder, output, message):
    done = run_lotcast("predict", "./absent", "parts.parquet", "-o", output, status=2, cwd=folder)
    assert message in done.stderr


@pytest.mark.servers
def test_evaluate_reports_lots_intervals_and_yield(model, folder):
    result = lotcast_json("evaluate", folder / "model", folder / "parts.parquet", "--lot", "lot")
    parts = pd.read_parquet(folder / "parts.parquet")
    lots, actual = model.predict_lots(parts), parts.groupby("lot", sort=False).y.mean().to_numpy()
    assert result["lots"] == 200
    assert result["lot_mae"] == pytest.approx(np.abs(lots["mean"] - actual).mean())
    assert result["lot_coverage"] == np.mean(
        (lots.mean_lower <= actual) & (actual <= lots.mean_upper)
    )
    assert result["actual_yield"] == parts.y.between(-1, 3.5).mean()
    assert result["predicted_yield"] == pytest.approx(lots.rate_in_spec.mean())
    for coverage in ("interval_coverage", "lot_yield_coverage"):
        assert result[coverage] == pytest.approx(0.9, abs=0.07)


def test_classes_are_scored_by_lot_only_if_the_rows_name_lots():
    parts = process_in_lots(30, 20, 0)
    parts = parts.assign(y=np.where(parts.y > 2, "fail", "pass"))
    model = fit(parts, costs={"escape": 4, "false_reject": 1}).model
    labelled = predict_labelled(model, parts)
    actual = (parts.y == "fail").groupby(parts.lot, sort=False).mean().to_numpy()
    error = np.abs(model.predict_lots(parts).rate_fail - actual).mean()
    assert score_lots(model, labelled)["lot_mae"] == pytest.approx(error)
    assert score_lots(model, predict_labelled(model, parts.drop(columns="lot"))) == {}
    escaped = model.predict(parts[parts.y == "fail"]).prediction == "pass"
    assert score_labelled(model, labelled).others["escape_rate"] == escaped.mean()


def test_the_mlflow_signature_lists_the_output_columns(model, folder):
    import mlflow.pyfunc

    from lotcast.operations.tracking.packaging import write_mlflow_model

    write_mlflow_model(model, folder / "mlflow")
    packaged, parts = mlflow.pyfunc.load_model(folder / "mlflow"), process_in_lots(2, 2, 0)
    assert packaged.predict(parts).equals(model.predict(parts))
    assert packaged.metadata.get_output_schema().input_names() == list(model.predict(parts))
