"""A workspace beside other software, under limits, on a full or read-only disk, and damaged."""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from servers import invoke, write_recipe
from support import process_table, run_lotcast

import lotcast
from lotcast.core import private_api
from lotcast.operations.tracking import registry
from lotcast.operations.tracking.store import client
from lotcast.operations.workspace.health import diagnose
from lotcast.operations.workspace.home import Workspace, sqlite_url

pytestmark = [pytest.mark.servers, pytest.mark.skipif(sys.platform != "linux", reason="Linux")]
LOTCAST = shlex.join([sys.executable, "-m", "lotcast"])


def shell(script, *wrapper, **options):
    command = [*wrapper, "bash", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def with_own_mounts(script):
    """The script's mounts exist for it alone."""
    if shell("unshare -rm true").returncode:
        pytest.skip("Mount namespaces are not allowed here.")
    return shell(script, "unshare", "-rm")


def ask(database, query):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One training under `ulimit -v`, in a folder with a %20 and with Prefect's own settings."""
    folder = tmp_path_factory.mktemp("faults") / "line%20one #2"
    folder.mkdir()
    theirs = folder.parent / "theirs.db"
    url = f"sqlite+aiosqlite:///{theirs}"
    (folder / ".env").write_text(
        f"PREFECT_API_DATABASE_CONNECTION_URL={url}\nPREFECT_SERVER_API_AUTH_STRING=me:mine\n"
    )
    (folder / "prefect.toml").write_text(f'[server.database]\nconnection_url = "{url}"\n')
    process_table().to_csv(folder / "line.csv", index=False)
    write_recipe(folder / "line.yaml", data="line.csv", learners="lightgbm")
    env = os.environ | {"LOTCAST_HOME": ".lotcast", "XDG_CACHE_HOME": str(folder / "cache")}
    done = shell(f"ulimit -v 1500000; {LOTCAST} train --recipe line.yaml", cwd=folder, env=env)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def home(project, new_home):
    """A copy of the project's workspace."""
    return shutil.copytree(project / ".lotcast", new_home)


def test_the_training_used_its_own_databases_and_no_others(project):
    assert list(project.parent.iterdir()) == [project]
    assert ask(project / ".lotcast/prefect/prefect.db", "SELECT state_name FROM flow_run")
    assert ask(project / ".lotcast/mlflow.db", "SELECT name FROM model_versions") == [("line",)]
    assert ask(next(project.glob("cache/lotcast/prefect-*")), "SELECT * FROM flow_run") == []


def test_too_little_address_space_is_refused(project):
    done = shell(f"ulimit -v 900000; {LOTCAST} train --recipe line.yaml", cwd=project)
    assert done.returncode == 2 and "`ulimit -v` allows 0.9 GB" in done.stderr


def test_a_prefect_database_that_was_stamped_but_never_filled_is_filled(home):
    database = home / "prefect" / "prefect.db"
    [(stamp,)] = ask(database, "PRAGMA user_version")
    shutil.rmtree(database.parent)
    database.parent.mkdir()
    ask(database, f"PRAGMA user_version = {stamp}")
    assert invoke("gc")["flow_runs"] == 0
    run_lotcast("schedule", "--list")


def test_a_workspace_mounted_read_only_elsewhere_can_be_read(project, home, tmp_path):
    done = with_own_mounts(f"""
        mount --bind -o ro {home} {home}
        {LOTCAST} runs line && {LOTCAST} report line/1 -o {tmp_path}/report.html
        {LOTCAST} gc
    """)
    assert "rmse" in done.stdout and (tmp_path / "report.html").exists(), done.stderr
    assert done.returncode == 2 and "read-only" in done.stderr.lower()


def test_a_full_disk_is_named_and_gc_runs_on_it(project, new_home):
    new_home.mkdir()
    done = with_own_mounts(f"""
        mount -t tmpfs -o size=30m tmpfs {new_home}
        cp -r {shlex.quote(str(project))}/.lotcast/. {new_home}
        cat /dev/zero > {new_home}/filler
        {LOTCAST} schedule --list
        {LOTCAST} gc --older-than 0 --json
    """)
    assert done.stderr.count("The disk is full") == 1 and done.returncode == 0, done.stderr
    freed = json.loads(done.stdout)
    assert freed["trial_runs"] == freed["flow_runs"] == 1


def test_gc_frees_prefects_history(home):
    database = home / "prefect" / "prefect.db"
    tables = ("flow_run", "flow_run_state", "task_run", "task_run_state", "log", "events")
    assert invoke("gc")["flow_runs"] == 0
    assert invoke("gc", "--older-than", 0, "--dry-run")["flow_runs"] == 1
    assert all(ask(database, f"SELECT 1 FROM {table}") for table in tables)
    assert invoke("gc", "--older-than", 0)["bytes"] > 0
    assert not any(ask(database, f"SELECT 1 FROM {table}") for table in tables)


def test_gc_frees_the_files_of_a_deleted_version(home):
    client().delete_model_version("line", "1")
    assert invoke("gc", "--older-than", 0)["unregistered_models"] == 1
    assert not list(home.rglob("model.npz")) and list(home.rglob("report.html"))


def test_gc_deletes_versions_on_request_but_never_one_that_is_needed(home):
    from lotcast.operations.tracking.champions import champions
    from lotcast.operations.tracking.run import open_run

    model = lotcast.load("line/1")
    for _ in range(5):
        with open_run("line", "line", {"kind": "training"}) as run:
            registry.register(model, "line", run)
    with champions("line") as line:
        line.crown(2)
        line.crown(3)
        line.reject(4, "rolled back")
    assert invoke("gc", "--older-than", 0)["versions"] == 0
    assert invoke("gc", "--older-than", 0, "--versions", "--dry-run")["versions"] == 2
    assert invoke("gc", "--older-than", 0, "--versions")["versions"] == 2
    assert [int(version.version) for version in registry.versions("line")] == [2, 3, 4, 6]
    assert len(list(home.rglob("model.npz"))) == 4


def damage(database):
    content = database.read_bytes()
    database.write_bytes(content[:8192] + b"\xff" * (len(content) - 8192))


def test_damaged_databases_are_named_with_a_remedy(home):
    assert diagnose(Workspace.current()) is None
    damage(home / "prefect" / "prefect.db")
    assert "prefect.db is damaged" in run_lotcast("schedule", "--list", status=1).stderr
    damage(home / "mlflow.db")
    with pytest.raises(OSError, match=r"mlflow\.db is damaged"):
        lotcast.load("line/1")


def test_an_older_mlflows_store_is_backed_up_and_migrated(home):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    def schema(database):
        return ask(database, "SELECT * FROM alembic_version")[0][0]

    newest, older = private_api.mlflow_schemas()[:2]
    command.downgrade(_get_alembic_config(sqlite_url(home / "mlflow.db")), older)
    assert schema(home / "mlflow.db") == older
    assert len(registry.versions("line")) == 1
    assert [schema(file) for file in sorted(home.glob("mlflow*.db"))] == [older, newest]


def test_a_newer_mlflows_store_is_left_alone(home):
    with closing(sqlite3.connect(home / "mlflow.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = 'future'")
    before = Path(home, "mlflow.db").read_bytes()
    with pytest.raises(lotcast.UserError, match="newer MLflow"):
        registry.versions("line")
    assert Path(home, "mlflow.db").read_bytes() == before
