"""Each private call against the real library, so that an upgrade that breaks one says which."""

import asyncio
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import lightgbm
import loky
import numpy as np
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from lotcast.core import private_api
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.servers.server import Server, free_port
from lotcast.operations.tracking.store import client, experiment_id
from lotcast.operations.workspace.home import Workspace


@pytest.mark.servers
def test_importing_it_imports_no_library():
    script = "import sys, lotcast.core.private_api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"prefect", "mlflow", "numba", "lightgbm", "loky"} & set(loaded)


def double(values):
    for at in range(len(values)):
        values[at] *= 2


def test_numba_compiles_without_its_runtime():
    values = np.ones(3)
    private_api.numba_compile(double, "void(float64[::1])", **private_api.NUMBA_BARE)(values)
    assert values.tolist() == [2, 2, 2]


def test_lightgbm_drops_the_initial_margins():
    rows = lightgbm.Dataset(np.arange(50.0)[:, None], np.arange(50.0), init_score=np.ones(50))
    private_api.lightgbm_drop_init_score(lightgbm.Booster({"verbose": -1}, rows))
    assert rows.get_init_score() is None


def test_lightgbm_leaves_its_network():
    assert private_api.lightgbm_leave_network() == 0


def test_lokys_context_passes_on_the_environment():
    import joblib  # noqa: F401

    context = private_api.loky_context()
    with loky.ProcessPoolExecutor(1, context=context, env={"LOTCAST_PROBE": "set"}) as pool:
        answer = pool.submit(os.getenv, "LOTCAST_PROBE")
        assert answer.result() == "set"


@pytest.mark.servers
def test_prefect_migrates_serves_runs_a_flow_and_gets_its_log(new_home):
    # An empty database, so that no cached blank one stands in for the migration.
    workspace = Workspace.current()
    (workspace.folder("prefect") / "prefect.db").touch()
    connection = PrefectConnection(workspace)
    from prefect import flow, get_client, get_run_logger

    @flow
    def probe():
        get_run_logger().info("last words")

    with connection.open(), get_client(sync_client=True) as prefect:
        run = prefect.create_flow_run(probe)
        with private_api.prefect_delivery():
            private_api.prefect_run_flow(probe, run.id)
        assert prefect.read_flow_run(run.id).state.is_completed()
        assert "last words" in [log.message for log in prefect.read_logs()]


def test_prefect_knows_the_next_run():
    due = asyncio.run(private_api.prefect_next_run(cron="0 2 * * *", timezone="UTC"))
    assert due.hour == 2
    assert timedelta(0) < due - datetime.now(UTC) <= timedelta(days=1)


@pytest.mark.servers
def test_mlflow_serves_the_store_and_answers_a_probe():
    server = Server("mlflow", Workspace.current())
    try:
        server.listen("127.0.0.1", free_port("127.0.0.1"), [])
        server.wait_until_ready()
        assert private_api.mlflow_server_status(server.url, 30) == 200
    finally:
        server.stop()


def test_mlflow_creates_a_store_that_can_be_moved(tmp_path):
    database, before, after = tmp_path / "store.db", tmp_path / "before", tmp_path / "after"
    private_api.mlflow_create_store(f"sqlite:///{database}", before.as_uri())
    mlflow = MlflowClient(f"sqlite:///{database}")
    run = mlflow.create_run("0").info
    assert private_api.mlflow_local_folder(run.artifact_uri).is_relative_to(before)
    with closing(sqlite3.connect(database)) as connection:
        private_api.mlflow_relocate(connection, after.as_uri())
    assert mlflow.get_run(run.run_id).info.artifact_uri.startswith(after.as_uri())


def test_mlflow_tells_local_artifacts_from_remote_ones(tmp_path):
    assert private_api.mlflow_local_folder((tmp_path / "a b").as_uri()) == tmp_path / "a b"
    assert private_api.mlflow_local_folder("mlflow-artifacts:/1/abc") is None


def test_mlflow_keeps_versions_and_aliases_where_they_are_looked_for(name):
    client().create_registered_model(name)
    for run in ("first", "second"):
        client().create_model_version(name, f"file:///{run}", run)
    client().set_registered_model_alias(name, "champion", 1)
    with closing(sqlite3.connect(Workspace.current().tracking_database)) as store:
        found = [private_api.mlflow_versions(store, name, "champion", n) for n in (None, 2)]
    assert found == [[(1, "first", "file:///first")], [(2, "second", "file:///second")]]


def test_mlflow_erases_a_run(name):
    run = client().create_run(experiment_id(name)).info.run_id
    private_api.mlflow_erase_run(client(), run)
    with pytest.raises(MlflowException, match="not found"):
        client().get_run(run)
