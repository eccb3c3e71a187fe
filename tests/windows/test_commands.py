"""The README's commands, `up`, schedules and `serve` on Windows. `.ci/windows` runs them."""

import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from servers import all_ended, running_up, wait_for
from serving_support import lotcast_server
from support import lotcast_json, run_lotcast

from lotcast.core.errors import UserError
from lotcast.core.files import atomic
from lotcast.operations.workspace.home import Workspace

pytestmark = [pytest.mark.servers, pytest.mark.skipif(sys.platform != "win32", reason="Windows")]


@pytest.fixture(scope="module", autouse=True)
def project(tmp_path_factory):
    """A folder with the default workspace, in which the demo has run."""
    folder = tmp_path_factory.mktemp("w") / "Qualität 100%20"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LOTCAST_HOME")
        patch.chdir(folder)
        demo = lotcast_json("demo", "--budget", 120)
        assert Path(demo["report"]).exists()
        for table in ("history.csv", "planned.csv"):
            Path(".lotcast/demo", table).rename(table)
        yield folder


def test_the_stopping_server_wrote_down_every_task():
    with closing(sqlite3.connect(".lotcast/prefect/prefect.db")) as prefect:
        states = prefect.execute("SELECT state_name FROM task_run WHERE name = 'gate'").fetchall()
    assert states == [("Completed",)] * 2


def test_predict_takes_a_glob_and_names_an_output_that_is_open():
    for copy in ("plan-1.csv", "plan-2.csv"):
        Path(copy).write_bytes(Path("planned.csv").read_bytes())
    run_lotcast("predict", "demo/1", "plan-*.csv", "-o", "out.csv")
    assert len(pd.read_csv("out.csv")) == 2 * len(pd.read_csv("planned.csv"))
    with Path("out.csv").open():
        done = run_lotcast("predict", "demo/1", "planned.csv", "-o", "out.csv", status=2)
    assert "open in another program" in done.stderr


def test_a_schedule_trains_under_up_and_its_model_is_served():
    keys = {"data": "history.csv", "target": "measured_warp_mm", "ignore": "grade", "name": "warp"}
    Path("warp.yaml").write_text(json.dumps(keys | {"max_trials": 3, "budget": 600}))
    with running_up() as up:
        made = lotcast_json("schedule", "warp.yaml", "--cron", "0 2 * * *", "--timezone", "UTC")
        state = up.api.ended(up.api.trigger(made))["state"]
        assert state["type"] == "COMPLETED", state
        models = f"{up.mlflow.partition('/#')[0]}/api/2.0/mlflow/registered-models/get?name=warp"
        assert httpx.get(models, trust_env=False, timeout=120).is_success
        children = psutil.Process(up.process.pid).children(recursive=True)
    wait_for(lambda: all_ended(children))

    with lotcast_server("warp/1") as (_, port):
        url, body = f"http://127.0.0.1:{port}/invocations", Path("history.csv").read_bytes()
        headers = {"Content-Type": "text/csv"}
        answer = httpx.post(url, content=body, headers=headers, trust_env=False, timeout=120)
    assert answer.json()["predictions"][0]["model_version"] == 1


def test_runs_report_and_gc():
    assert len(lotcast_json("runs", "demo")["versions"]) == 1
    run_lotcast("report", "demo/1", "-o", "report.html")
    freed = lotcast_json("gc", "--older-than", 0)
    assert freed["trial_runs"] and freed["flow_runs"]
    assert not list(Path(".lotcast/scratch").iterdir())


def test_a_folder_replaces_an_empty_one(tmp_path):
    with atomic(tmp_path) as partial:
        (partial / "inside").mkdir(parents=True)
    assert os.listdir(tmp_path) == ["inside"]  # noqa: PTH208


def test_a_workspace_on_a_share_is_refused_before_it_is_touched():
    with pytest.raises(UserError, match="network drive"):
        Workspace(Path(r"\\localhost\quality\.lotcast")).require_space()
