"""What a training spends before tuning starts and after registering starts, in wall seconds.

That is an upper bound on the cost of Prefect and MLflow: it also holds Python's start, the data
libraries' imports, reading the table, saving the model, the gate and the report.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lotcast.simulate import production_line

REPEATS = 3
LOTCAST = [sys.executable, "-m", "lotcast"]
SMALLEST = ["--target=grade", "--learners=linear", "--tuning=off", "--holdout=0.3", "--json"]


def environment(folder: Path, home: str, cache: str) -> dict[str, str]:
    return os.environ | {"LOTCAST_HOME": str(folder / home), "XDG_CACHE_HOME": str(folder / cache)}


def train(table: Path, variables: dict[str, str]) -> tuple[float, float]:
    command = [*LOTCAST, "train", str(table), f"--name=m{time.time_ns()}", *SMALLEST]
    began = time.monotonic()
    done = subprocess.run(command, env=variables, capture_output=True, check=True)
    whole, stages = time.monotonic() - began, json.loads(done.stdout)["timings"]
    return stages["tuning"], whole - stages["registering"]


def report(case: str, table: Path, environments: list[dict[str, str]]) -> None:
    runs = [train(table, variables) for variables in environments]
    before, after = (statistics.median(times) for times in zip(*runs, strict=True))
    print(f"| {case} | {before:.1f} | {after:.1f} | {before + after:.1f} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        production_line(lots=40).to_csv(table := folder / "line.csv", index=False)
        print("| Case | Before tuning | From registering | Sum |\n|---|---|---|---|")
        first = [environment(folder, f"first-{n}", f"cache-{n}") for n in range(REPEATS)]
        report("The machine's first workspace", table, first)
        new = [environment(folder, f"new-{n}", "cache-0") for n in range(REPEATS)]
        report("A new workspace", table, new)
        report("An existing workspace", table, new)
        command = [*LOTCAST, "up", "--prefect-port=0", "--mlflow-port=0", "--json"]
        with subprocess.Popen(command, env=new[0], stdout=subprocess.PIPE) as up:
            try:
                assert up.stdout is not None
                up.stdout.readline()
                report("With `lotcast up`", table, [new[0]] * REPEATS)
            finally:
                up.terminate()


if __name__ == "__main__":
    main()
