"""One training through the command line, and all that a user then does with it."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from support import lotcast_json, prepare, process_table, run_lotcast

import lotcast
from lotcast.operations.tracking.store import client

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("train")
    process_table(500, classes=3).to_csv(folder / "parts.csv", index=False)
    process_table(200, 1, classes=3).to_csv(folder / "new.csv", index=False)
    run_lotcast("init", "parts.csv", "--target", "y", cwd=folder)
    with (folder / "parts.yaml").open("a") as recipe:
        recipe.write("max_trials: 8\n")
    flags = ("--budget", 600, "--holdout", 0.3, "--learners", "lightgbm,xgboost,catboost")
    options = {"cwd": folder, "env": os.environ | {"LOKY_MAX_CPU_COUNT": "2"}}
    done = run_lotcast("train", "--recipe", folder / "parts.yaml", *flags, "--json", **options)
    return SimpleNamespace(folder=folder, result=json.loads(done.stdout), log=done.stderr)


def test_the_result_holds_an_honest_score_and_a_champion(trained):
    result = trained.result
    keys = ("name", "version", "rows", "task", "promoted", "resumed_trials")
    assert [result[key] for key in keys] == ["parts", 1, 500, "classification", True, 0]
    lower, upper = result["score_interval"]
    assert lower < result["score"] < upper < result["baseline_score"]


def test_no_chatter_and_no_stray_files(trained):
    assert not any(word in trained.log.lower() for word in ("prefect", "mlflow", "warning"))
    assert not {"mlruns", "catboost_info"} & {path.name for path in trained.folder.iterdir()}


def test_mlflow_holds_the_run_tree_and_its_artifacts(trained):
    parent = client().get_run(trained.result["run_id"])

    def children(run):
        query = f"tags.mlflow.parentRunId = '{run.info.run_id}'"
        return client().search_runs([run.info.experiment_id], query)

    learners = children(parent)
    trials = [trial for learner in learners for trial in children(learner)]
    assert {run.data.tags["learner"] for run in learners} == {"lightgbm", "xgboost", "catboost"}
    assert len(trials) == trained.result["trials"] == 8
    assert all("learning_rate" in trial.data.params for trial in trials)
    assert parent.info.status == "FINISHED" and len(parent.data.tags["data_digest"]) == 32
    assert parent.data.metrics["log_loss"] == trained.result["score"]

    logged = client().download_artifacts(parent.info.run_id, "")
    plots = {item.path for item in client().list_artifacts(parent.info.run_id, "plots")}
    names = ("tuning_history", "learning_curves", "importances", "confusion_matrix")
    assert plots >= {f"plots/{name}.svg" for name in names}
    assert pd.read_csv(f"{logged}/leaderboard.csv").weight.sum() == pytest.approx(1, abs=1e-3)
    with open(f"{logged}/recipe.yaml") as recipe:  # noqa: PTH123
        assert yaml.safe_load(recipe).items() >= {"budget": 600, "metric": "log_loss"}.items()


def test_predict_agrees_with_python_and_with_mlflow_in_a_fresh_process(trained, shared_home):
    run_lotcast("predict", "parts", "new.csv", "-o", "cli.csv", cwd=trained.folder)
    script = (
        "import mlflow, pandas;"
        f"mlflow.set_tracking_uri('sqlite:///{shared_home}/mlflow.db');"
        "model = mlflow.pyfunc.load_model('models:/parts@champion');"
        "assert 'tool' in model.metadata.get_input_schema().input_names();"
        "model.predict(pandas.read_csv('new.csv')).to_csv('mlflow.csv', index=False)"
    )
    quiet = {"check": True, "capture_output": True, "cwd": trained.folder}
    subprocess.run([sys.executable, "-c", script], **quiet)
    written = pd.read_csv(trained.folder / "cli.csv")
    classes = [f"p_class {number}" for number in range(3)]
    assert list(written.columns[:5]) == ["prediction", *classes, "model_version"]
    pd.testing.assert_frame_equal(pd.read_csv(trained.folder / "mlflow.csv"), written)
    in_python = lotcast.load("parts/1").predict(trained.folder / "new.csv")
    pd.testing.assert_frame_equal(in_python, written.assign(unusual_reason=""))


def test_evaluate_and_runs(trained):
    scored = lotcast_json("evaluate", "parts@champion", trained.folder / "new.csv")
    assert scored["rows"] == 200 and scored["score"] < 0.7 * scored["baseline_score"]
    assert not scored["in_sample"]
    assert lotcast_json("evaluate", "parts", trained.folder / "parts.csv")["in_sample"]
    both = pd.concat(
        pd.read_csv(trained.folder / name, dtype=str) for name in ("parts.csv", "new.csv")
    )
    both.to_csv(trained.folder / "both.csv", index=False)
    assert lotcast_json("evaluate", "parts", trained.folder / "both.csv")["rows"] == 200
    (version,) = lotcast_json("runs", "parts")["versions"]
    assert (version["aliases"], version["score"]) == (["champion"], trained.result["score"])


@pytest.mark.parametrize(
    ("reference", "message"),
    [("prats", "Did you mean 'parts'"), ("parts/7", "no version 7"), ("parts@best", "no alias")],
)
def test_an_unknown_model_is_explained(trained, reference, message):
    with pytest.raises(lotcast.UserError, match=message):
        lotcast.load(reference)


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "no rows of data"),
        ("x,y\n" + "1,a\n2,b\n" * 4, {}, "8 rows, too few"),
        ("x,y\n" + "1,a\n2,A\n" * 30, {}, "only one class"),
        ("x,y\n" + "1,a\n2,b\n" * 30, {"metric": "rmse"}, "does not suit classification"),
        ("x,y\n" + "1,a\n2,b\n" * 30, {"learners": "lightbgm"}, "Did you mean 'lightgbm'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_input_is_refused_before_any_fit(tmp_path, content, settings, message):
    (tmp_path / "parts.csv").write_text(content)
    with pytest.raises(lotcast.UserError, match=message):
        prepare(None, data=tmp_path / "parts.csv", **settings)


@pytest.mark.parametrize(
    ("file", "message"), [("absent.csv", "absent.csv"), ("parts.csv", "Did you mean 'yield'")]
)
def test_bad_input_exits_2_and_registers_nothing(name, tmp_path, file, message):
    (tmp_path / "parts.csv").write_text("x,yield\n" + "1,a\n2,b\n" * 30)
    done = run_lotcast("train", file, "--target", "yeild", "--name", name, status=2, cwd=tmp_path)
    assert message in done.stderr
    assert client().get_experiment_by_name(name) is None


def test_a_password_in_the_url_is_refused_before_anything_is_stored(new_home):
    url = "postgresql://plant:hunter2@127.0.0.1/line"
    done = run_lotcast("train", url, "--query", "SELECT 1", "--target", "y", status=2)
    assert "holds a password" in done.stderr and "hunter2" not in done.stderr
    assert not new_home.exists()


def test_a_wrong_command_line_still_answers_in_json():
    assert "error" in lotcast_json("predict", "parts", status=2)


def test_help_loads_no_data_library():
    command = [sys.executable, "-X", "importtime", "-m", "lotcast", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}
    assert "train" in done.stdout
    assert not loaded & {"numpy", "pandas", "pydantic", "prefect", "mlflow"}
