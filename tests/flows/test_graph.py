"""The Prefect graph is the pipeline, and its tasks are safe to repeat."""

import socket
from contextlib import ExitStack

import pytest
from prefect import flow, get_client
from prefect.client.schemas.filters import LogFilter
from servers import wait_for
from support import QUICK, fit, prepare, process_table, search

import lotcast
from lotcast.operations.servers.connection import PrefectConnection
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.store import client
from lotcast.operations.workspace.home import Workspace
from lotcast.tasks.registry import gate, register
from lotcast.tasks.runner import Tasks
from lotcast.tasks.tracking import start_mlflow_run

pytestmark = pytest.mark.servers


@pytest.fixture(autouse=True)
def prefect():
    with PrefectConnection(Workspace.current()).open():
        yield


def trial_runs(run_id):
    experiment = client().get_run(run_id).info.experiment_id
    return client().search_runs([experiment], "tags.kind = 'trial'")


def test_every_task_is_linked_from_ingestion_to_the_gate(name):
    result = lotcast.train(process_table(), "y", name=name, quiet=True, **QUICK)
    flow_run = client().get_run(result.run_id).data.tags["prefect_flow_run"]
    with get_client(sync_client=True) as prefect:

        def finished_tasks():
            tasks = [task for task in prefect.read_task_runs() if str(task.flow_run_id) == flow_run]
            return tasks if "log report" in {task.name for task in tasks} else None

        tasks = wait_for(finished_tasks)
        logs = prefect.read_logs(LogFilter(flow_run_id={"any_": [flow_run]}))
    names = {task.id: task.name for task in tasks}
    inputs = {task.name: {names[i.id] for i in task.task_inputs["inputs"]} for task in tasks}

    def upstream(task):
        return inputs[task].union(*map(upstream, inputs[task]))

    assert inputs["stack or blend"] == {"tune lightgbm", "tune linear"}
    assert upstream("gate") >= {"ingest", "validate", "split", "preprocess", "tune linear"}
    assert upstream("gate") >= {"post-process", "evaluate", "refit", "register"}
    assert all("ingest" in upstream(task) for task in inputs if task != "ingest")
    told = [log.message for log in logs if names.get(log.task_run_id) == "tune linear"]
    assert told[0].startswith("linear-1 complete") and "1 trial, best" in told[0]
    assert len(trial_runs(result.run_id)) == result.trials


def test_a_task_is_tried_again_until_its_server_listens():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        tries = []

        def connect():
            tries.append(None)
            if len(tries) == 2:
                server.listen()
            socket.create_connection(server.getsockname()).close()

        flow(lambda: Tasks().retrying(connect)(), name="retry")()
    assert len(tries) == 2


def test_bad_input_is_not_tried_again():
    tries = []

    def refuse():
        tries.append(None)
        raise lotcast.UserError("No such column.")

    with pytest.raises(lotcast.UserError):
        flow(lambda: Tasks().retrying(refuse)(), name="refusal")()
    assert len(tries) == 1


def test_repeated_tasks_leave_one_version_and_one_run_per_trial(name):
    frame = process_table()
    prepared, trained = prepare(frame, name=name, **QUICK), fit(frame, name=name)

    @flow
    def twice():
        with ExitStack() as training:
            tracking = start_mlflow_run(prepared, training)
            trials = search(prepared, on_trial=tracking.trials.add).trials
            for _ in range(2):
                tracking.trials.finish()
                identity = register(trained.model, trained.record, name, tracking.run)
                assert gate(identity, needs_approval=False).promoted
        assert len(trial_runs(tracking.run.id)) == len(trials)

    twice()
    assert len(registry.versions(name)) == 1
