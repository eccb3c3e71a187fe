"""A model learns from traces, and gives the same answers wherever they come from."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from batch_processes import CAUSES, NOISE
from support import fit, lotcast_json

import lotcast
from lotcast import UserError
from lotcast.analysis.monitoring.verdict import check_rows
from lotcast.analysis.report.page import render_report
from lotcast.models.traces import Traces
from lotcast.operations.serving.protocol import table_from_csv, table_from_json
from lotcast.operations.tracking.packaging import write_mlflow_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def few(reactor):
    trained, results, traces = reactor
    results, traces = results[:4], traces[traces.batch.isin(results.batch[:4])]
    return trained.model, results, traces, trained.model.predict(results, traces=traces).prediction


def records(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


def test_the_cause_is_learnt_named_and_drawn(reactor):
    trained, results, traces = reactor
    model = trained.model
    errors = model.predict(results, traces=traces).prediction - results.y
    assert np.sqrt(np.mean(errors**2)) < 1.1 * NOISE
    assert CAUSES["ramp"] in model.findings.drivers[0].columns
    assert model.findings.overlays[0].channel == "temperature"
    assert "Highest y" in render_report(model)


def test_a_result_without_a_trace_is_predicted_and_flagged(few):
    model, results, traces, expected = few
    answer = model.predict(results, traces=traces[traces.batch != results.batch[1]])
    assert answer.unusual_reason.tolist() == ["", "no trace was found", "", ""]
    assert (answer.upper - answer.lower)[1] > 2 * (answer.upper - answer.lower)[0]
    np.testing.assert_allclose(answer.prediction.drop(1), expected.drop(1), rtol=1e-6)
    assert model.predict(results[:1], traces=traces[-5:]).unusual.all()


def test_missing_traces_and_channels_are_refused(few):
    model, results, traces, _ = few
    with pytest.raises(UserError, match="--traces"):
        model.predict(results)
    with pytest.raises(UserError, match="lack 'pressure'"):
        model.predict(results, traces=traces.drop(columns="pressure"))
    with pytest.raises(UserError, match="takes 1 source"):
        model.predict(results, traces=[traces, traces])


def test_requests_and_pyfunc_agree(few, tmp_path):
    model, results, traces, expected = few
    nested = results.assign(traces=[records(own.iloc[:, 1:]) for _, own in traces.groupby("batch")])
    split = json.loads(traces.to_json(orient="split", date_format="iso"))
    for body in (
        {"dataframe_records": records(results), "traces": records(traces)},
        {"dataframe_records": records(results), "traces": split},
        {"dataframe_records": records(nested)},
        {"dataframe_split": split},
    ):
        frame = table_from_json(model, json.dumps(body).encode()).frame
        np.testing.assert_allclose(model.predict_array(frame)[:, 0], expected, rtol=1e-6)
    frame = table_from_csv(model, traces.to_csv(index=False).encode()).frame
    np.testing.assert_allclose(model.predict_array(frame)[:, 0], expected, rtol=1e-6)
    with pytest.raises(UserError, match="must hold the readings"):
        table_from_json(model, json.dumps({"inputs": {"batch": "a"}, "traces": "t.csv"}).encode())

    write_mlflow_model(model, tmp_path / "model")
    loaded = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    for table in (traces, nested):
        np.testing.assert_allclose(loaded.predict(table).prediction, expected, rtol=1e-6)


@pytest.mark.servers
def test_the_command_agrees(few, tmp_path):
    model, results, traces, expected = few
    model.save(tmp_path / "model")
    results.to_csv(tmp_path / "results.csv", index=False)
    traces.rename(columns=str.upper).to_csv(tmp_path / "traces.csv", index=False)
    lotcast_json(
        "predict", "model/", "results.csv", "--traces", "traces.csv", "-o", "out.csv", cwd=tmp_path
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").prediction, expected, rtol=1e-5)
    assert len(lotcast.load(tmp_path / "model").explain(results, traces=traces)) == 4


def test_monitoring_sees_a_channel_drift(reactor):
    trained, results, traces = reactor
    assert not check_rows(trained.model, results, traces=Traces([traces])).flagged
    shifted = Traces([traces.assign(pressure=traces.pressure + 1)])
    drifted = check_rows(trained.model, results, traces=shifted).drifted_columns
    assert "mean pressure" in drifted


def test_windows_combine_with_a_lab_delay_and_segments():
    random = np.random.default_rng(0)
    times = pd.date_range("2027-01-04", periods=3_000, freq="min")
    traces = pd.DataFrame({"time": times.repeat(2), "tool": ["a", "b"] * 3_000})
    traces["flow"] = random.normal(size=6_000)
    peaks = traces.groupby("tool").flow.transform(lambda flow: flow.rolling(10, 1).max())
    drift = 3 * np.sin(np.arange(6_000) / 500)
    results = traces[["time", "tool"]].assign(y=2 * peaks + drift + random.normal(0, 0.1, 6_000))
    results = results[results.time.dt.minute % 10 == 9]
    settings = {"time": "time", "lab_delay": "10min", "segment": "tool", "learners": "linear"}
    model = fit(results[:500], traces=traces, **settings).model
    errors = model.predict(results[500:], traces=traces).prediction - results.y[500:]
    assert np.sqrt(np.mean(errors**2)) < 0.4
    late = model.live().predict({"time": times[2_499], "tool": "a", "y": 1.0})
    assert len(late) == 1
