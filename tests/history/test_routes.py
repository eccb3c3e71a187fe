"""A history gives the same answers by file, through MLflow and over HTTP."""

import json
from contextlib import closing

import mlflow
import numpy as np
import pandas as pd
import pytest
from serving_support import connect, crown, invoke, lotcast_server, register, wait_for
from support import lotcast_json, run_lotcast

from lotcast.operations.tracking.packaging import write_mlflow_model

pytestmark = pytest.mark.servers


def test_a_file_in_any_order_is_answered_from_a_time_on(column, tmp_path):
    model, rows = column[0], column[1][5_900:6_200]
    model.save(tmp_path / "model")
    shuffled = rows.sample(frac=1, random_state=0).rename(columns=str.upper)
    shuffled.to_csv(tmp_path / "rows.csv", index=False, sep=";", date_format="%d.%m.%Y %H:%M")
    command = ("predict", tmp_path / "model", tmp_path / "rows.csv", "-o", tmp_path / "out.csv")
    assert lotcast_json(*command, "--since", "2026-01-09 05:00")["rows"] == 140
    written = pd.read_csv(tmp_path / "out.csv", parse_dates=["time"])
    expected = model.predict(rows).loc[shuffled.index].query("time >= '2026-01-09 05:00'")
    assert written.time.tolist() == expected.time.tolist()
    np.testing.assert_allclose(written.prediction, expected.prediction, rtol=1e-5)
    assert "earlier --since" in run_lotcast(*command, "--since", "2030-01-01", status=2).stderr


def test_pyfunc_uses_the_results_that_it_is_given(column, tmp_path):
    model, rows = column[0], column[1][6_000:6_200]
    write_mlflow_model(model, tmp_path / "model")
    answer = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(rows)
    np.testing.assert_allclose(answer.prediction, model.predict(rows).prediction)


def test_a_server_keeps_its_rows_over_a_restart_and_a_promotion(column, name):
    model, rows = column[0], column[1][6_000:6_090]
    for _ in range(2):
        register(model, name)
    crown(name, 1)
    records, answers = json.loads(rows.to_json(orient="records", date_format="iso")), []

    def send(connection, start, end):
        for row in range(start, end):
            readings = {key: value for key, value in records[row].items() if key != "y"}
            due = [
                {"time": r["time"], "y": r["y"]} for r in records[row - 30 :][: row >= 30] if r["y"]
            ]
            body = json.dumps({"dataframe_records": [*due, readings]})
            answers.append(json.loads(invoke(connection, body))["predictions"][-1])

    def served(connection):
        connection.request("GET", "/version")
        return json.loads(connection.getresponse().read())["model_version"]

    with lotcast_server(name) as (_, port), closing(connect(port)) as connection:
        send(connection, 0, 40)
    with lotcast_server(name) as (_, port), closing(connect(port)) as connection:
        send(connection, 40, 60)
        crown(name, 2)
        wait_for(lambda: served(connection) == 2)
        send(connection, 60, 90)
    answered, expected = pd.DataFrame(answers), model.predict(rows)
    assert answered.time[0] == "2026-01-09T04:00:00" and answered.model_version[89] == 2
    columns = ["prediction", "lower", "upper"]
    np.testing.assert_allclose(answered[columns], expected[columns], rtol=1e-6)
