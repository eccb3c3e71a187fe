"""One workspace's life, in order: a training, `up`, schedules, a stop, and a move."""

import os
import shutil
import signal
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from servers import TINY, all_ended, invoke, running_up, start_lotcast, wait_for, write_recipe
from support import lotcast_json, process_table, run_lotcast

import lotcast
from lotcast.operations.servers import ephemeral
from lotcast.operations.servers.notice import running_up as notice
from lotcast.operations.tracking import registry
from lotcast.operations.workspace.home import Workspace

pytestmark = pytest.mark.servers

YEARLY = ("--cron", "0 2 1 7 *")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant") / "project"
    (folder / "days").mkdir(parents=True)
    for day in (1, 2):
        process_table(300, seed=day).to_csv(folder / "days" / f"day-{day}.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOTCAST_HOME", str(folder / ".lotcast"))
        patch.setenv("PREFECT_HOME", str(folder / ".lotcast" / "prefect"))
        yield folder


@pytest.fixture(scope="module")
def earlier(project):
    return lotcast_json("train", "--recipe", write_recipe(project / "early.yaml", data="days"))


@pytest.fixture(scope="module")
def up(earlier):
    with running_up() as services:
        yield services


@pytest.fixture(scope="module")
def predictions(project, earlier, up):
    data, output = project / "days" / "*.csv", project / "out" / "{date}.csv"
    return invoke("schedule", "--predict", earlier["name"], "--data", data, "-o", output, *YEARLY)


def test_earlier_runs_show_with_all_their_tasks(earlier, up):
    run = httpx.get(f"{up.mlflow}/api/2.0/mlflow/runs/get", params={"run_id": earlier["run_id"]})
    tags = {tag["key"]: tag["value"] for tag in run.json()["run"]["data"]["tags"]}
    assert up.api.run(tags["prefect_flow_run"])["state_name"] == "Completed"
    tasks = up.api.ask("/task_runs/filter", flow_runs={"id": {"any_": [tags["prefect_flow_run"]]}})
    assert {"ingest", "tune linear", "gate"} <= {task["name"] for task in tasks}
    assert {task["state_name"] for task in tasks} == {"Completed"}


def test_it_listens_on_loopback_and_refuses_other_pages(up, predictions):
    children = psutil.Process(up.process.pid).children()
    sockets = [s for child in children for s in child.net_connections() if s.status == "LISTEN"]
    assert [socket.laddr.ip for socket in sockets] == ["127.0.0.1"] * 2
    start = f"{up.prefect}/api/deployments/{predictions['deployment_id']}/create_flow_run"
    for url in (start, f"{up.mlflow}/api/2.0/mlflow/experiments/create"):
        for headers in ({"origin": "https://other.example"}, {"host": "other.example"}):
            assert httpx.post(url, json={"name": "x"}, headers=headers).status_code == 403


def test_it_refuses_a_second_start_and_an_open_network(up):
    assert "already" in run_lotcast("up", status=2).stderr
    assert "LOTCAST_PASSWORD" in run_lotcast("up", "--host", "0.0.0.0", status=2).stderr


def test_a_training_uses_it_and_starts_no_server(up):
    before = up.api.ask("/flow_runs/count")
    assert lotcast.train(process_table(), "y", name="direct", quiet=True, **TINY).promoted
    assert Workspace.current() not in ephemeral._SERVERS
    assert up.api.ask("/flow_runs/count") > before


def test_a_schedule_fires_by_the_clock_promotes_and_then_skips(project, up):
    recipe = write_recipe(project / "nightly.yaml", data="days", name="nightly")
    # The sixth field counts seconds.
    made = lotcast_json("schedule", recipe, "--cron", "* * * * * */10", "--timezone", "Asia/Tokyo")
    assert made["running"] and made["next_run"].endswith("+09:00")
    skipped = wait_for(lambda: up.api.runs_of(made, "Skipped", "Failed", "Crashed"))[0]
    (trained,) = up.api.runs_of(made, "Completed")
    assert invoke("schedule", "--remove", "nightly") == {"removed": ["nightly"]}
    assert "unchanged since version 1" in skipped["state"]["message"]
    assert trained["auto_scheduled"] and trained["end_time"] <= skipped["start_time"]
    assert registry.aliases("nightly") == {"champion": 1}
    assert "nightly" not in [entry["name"] for entry in invoke("schedule", "--list")["schedules"]]


def test_one_models_runs_take_turns_and_accept_other_parameters(project, earlier, up, predictions):
    day = project / "days" / "day-1.csv"
    monitoring = invoke("schedule", "--monitor", earlier["name"], "--data", day, *YEARLY)
    started = [up.api.trigger(predictions, data=str(day)), up.api.trigger(monitoring)]
    first, second = map(up.api.ended, started)
    assert (first["state_name"], second["state_name"]) == ("Completed", "Completed")
    assert first["end_time"] <= second["start_time"]
    (written,) = (project / "out").glob("2???-??-??.csv")
    assert len(pd.read_csv(written)) == 300


def test_a_run_cancelled_in_the_ui_stops(earlier, up, predictions):
    with Workspace.current().lock(f"turn-{earlier['name']}"):
        run = up.api.trigger(predictions)
        wait_for(lambda: up.api.run(run)["state_name"] == "Running")
        up.api.ask(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})
        wait_for(lambda: up.api.run(run)["state_name"] == "Cancelled")
        commands = [child.cmdline() for child in psutil.Process(up.process.pid).children()]
        assert not any(run in command for command in commands)


def test_sigterm_stops_everything_but_a_training_under_way_keeps_its_model(project, up):
    children = psutil.Process(up.process.pid).children(recursive=True)
    recipe = write_recipe(project / "late.yaml", data="days", name="late")
    with Workspace.current().lock("mlflow-create-version"):
        impatient = os.environ | {"PREFECT_CLIENT_MAX_RETRIES": "0"}
        training = start_lotcast("train", "--recipe", recipe, env=impatient)
        wait_for(lambda: list(project.glob(".lotcast/artifacts/late/*/artifacts/recipe.yaml")))
        up.process.send_signal(signal.SIGTERM)
        assert "Traceback" not in up.process.communicate()[1]
    assert up.process.returncode == 0 and all_ended(children)
    assert notice(Workspace.current()) is None
    complaints = training.communicate()[1]
    assert "Lost the Prefect server" in complaints and "Traceback" not in complaints, complaints
    assert registry.aliases("late") == {"champion": 1}


def test_a_copy_runs_its_schedules_behind_a_password_and_spares_the_original(
    project, predictions, up, monkeypatch
):
    up.process.terminate()
    up.process.wait()
    shutil.rmtree(project / "out", ignore_errors=True)
    copy = Path(shutil.copytree(project, project.with_name("Kopie ü")))
    monkeypatch.setenv("LOTCAST_HOME", str(copy / ".lotcast"))
    with running_up(LOTCAST_PASSWORD="a long password") as again:
        for url in (f"{again.prefect}/api/hello", again.mlflow):
            assert httpx.get(url).status_code == 401
            assert httpx.get(url, auth=("lotcast", "a long password")).status_code == 200
        assert "a long password" not in (copy / ".lotcast" / "up.json").read_text()
        assert predictions["name"] in [s["name"] for s in invoke("schedule", "--list")["schedules"]]
        again.api.auth = ("lotcast", "a long password")
        assert again.api.ended(again.api.trigger(predictions))["state_name"] == "Completed"
        assert list((copy / "out").iterdir()) and not (project / "out").exists()

        children = psutil.Process(again.process.pid).children(recursive=True)
        again.process.kill()
        again.process.wait()
        wait_for(lambda: all_ended(children))
    assert notice(Workspace.current()) is None
