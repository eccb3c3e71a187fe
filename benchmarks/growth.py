"""CPU time of each command with a few versions, and after a year of nightly ones.

The year is fabricated: copies of a real training, with its runs, tags and files. In one workspace
every night was promoted, and in the other every night still awaits approval.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import chdir, closing
from pathlib import Path

import psutil
from summary import markdown

from lotcast.simulate import production_line

PARTS, LEARNERS, TRIALS_PER_LEARNER = 25, 10, 3
DAY_MILLISECONDS, GC_DAYS = 86_400_000, 30
RECIPE = "{data: line.csv, target: grade, late: measured_*, learners: linear, max_trials: 1}"
RUN_TABLES = ("runs", "tags", "params", "metrics", "latest_metrics")
COMMANDS = (
    "train --recipe line.yaml",
    "predict line line.csv -o out.csv",
    "monitor line line.csv",
    "report line -o out.html",
    "runs line",
    "promote line",
    "rollback line",
)


def cpu_seconds(command):
    """Of the command, its workers and its Prefect server."""
    before = psutil.Process().cpu_times()
    done = subprocess.run([sys.executable, "-m", "lotcast", *command.split()], capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    after = psutil.Process().cpu_times()
    return sum(getattr(after, k) - getattr(before, k) for k in ("children_user", "children_system"))


def copy_rows(store, table, where, **changes):
    names = [column[1] for column in store.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(f":{name}" if name in changes else f'"{name}"' for name in names)
    store.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {where}", changes)


def copy_run(store, run, parent=None, **changes):
    new = changes.pop("run_uuid", uuid.uuid4().hex)
    for table in RUN_TABLES:
        copy_rows(store, table, f"run_uuid = '{run}'", run_uuid=new, **changes)
    query = "UPDATE tags SET value = ? WHERE run_uuid = ? AND key = 'mlflow.parentRunId'"
    store.execute(query, (parent, new))
    return new


def child_of(store, run):
    query = "SELECT run_uuid FROM tags WHERE key = 'mlflow.parentRunId' AND value = ?"
    return store.execute(query, [run]).fetchone()[0]


def add_nights(home, nights, are_promoted):
    """Copy version 2 until there are `nights` versions."""
    with closing(sqlite3.connect(home / "mlflow.db")) as store, store:
        (run,) = store.execute("SELECT run_id FROM model_versions WHERE version = 2").fetchone()
        learner = child_of(store, run)
        trial, files = child_of(store, learner), home / "artifacts" / "line"
        for version in range(3, nights + 1):
            new = uuid.uuid4().hex
            shutil.copytree(files / run, files / new, copy_function=os.link)
            uri = (files / new / "artifacts").as_uri()
            then = int(1_000 * time.time()) - (nights - version + 0.5) * DAY_MILLISECONDS
            times = dict.fromkeys(("start_time", "end_time"), int(then))
            copy_run(store, run, run_uuid=new, artifact_uri=uri, **times)
            for _ in range(LEARNERS):
                parent = copy_run(store, learner, new, **times)
                for _ in range(TRIALS_PER_LEARNER):
                    copy_run(store, trial, parent, **times)
            place = dict.fromkeys(("source", "storage_location"), f"{uri}/model")
            copy_rows(store, "model_versions", "version = 2", version=version, run_id=new, **place)
            tags = "version = 2 AND key NOT IN ('rank', 'status')"
            copy_rows(store, "model_version_tags", tags, version=version)
        if are_promoted:
            store.execute("UPDATE registered_model_aliases SET version = ?", [nights])
            history = str(list(range(1, nights + 1)))
            store.execute("UPDATE registered_model_tags SET value = ?", [history])


def forget_old_trials(home):
    """As earlier clean-ups would have. Removing them takes as long as they are many."""
    before = int(1_000 * time.time()) - GC_DAYS * DAY_MILLISECONDS
    old = "SELECT run_uuid FROM runs JOIN tags USING (run_uuid) WHERE value = 'trial'"
    with closing(sqlite3.connect(home / "mlflow.db")) as store, store:
        store.execute(f"CREATE TEMP TABLE old AS {old} AND end_time < ?", [before])
        for table in RUN_TABLES:
            store.execute(f"DELETE FROM {table} WHERE run_uuid IN old")


def measure(start, nights, are_promoted):
    home = Path(shutil.copytree(start, f"{start}-{nights}")).resolve()
    os.environ["LOTCAST_HOME"] = str(home)
    # The first command points the copied store at its new place.
    cpu_seconds("runs line")
    add_nights(home, nights, are_promoted)
    seconds = {command: cpu_seconds(command) for command in COMMANDS}
    forget_old_trials(home)
    return seconds | {"gc": cpu_seconds("gc")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=365)
    nights, columns = parser.parse_args().nights, {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = production_line()
        for start, approval in (("promoted", "auto"), ("waiting", "manual")):
            os.environ["LOTCAST_HOME"] = f"{folder}/{start}"
            for lots, mode in ((60, "auto"), (110, approval)):
                Path("line.yaml").write_text(f"{RECIPE[:-1]}, name: line, approval: {mode}}}")
                rows.head(lots * PARTS).to_csv("line.csv", index=False)
                cpu_seconds(COMMANDS[0])
            rows.to_csv("line.csv", index=False)
            for count in (2, nights):
                columns[f"{count} {start}"] = measure(start, count, approval == "auto")
    lines = [
        [f"`{c.split()[0]}`", *(f"{t[c]:.1f}" for t in columns.values())] for c in (*COMMANDS, "gc")
    ]
    print(markdown(["CPU seconds", *columns], lines))


if __name__ == "__main__":
    main()
