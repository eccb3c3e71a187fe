import sqlite3
import threading
from contextlib import closing

import pandas as pd
import pytest
from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import flow_run
from servers import TINY, write_recipe
from support import process_table

import lotcast
from lotcast import UserError, flows
from lotcast.flows.scheduled import scheduled_training
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.servers.server import free_port
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.orphans import FLOW_RUN
from lotcast.operations.tracking.run import open_run
from lotcast.operations.tracking.store import client
from lotcast.operations.workspace.home import Workspace
from lotcast.tasks.unattended import turn_of

pytestmark = pytest.mark.servers


@pytest.fixture(autouse=True)
def prefect():
    with PrefectConnection(Workspace.current()).open():
        yield


def test_the_flows_run_inside_a_users_own_flow(tmp_path, name):
    data, output = tmp_path / "line.csv", tmp_path / "out.csv"
    process_table().to_csv(data, index=False)

    @flow
    def mine():
        assert flows.train_flow(str(data), "y", name=name, settings=TINY).promoted
        flows.predict_flow(name, str(data), str(output))
        return flow_run.id

    children = FlowRunFilter(parent_flow_run_id={"any_": [mine()]})
    with get_client(sync_client=True) as prefect:
        runs = prefect.read_flow_runs(flow_run_filter=children)
    assert [run.state_name for run in runs] == ["Completed"] * 2
    assert len(pd.read_csv(output)) == 600


def test_only_a_change_of_rows_or_recipe_trains_again(tmp_path, name):
    def add_rows(seed):
        with closing(sqlite3.connect(tmp_path / "line.db")) as database:
            process_table(300, seed).to_sql("parts", database, index=False, if_exists="append")

    def run(**keys):
        source = {"data": f"sqlite:///{tmp_path}/line.db", "query": "SELECT * FROM parts"}
        recipe = write_recipe(tmp_path / "line.yaml", name=name, **source, **keys)
        return scheduled_training(str(recipe), return_state=True).name

    add_rows(1)
    assert [run(), run()] == ["Completed", "Skipped"]
    add_rows(2)
    assert [run(), run(seed=1), run(seed=1)] == ["Completed", "Completed", "Skipped"]
    assert len(registry.versions(name)) == 3


@pytest.mark.parametrize(("is_transient", "tries"), [(True, 4), (False, 1)])
def test_a_transient_fault_is_retried_and_bad_input_is_not(tmp_path, caplog, is_transient, tries):
    away = f"postgresql+psycopg2://plant@127.0.0.1:{free_port('127.0.0.1')}/line"
    source = {"data": away, "query": "SELECT 1"} if is_transient else {"data": "absent.csv"}
    recipe = write_recipe(tmp_path / "line.yaml", **source)
    with pytest.raises(ConnectionError if is_transient else UserError):
        scheduled_training(str(recipe), retry_seconds=0.01)
    assert caplog.text.count("Trying again in") + 1 == tries


def test_a_lost_column_fails_the_run_until_it_is_back(tmp_path, name):
    def run(frame):
        frame.to_csv(tmp_path / "line.csv", index=False)
        recipe = write_recipe(tmp_path / "line.yaml", name=name, data="line.csv")
        return scheduled_training(str(recipe), return_state=True)

    assert run(process_table()).name == "Completed"
    short = process_table().drop(columns="tool")
    for state in (run(short), run(short)):
        assert (state.name, state.is_failed()) == ("HeldBack", True) and "'tool'" in state.message
    assert len(registry.versions(name)) == 2

    by_hand = lotcast.train(short, "y", name=name, quiet=True, **TINY)
    assert by_hand.cause == "changed"
    with get_client(sync_client=True) as prefect:
        ended = prefect.read_flow_run(client().get_run(by_hand.run_id).data.tags[FLOW_RUN]).state
    assert (ended.name, ended.is_failed()) == ("HeldBack", True)


def test_a_failure_states_its_cause_once(tmp_path, caplog):
    recipe = write_recipe(tmp_path / "line.yaml", data="absent.csv")
    state = scheduled_training(str(recipe), return_state=True)
    assert state.is_failed() and "absent.csv" in state.message and "UserError" not in state.message
    assert sum("absent.csv" in line for line in caplog.text.splitlines()) == 1
    assert "Traceback" not in caplog.text


def test_a_scheduled_run_waits_for_one_started_by_hand(name):
    opened, by_hand = threading.Event(), []

    def train_by_hand():
        with open_run(name, "by hand", {}) as run:
            by_hand.append(run.id)
            opened.set()
            threading.Event().wait(1.5)

    @flow
    def scheduled():
        threading.Thread(target=train_by_hand).start()
        opened.wait()
        with turn_of(name):
            return client().get_run(by_hand[0]).info.status

    assert scheduled() == "FINISHED"
