import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from serving_support import (
    busy_clients,
    connect,
    crown,
    invoke,
    lotcast_server,
    mlflow_server,
    register,
    wait_for,
)
from support import fit, process_table, run_lotcast

from lotcast.models.ensemble import Blend
from lotcast.operations.serving import live
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.store import client

ROW = {"x1": 1, "x2": 0.5, "x3": None, "tool": "b"}


@pytest.fixture(scope="module")
def models():
    return [fit(process_table(300, seed)).model for seed in (1, 2)]


@pytest.fixture
def two_versions(models, name):
    for model in models:
        register(model, name)
    crown(name, 1)
    return name


@pytest.mark.servers
def test_twenty_clients_lose_nothing_to_a_promotion(models, two_versions):
    body = json.dumps({"dataframe_records": [ROW]})
    with lotcast_server(two_versions) as (process, port):
        with busy_clients(port, body) as logs:
            wait_for(lambda: all(len(log) > 10 for log in logs))
            crown(two_versions, 2)
            wait_for(lambda: all(log[-10][1]["model_version"] == 2 for log in logs))
        process.terminate()
        assert process.wait() == 0
    expected = {n: model.predict(ROW).to_dict("records")[0] for n, model in enumerate(models, 1)}
    for log in logs:
        versions = [answer["model_version"] for _, answer in log]
        assert versions == sorted(versions)
        assert (versions[0], versions[-1]) == (1, 2)
        assert [answer for _, answer in log] == [expected[version] for version in versions]


def test_a_damaged_version_leaves_the_old_one_until_it_is_mended(two_versions, monkeypatch):
    monkeypatch.setattr(live, "_RETRY_SECONDS", 0)
    served = live.LiveModel(two_versions)
    with registry.run_folder(registry.find_version(f"{two_versions}/2").run_id, "model") as folder:
        (arrays,) = folder.rglob("model.npz")
    intact = arrays.read_bytes()
    arrays.write_bytes(intact[:100])
    crown(two_versions, 2)
    served.refresh()
    assert (served.model.identity.version, "damaged" in served.problem) == (1, True)
    arrays.write_bytes(intact)
    served.refresh()
    assert (served.model.identity.version, served.problem) == (2, None)


def test_a_version_that_loads_but_cannot_predict_or_a_lost_alias_changes_nothing(
    models, two_versions
):
    served, good = live.LiveModel(two_versions), models[0]
    spoilt = replace(good.ensemble, combiner=Blend(np.full(len(good.ensemble.members), np.nan)))
    crown(two_versions, register(replace(good, ensemble=spoilt), two_versions))
    served.refresh()
    assert (served.model.identity.version, "not numbers" in served.problem) == (1, True)
    client().delete_registered_model_alias(two_versions, "champion")
    served.refresh()
    assert (served.model.identity.version, "no champion" in served.problem) == (1, True)


def test_a_version_number_stays_pinned(two_versions):
    served = live.LiveModel(f"{two_versions}/1")
    crown(two_versions, 2)
    served.refresh()
    assert (served.model.identity.version, served.problem) == (1, None)


@pytest.mark.servers
def test_mlflows_own_server_answers_what_predict_writes(name, tmp_path):
    def parts(rows, seed):
        frame = process_table(rows, seed, classes=3)
        frame["part"] = [f"P{number}" for number in frame.index]
        frame["tool"] = frame.tool.map({"a": "007", "b": "12", "c": "3"})
        frame["count"] = frame.x1.round().astype("Int64").mask(frame.index % 7 == 0)
        frame["made"] = pd.date_range("2024-01-01", periods=rows, freq="7h").astype(str)
        return frame

    crown(name, register(fit(parts(300, 0), id="part", split="random").model, name))
    rows = parts(40, 1).drop(columns="y")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    run_lotcast("predict", name, tmp_path / "rows.csv", "-o", tmp_path / "out.parquet")
    expected = pd.read_parquet(tmp_path / "out.parquet").to_dict("records")
    with mlflow_server(name) as port, closing(connect(port)) as connection:
        answers = []
        for key in ("split", "records"):
            payload = rows.to_json(orient=key, index=False, double_precision=15)
            answers.append(invoke(connection, f'{{"dataframe_{key}":{payload}}}'))
        answers.append(invoke(connection, rows.to_csv(index=False), {"Content-Type": "text/csv"}))
    for answer in answers:
        predictions = json.loads(answer)["predictions"]
        assert predictions == expected
        assert list(predictions[0]) == list(expected[0])
