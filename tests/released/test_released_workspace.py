"""A workspace that release 0.1.0 made must keep working. Never replace its archive.

The release ran these commands in /srv/plant, on tables from `lotcast.simulate.bonding_line`:
runs.csv (400 rows, seed 0), many.csv (2,500 rows, seed 1, not kept) and new.csv (40 rows, seed 2).

    lotcast train --recipe line.yaml --learners linear    # line/1
    lotcast train --recipe line.yaml                      # line/2, the champion
    lotcast train --recipe layered.yaml                   # layered/1, with the second layer
    lotcast schedule line.yaml --cron '0 2 * * *' --timezone Europe/Berlin
    lotcast predict NAME/N new.csv -o predicted/NAME-N.csv
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import fit, lotcast_json

import lotcast
from lotcast.simulate import bonding_line

pytestmark = pytest.mark.servers

ARCHIVE = Path(__file__).with_name("workspace-0.1.0.tar.xz")


@pytest.fixture(autouse=True)
def plant(tmp_path, monkeypatch):
    """Work in the unpacked project folder, which is not where the release made it."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("LOTCAST_HOME", str(tmp_path / ".lotcast"))
    monkeypatch.chdir(tmp_path)


def assert_as_released(predictions, version):
    released = pd.read_csv(f"predicted/{version}.csv")
    pd.testing.assert_frame_equal(predictions[released.columns], released, rtol=1e-5, atol=1e-6)


def champions():
    versions = lotcast_json("runs", "line")["versions"]
    return [entry["version"] for entry in versions if "champion" in entry["aliases"]]


def test_a_model_with_the_second_layer_predicts_as_it_did():
    (folder,) = Path(".lotcast/artifacts/layered").glob("*/artifacts/model")
    model = lotcast.load(folder)
    assert model.ensemble.correction is not None
    assert_as_released(model.predict("new.csv"), "layered-1")


def test_a_recipe_with_views_keys_still_chooses_the_transformers():
    keys = yaml.safe_load(Path("line.yaml").read_text())
    assert keys["configs"]["linear"]["starts"] == [{"views": ["bounded", "zscore"]}]
    model = fit(None, **keys | {"learners": "linear"}).model
    ((member, *_),) = model.ensemble.members
    assert member.config.transformers == ["bounded", "zscore"]


@pytest.mark.parametrize(
    ("reference", "version"), [("line/1", "line-1"), ("line", "line-2"), ("layered", "layered-1")]
)
def test_predict_gives_the_same_numbers(reference, version):
    lotcast_json("predict", reference, "new.csv", "-o", "out.csv")
    assert_as_released(pd.read_csv("out.csv"), version)


def test_runs_lists_the_versions_and_mlflow_loads_the_champion():
    first, second = lotcast_json("runs", "line")["versions"]
    assert (first["aliases"], second["aliases"]) == ([], ["champion"])
    assert (second["score"], second["compared_with"]) == (pytest.approx(3.386286), 1)
    # In its own process, since MLflow keeps a version's loader on the import path.
    script = """
import mlflow, pandas
mlflow.set_tracking_uri("sqlite:///.lotcast/mlflow.db")
model = mlflow.pyfunc.load_model("models:/line@champion")
model.predict(pandas.read_csv("new.csv")).to_csv("out.csv", index=False)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert_as_released(pd.read_csv("out.csv"), "line-2")


def test_the_report_shows_the_gates_decision():
    lotcast_json("report", "line", "-o", "line.html")
    assert "clearly better than the champion" in Path("line.html").read_text(encoding="utf-8")


def test_monitor_knows_the_training_rows_and_finds_drift():
    hotter = bonding_line(300, seed=3).assign(oven_c=lambda rows: rows.oven_c + 15)
    pd.concat([pd.read_csv("runs.csv"), hotter]).to_csv("grown.csv", index=False)
    verdict = lotcast_json("monitor", "line", "grown.csv")
    assert (verdict["rows"], verdict["drifted_columns"]) == (300, ["oven_c"])


def test_rollback_and_promote_move_the_champion():
    lotcast_json("rollback", "line")
    assert champions() == [1]
    assert lotcast_json("promote", "line", "--version", 2, "--force")["promoted"]
    assert champions() == [2]


def test_the_schedule_is_listed_and_can_be_replaced():
    (schedule,) = lotcast_json("schedule", "--list")["schedules"]
    shown = [schedule[key] for key in ("name", "job", "cron", "timezone")]
    assert shown == ["line", "training", "0 2 * * *", "Europe/Berlin"]
    replaced = lotcast_json("schedule", "line.yaml", "--cron", "0 3 * * *")
    assert replaced["deployment_id"] == schedule["deployment_id"]


@pytest.mark.usefixtures("shared_prefect")
def test_a_new_training_is_compared_with_the_old_champion():
    grown = pd.concat([pd.read_csv("runs.csv"), bonding_line(2_000, seed=3)])
    grown.to_csv("runs.csv", index=False)
    result = lotcast_json("train", "--recipe", "line.yaml")
    newest = lotcast_json("runs", "line")["versions"][-1]
    assert (result["version"], result["promoted"], newest["compared_with"]) == (3, True, 2)
    assert newest["compared_score"] < newest["champion_score"]
