"""Kills, interruptions, full disks, company and moves."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from servers import TINY, invoke, start_lotcast, write_recipe
from support import lotcast_json, prepare, process_table

import lotcast
from lotcast.operations.batch import predict_to_file
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.run import open_run
from lotcast.operations.tracking.store import client, experiment_id, find_runs
from lotcast.operations.workspace.claims import resumable_folder
from lotcast.operations.workspace.home import Workspace
from lotcast.recipes.recipe import load_recipe
from lotcast.tables import ReadOptions
from lotcast.training import pipeline
from lotcast.training.ingestion.stages import ingest

pytestmark = pytest.mark.servers

#: The command line, which sends itself a signal as soon as it has called a function.
SIGNAL_AFTER = """
import os, pkgutil, sys
from lotcast.cli import main
number, owner, name = int(sys.argv.pop(1)), pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1)
original, calls = getattr(owner, name), [int(sys.argv.pop(1))]
def call(*arguments):
    result = original(*arguments)
    calls[0] -= 1
    if not calls[0]:
        os.kill(os.getpid(), number)
    return result
setattr(owner, name, call)
main()
"""
SECOND_TRIAL = ("lotcast.training.tuning.trials:Journal", "add", 2)


def train_until(recipe, number, place):
    arguments = (int(number), *place, "train", "--recipe", recipe)
    command = [sys.executable, "-c", SIGNAL_AFTER, *map(str, arguments)]
    # It returns once every child process has closed the pipes, so none is left behind.
    return subprocess.run(command, capture_output=True, text=True)


def statuses(name, query=""):
    return Counter(run.info.status for run in find_runs(experiment_id(name), query))


def flow_state(home, run):
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as prefect:
        query = "SELECT state_name FROM flow_run WHERE id = ?"
        return prefect.execute(query, [run.data.tags["prefect_flow_run"]]).fetchone()[0]


def saved_trials(home, recipe):
    key = pipeline.prepare(ingest(load_recipe(recipe))).fingerprint
    return {p: p.stat().st_mtime_ns for p in home.glob(f"trials/{key}-*/0*/trial.npz")}


@pytest.fixture
def recipe(tmp_path, name):
    process_table().to_csv(tmp_path / "line.csv", index=False)
    keys = {"data": "line.csv", "name": name, "tuning": "tpe", "max_trials": 5}
    return write_recipe(tmp_path / "line.yaml", learners="lightgbm,linear", **keys)


def test_kills_spare_the_champion_and_the_same_command_resumes(recipe, name, shared_home):
    rows = process_table(seed=5)
    champion = lotcast.train(rows, "y", name=name, quiet=True, **TINY).model.predict(rows)
    saved = {}
    for place in (SECOND_TRIAL, ("lotcast.operations.tracking.registry", "register", 1)):
        assert train_until(recipe, signal.SIGKILL, place).returncode == -signal.SIGKILL
        assert lotcast.load(name).predict(rows).equals(champion)
        assert statuses(name, "tags.kind = 'training'")["RUNNING"] == 1
        assert saved.items() < (saved := saved_trials(shared_home, recipe)).items()

    result = lotcast.train(recipe=recipe, quiet=True)
    assert result.resumed_trials == result.trials == len(saved)
    assert "RUNNING" not in statuses(name)
    trainings = find_runs(experiment_id(name), "tags.kind = 'training'")
    endings = Counter((run.info.status, flow_state(shared_home, run)) for run in trainings)
    assert endings == {("FINISHED", "Completed"): 2, ("KILLED", "Crashed"): 2}
    assert not saved_trials(shared_home, recipe) and not list(shared_home.glob("scratch/*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_cleanly_and_a_torn_trial_runs_again(
    recipe, name, shared_home, number
):
    done = train_until(recipe, number, SECOND_TRIAL)
    assert done.returncode == 130, done.stderr
    assert "resumes" in done.stderr and "Traceback" not in done.stderr
    assert "RUNNING" not in statuses(name)
    (run,) = find_runs(experiment_id(name), "tags.kind = 'training'")
    assert (run.info.status, flow_state(shared_home, run)) == ("KILLED", "Crashed")
    if number == signal.SIGINT:
        min(saved := saved_trials(shared_home, recipe)).write_bytes(b"")
        assert lotcast.train(recipe=recipe, quiet=True).resumed_trials == len(saved) - 1 > 0
    else:
        assert invoke("gc")["journals"] == 0 and saved_trials(shared_home, recipe)
        assert invoke("gc", "--older-than", 0)["journals"] and not saved_trials(shared_home, recipe)


def test_any_change_of_rows_or_settings_changes_the_journal(tmp_path):
    def key(frame, **keys):
        return prepare(frame, name="line", **TINY | keys).fingerprint

    rows = process_table()
    tables = [rows[1:], rows[::-1], rows.assign(y=-rows.y), rows.assign(x3=-rows.x3)]
    settings = [{"seed": 1}, {"ignore": "x3"}, {"metric": "mae"}, {"folds": 3}, {"budget": 5}]
    keys = [key(rows), *map(key, tables), *(key(rows, **change) for change in settings)]
    assert len(set(keys)) == len(keys)
    assert key(rows.copy()) == keys[0]


def test_living_work_keeps_its_run_and_its_journal(name):
    workspace = Workspace.current()
    with open_run(name, "live", {}), resumable_folder(workspace, "trials", name) as first:
        with open_run(name, "other", {}), resumable_folder(workspace, "trials", name) as second:
            assert first != second
        invoke("gc", "--older-than", 0)
        assert statuses(name) == {"RUNNING": 1, "FINISHED": 1}
        assert first.exists() and not second.exists()


def test_the_same_command_twice_at_once_in_a_new_workspace(recipe, name, new_home, tmp_path):
    without_cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    both = [start_lotcast("train", "--recipe", recipe, env=without_cache) for _ in range(2)]
    outputs = [process.communicate() for process in both]
    assert [process.returncode for process in both] == [0, 0], outputs
    assert {json.loads(output)["version"] for output, _ in outputs} == {1, 2}
    assert statuses(name, "tags.kind = 'training'") == {"FINISHED": 2}
    assert "champion" in registry.aliases(name)


@contextmanager
def files_limited_to(size):
    """Writes past `size` fail halfway, as they do on a disk that fills up."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_no_half_model_or_output(name, shared_home, tmp_path, monkeypatch):
    from lotcast.operations.tracking import packaging

    rows = process_table()
    model = lotcast.train(rows, "y", name=name, quiet=True, **TINY).model
    (output := tmp_path / "out.csv").write_text("yesterday")
    with pytest.raises(OSError, match="too large"), files_limited_to(2_000):
        predict_to_file(model, rows, output, ReadOptions())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday"]

    write = packaging.write_mlflow_model
    monkeypatch.setattr(packaging, "write_mlflow_model", files_limited_to(20_000)(write))
    with pytest.raises(OSError, match="too large"):
        lotcast.train(rows, "y", name=name, quiet=True, **TINY)
    assert len(registry.versions(name)) == 1 and "RUNNING" not in statuses(name)
    runs = shared_home / "artifacts" / name
    assert len(list(runs.glob("*/artifacts/model"))) == 1 and not list(runs.rglob(".partial-*"))


def test_a_copy_stands_alone_and_survives_a_move(name, shared_home, tmp_path, monkeypatch):
    import mlflow

    def files():
        return {path: path.stat().st_mtime_ns for path in (shared_home / "artifacts").rglob("*")}

    rows = process_table()
    expected = lotcast.train(rows, "y", name=name, quiet=True, **TINY).model.predict(rows)
    before, copy, moved = files(), tmp_path / "größe 100%", tmp_path / "moved"
    shutil.copytree(shared_home, copy, ignore=shutil.ignore_patterns("prefect"))
    rows.to_csv(tmp_path / "line.csv", index=False)
    monkeypatch.setenv("LOTCAST_HOME", str(copy))
    recipe = write_recipe(tmp_path / "line.yaml", data="line.csv", name=name)
    assert lotcast_json("train", "--recipe", recipe, cwd=tmp_path)["version"] == 2
    assert files() == before

    monkeypatch.setenv("LOTCAST_HOME", str(copy.rename(moved)))
    assert lotcast.load(f"{name}/1").predict(rows).equals(expected)
    for version in registry.versions(name):
        uri = client().get_model_version_download_uri(name, version.version)
        assert uri.startswith(moved.as_uri())
        assert "MLmodel" in [Path(file.path).name for file in mlflow.artifacts.list_artifacts(uri)]
    assert {path.name for path in tmp_path.iterdir()} == {"line.csv", "line.yaml", "moved"}


def test_gc_frees_old_trials_and_spares_versions(name, shared_home):
    def files():
        return {p: p.read_bytes() for p in (shared_home / "artifacts" / name).rglob("*.*z")}

    rows = process_table()
    result = lotcast.train(rows, "y", name=name, quiet=True, **TINY)
    with pytest.raises(RuntimeError), open_run(name, "failed", {"kind": "training"}) as failed:
        before = files()
        with failed.artifacts("model") as folder:
            (folder / "model.npz").write_bytes(b"never registered")
        raise RuntimeError
    assert invoke("gc")["trial_runs"] == 0
    counted = invoke("gc", "--older-than", 0, "--dry-run")
    assert statuses(name, "tags.kind = 'trial'") and files() != before
    assert invoke("gc", "--older-than", 0)["trial_runs"] == counted["trial_runs"] > 0
    assert not statuses(name, "tags.kind = 'trial'") and files() == before
    assert client().get_run(result.run_id).data.metrics["score"] == result.score
    assert lotcast.load(name).predict(rows).equals(result.model.predict(rows))


def test_a_database_whose_creation_was_cut_short_starts_over(new_home):
    (new_home / "prefect").mkdir(parents=True)
    (new_home / "prefect" / "being-created").touch()
    (new_home / "prefect" / "prefect.db").write_text("torn")
    assert lotcast_json("schedule", "--list")["schedules"] == []
    assert not (new_home / "prefect" / "being-created").exists()


def test_no_flow_starts_on_a_full_disk(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=4_096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="No space left"):
        lotcast.train(process_table(), "y", quiet=True, **TINY)
