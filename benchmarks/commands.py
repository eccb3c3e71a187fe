"""Wall time of every command, and of the Python API, on a small table and on a large one."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

import pandas as pd
from summary import markdown

import lotcast
from lotcast.simulate import production_line

PARTS = 25
EXPLAINED_ROWS = 1_000
COMMANDS = {
    "`--help`": "--help",
    "`init`": "init old.csv --target grade",
    "`train --budget 30`": "train old.csv --target grade --late measured_* --budget 30",
    "`predict`": "predict old new.csv -o out.csv",
    "`predict --per-lot`": "predict old new.csv -o out.csv --per-lot",
    "`evaluate`": "evaluate old new.csv",
    "`monitor`": "monitor old new.csv",
    f"`explain`, {EXPLAINED_ROWS:,} rows": "explain old few.csv -o out.csv",
    "`recommend`": "recommend old --grade Excellent",
    "`report`": "report old -o out.html",
    "`runs`": "runs old",
    "`promote`": "promote old",
    "`schedule`": "schedule old.yaml --cron @daily",
    "`gc`": "gc",
}


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def run(arguments):
    done = subprocess.run([sys.executable, "-m", "lotcast", *arguments], capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())


def measure(rows):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["LOTCAST_HOME"] = f"{folder}/workspace"
        for seed, name in enumerate(("old.csv", "new.csv")):
            production_line(rows // PARTS, PARTS, seed).to_csv(name, index=False)
        new = pd.read_csv("new.csv")
        new.head(EXPLAINED_ROWS).to_csv("few.csv", index=False)
        times = {label: seconds(run, command.split()) for label, command in COMMANDS.items()}
        model = lotcast.load("old")
        model.predict_lots(new.head())
        for method in (model.predict, model.predict_lots):
            times[f"`{method.__name__}` in Python"] = seconds(method, new)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000, 100_000])
    sizes = parser.parse_args().rows
    columns = [measure(rows) for rows in sizes]
    lines = [[label, *(f"{times[label]:.2f}" for times in columns)] for label in columns[0]]
    print(markdown(["Seconds", *(f"{rows:,} rows" for rows in sizes)], lines))


if __name__ == "__main__":
    main()
